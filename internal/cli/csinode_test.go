package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

// The commands meet real servers in internal/e2e/csinode.
func TestCSINodeUsage(t *testing.T) {
	const required = " --physical-kubeconfig none.yaml --virtual-kubeconfig none.yaml --cluster-id c1 --binding b1"
	for args, want := range map[string][]string{
		"diff":                                     {"--physical-kubeconfig: Required", "--cluster-id: Required", "--binding: Required"},
		"diff" + required:                          {"physical cluster: kubeconfig none.yaml: no such file"},
		"diff" + required + " --binding a/b":       {`--binding: Invalid value: "a/b"`},
		"diff" + required + " extra":               {"1 argument"},
		"sync" + required + " -o json":             {"--output needs --once"},
		"sync" + required + " --lease-name x":      {"--lease-name needs --leader-elect"},
		"sync" + required + " --once --resync 10s": {"--resync has no effect with --once"},
		"sync" + required + " --workers 0 --resync 0 --qps -1 --request-timeout 0 --max-missing-sources 0": {
			"--workers must", "--resync must", "--qps must", "--request-timeout must", "--max-missing-sources must",
		},
		"sync" + required + " --max-missing-sources 2 --allow-mass-delete": {"exclude each other"},
	} {
		var stdout, stderr bytes.Buffer
		code := Run(t.Context(), strings.Fields("csinode "+args), nil, &stdout, &stderr)
		for _, words := range want {
			if code != exitCannotRun || stdout.Len() > 0 || !strings.Contains(stderr.String(), words) {
				t.Errorf("%s: exit code %d, want %q in:\n%s%s", args, code, words, &stdout, &stderr)
			}
		}
	}
}

func TestCSINodeTextIsShortAndSafe(t *testing.T) {
	var outcome syncer.Report
	for i := range 25 {
		outcome.Results = append(outcome.Results, syncer.Result{Plan: csinode.Plan{Name: fmt.Sprint("n", i)}, Err: errors.New("denied \x1b[2J")})
	}
	outcome.Results[0].Applied = []csinode.Step{{Action: csinode.ActionUpdate, Message: "\x1b[2J"}}
	var stdout bytes.Buffer
	if err := new(csinodeFlags).result(outcome, true, false).write(newStreams(nil, &stdout, nil), outputText); err != nil {
		t.Fatal(err)
	}
	const end = "15 more findings like these; -o json lists all.\n\nStopped early. 25 nodes: 0 in step, 25 out of step.\nApplied: 1 update.\n"
	if text := stdout.String(); !strings.HasSuffix(text, end) || strings.Count(text, "denied") != 10 || strings.Contains(text, "\x1b") {
		t.Errorf("printed %q", text)
	}
}
