package cli

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/manifest"
)

func TestProgressLineIsDrawnAndErased(t *testing.T) {
	var terminal strings.Builder
	files := manifest.NewReader(strings.NewReader(strings.Repeat(`{"kind":"A","data":"`+strings.Repeat("a", 1e6)+`"}`, 5)))
	files.Progress = &progress{out: &terminal}
	_, err := files.Read(t.Context(), "-")
	if want := "Reading <stdin>: 5 MB, 5 objects" + eraseLine; err != nil || !strings.HasSuffix(terminal.String(), want) {
		t.Errorf("got %q, %v", terminal.String(), err)
	}
}
