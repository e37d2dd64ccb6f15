package cli_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/testenv"
)

var updateGolden = flag.Bool("golden", false, "rewrite the files in testdata/golden")

// Programs read this JSON, so any change to it must show in a review.
func TestJSONOfTheSampleFleet(t *testing.T) {
	t.Chdir(filepath.Join(testenv.Root(t), "examples", "fleet"))
	for _, command := range []string{
		"validate after", "render after", "plan before after --workloads workloads", "schedule --pools before --workloads workloads",
	} {
		args := strings.Fields(command)
		got := clitest.Run(t, "", append(args, "-o", "json")...).Stdout
		path := filepath.Join(testenv.Root(t), "internal", "cli", "testdata", "golden", args[0]+".json")
		if *updateGolden {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("nodekit %s (-recorded +printed); if that is meant, run the test with -golden:\n%s", command, diff)
		}
	}
}
