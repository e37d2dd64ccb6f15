package repository_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli"
	_ "github.com/nodekit/nodekit/internal/cli/clusterapi" // as the command does
	"github.com/nodekit/nodekit/internal/testenv"
)

// The action's script runs this test binary as nodekit.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_NODEKIT") != "" {
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

// standInGH keeps a pull request's comments in a file, and answers as gh api does to a workflow's token.
const standInGH = `#!/usr/bin/env bash
set -eu
edit() { jq --rawfile body "${field#body=@}" "$1" "$COMMENTS" >"$COMMENTS.new" && mv "$COMMENTS.new" "$COMMENTS"; }
field=${*: -1}
case "$*" in
  "api --paginate repos/o/r/issues/7/comments --jq "*) jq -r "$field" "$COMMENTS" ;;
  "api --silent --method POST repos/o/r/issues/7/comments --field "*)
    [ -z "${FORK:-}" ]
    edit '. + [{id: (length + 1), user: {type: "Bot", login: "github-actions[bot]"}, $body}]' ;;
  "api --silent --method PATCH repos/o/r/issues/comments/"*) edit ".[${5##*/} - 1].body = \$body" ;;
  *) echo '{"message": "Resource not accessible by integration"}'; exit 1 ;;
esac
`

func TestAction(t *testing.T) {
	script, jq, bash := filepath.Join(testenv.Root(t), "packaging/action/plan.sh"), testenv.Binary(t, "jq"), testenv.Binary(t, "bash")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// The event names the commit where the branch started, and GitHub has merged the branch into a later one.
	git := branch(t, nil, map[string]string{"pools/a.yaml": resized})
	origin, base, head := git("rev-parse", "--show-toplevel"), git("rev-parse", "change^"), git("rev-parse", "change")
	git("switch", "--create", "merge", "main")
	git("merge", "--no-edit", "change")
	runner := t.TempDir()
	comments, summary := filepath.Join(runner, "comments.json"), filepath.Join(runner, "summary.md")
	write(t, map[string]string{
		filepath.Join(runner, "gh"): standInGH,
		comments:                    `[{"id": 1, "user": {"type": "Bot", "login": "github-actions[bot]"}, "body": "Coverage is 80%"}]`,
	})
	run := func(checkout string, settings ...string) (code int, log string) {
		t.Helper()
		t.Chdir(t.TempDir())
		git("clone", "--depth=1", "--branch", checkout, "file://"+origin, ".")
		write(t, map[string]string{summary: ""})
		cmd := exec.CommandContext(t.Context(), bash, script)
		cmd.Env = slices.Concat(os.Environ(), []string{
			"PATH=" + strings.Join([]string{runner, filepath.Dir(jq), os.Getenv("PATH")}, string(os.PathListSeparator)), "COMMENTS=" + comments,
			"NODEKIT=" + self, "RUN_AS_NODEKIT=1", "GITHUB_REPOSITORY=o/r", "GITHUB_STEP_SUMMARY=" + summary, "GITHUB_WORKFLOW=pools", "GITHUB_JOB=plan",
			"INPUT_POOLS=pools", "PULL_REQUEST=7", "PULL_REQUEST_HEAD=" + head, "BASE_COMMIT=" + base,
		}, settings)
		out, err := cmd.CombinedOutput()
		if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
			t.Fatal(err)
		}
		return cmd.ProcessState.ExitCode(), string(out)
	}
	query := func(filter string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), jq, "-r", filter, comments).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(out))
	}
	check := func(name string, wantCode int, verdict, count string, code int, log string) {
		t.Helper()
		written, _ := os.ReadFile(summary)
		if code != wantCode || !strings.Contains(string(written), verdict) || query("length") != count || query(".[0].body") != "Coverage is 80%" {
			t.Errorf("%s: exit code %d\n%s\n%s\n%s", name, code, log, written, query("."))
		}
	}
	const onlyOurs = "1 to replace, 1 unchanged"

	code, log := run("merge")
	check("a pull request", 0, "passed: "+onlyOurs, "2", code, log)
	if !strings.Contains(log, "file=pools/a.yaml") || strings.Contains(log, "b.yaml") || !strings.Contains(query(".[1].body"), onlyOurs) {
		t.Errorf("got\n%s\n%s", log, query("."))
	}

	// From here on, a user's copy of the comment comes before the action's own.
	write(t, map[string]string{comments: query(`[.[0], (.[1] | .user = {type: "User", login: "someone"}), (.[1] | .id = 3)]`)})
	code, log = run("change", "INPUT_ARGS=--fail-on=replace\n--exclude=$(touch x) y")
	check("its own head", 1, "failed: "+onlyOurs, "3", code, log)
	if _, err := os.Stat("x"); err == nil {
		t.Error("the shell ran a command in an argument")
	}
	if !strings.Contains(query(".[1].body"), "passed") || !strings.Contains(query(".[2].body"), "failed") {
		t.Errorf("the wrong comment was edited: %s", query("."))
	}

	code, log = run("main")
	check("a checkout without the change", 2, "could not run", "3", code, log)
	code, log = run("merge", "INPUT_NAME=fork", "FORK=1")
	check("a fork", 0, onlyOurs, "3", code, log)
	code, log = run("merge", "GITHUB_WORKFLOW=other", "INPUT_AGAINST=origin/main")
	check("another workflow", 0, onlyOurs, "4", code, log)
	code, log = run("merge", "PULL_REQUEST=", "PULL_REQUEST_HEAD=")
	check("a push", 0, "2 to replace", "4", code, log)
	code, log = run("change", "PULL_REQUEST=", "PULL_REQUEST_HEAD=", "BASE_COMMIT="+strings.Repeat("0", 40), "DEFAULT_BRANCH=main",
		"INPUT_POOLS=pools/a.yaml\npools/b.yaml\n")
	check("the first push of a branch, with two paths", 0, onlyOurs, "4", code, log)
}
