package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/rules"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("../..", name))
		if err != nil {
			t.Fatal(err)
		}
		// Git may have checked the file out with CRLF.
		if diff := cmp.Diff(string(want), strings.ReplaceAll(string(got), "\r\n", "\n")); diff != "" {
			t.Errorf("%s is out of date; run go generate ./... (-want +got):\n%s", name, diff)
		}
	}
}

func TestPatternsAgreeWithKubernetes(t *testing.T) {
	pool := poolSchema()
	key := matcher(*pool.Properties["labels"].PropertyNames)
	value := matcher(pool.Properties["taints"].Items.Properties["value"])
	entry := matcher(*policySchema().Properties["allowKeys"].Items)
	piece := rapid.SampledFrom([]string{
		"a", "a", "a", "0", "Z", "-", "_", ".", "/", "/", "/*", " ", "\n", "é",
		strings.Repeat("n", maxName-1), strings.Repeat("d", maxDomain-1),
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, pieces := range rapid.SliceOfN(rapid.SliceOfN(piece, 0, 6), 50, 50).Draw(t, "texts") {
			text := strings.Join(pieces, "")
			if want := len(validation.IsQualifiedName(text)) == 0; key(text) != want {
				t.Fatalf("key %q: Kubernetes says valid=%v", text, want)
			}
			if want := len(validation.IsValidLabelValue(text)) == 0; value(text) != want {
				t.Fatalf("value %q: Kubernetes says valid=%v", text, want)
			}
			if _, errs := rules.NewOverrides([]string{text}, nil); entry(text) != (len(errs) == 0) {
				t.Fatalf("policy entry %q: Go says %v", text, errs)
			}
		}
	})
}

func matcher(s schema) func(string) bool {
	patterns := []*regexp.Regexp{regexp.MustCompile(s.Pattern)}
	for _, more := range s.AllOf {
		patterns = append(patterns, regexp.MustCompile(more.Pattern))
	}
	return func(text string) bool {
		for _, pattern := range patterns {
			if !pattern.MatchString(text) {
				return false
			}
		}
		return s.MaxLength == 0 || len(text) <= s.MaxLength
	}
}
