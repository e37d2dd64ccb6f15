package main

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/testenv"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), testenv.Start(t, testenv.Options{}).Config, "default", &out); err != nil {
		t.Fatal(err)
	}
	const want = `before: map[image:v1 providerID:cloud://i-1 verbosity:2]
moved to pool-metadata: metadata.labels.tier
moved to pool: data.image, data.verbosity
after: map[image:v2 providerID:cloud://i-1]
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}
