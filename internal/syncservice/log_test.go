package syncservice

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-logr/logr"
)

func TestACancelledRequestIsNotLogged(t *testing.T) {
	var out strings.Builder
	log := logr.FromSlogHandler(WithoutCancellations{slog.NewTextHandler(&out, nil)}).WithValues("cluster", "physical")
	log.Error(context.Canceled, "cut short")
	log.Error(io.ErrUnexpectedEOF, "broken")
	if got := out.String(); strings.Contains(got, "cut short") || !strings.Contains(got, "broken") {
		t.Errorf("logged %s", got)
	}
}
