package project_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/testenv"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pages(t *testing.T) []string {
	t.Chdir(testenv.Root(t))
	docs, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(docs, "README.md", "CONTRIBUTING.md")
}

// A console block that starts with "$ go run ./cmd/nodekit" shows real output.
func TestCommandsPrintWhatTheManualShows(t *testing.T) {
	session := regexp.MustCompile("(?s)```console\n\\$ go run \\./cmd/nodekit ((?:[^\n]*\\\\\n)*[^\n]*)\n(.*?)```")
	ran := map[string]bool{}
	for _, page := range pages(t) {
		for _, match := range session.FindAllStringSubmatch(read(t, page), -1) {
			ran[page] = true
			got := clitest.Run(t, "", strings.Fields(strings.ReplaceAll(match[1], "\\\n", ""))...)
			if diff := cmp.Diff(match[2], got.Stdout); diff != "" || got.Stderr != "" || page == "README.md" && got.Code != 0 {
				t.Errorf("%s: nodekit %s: exit code %d %s (-shown +printed):\n%s", page, match[1], got.Code, got.Stderr, diff)
			}
		}
	}
	if !ran["README.md"] {
		t.Error("the README shows no command")
	}
}

func TestReadmeCodeIsAnExample(t *testing.T) {
	t.Chdir(testenv.Root(t))
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	code := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(read(t, "README.md"))
	if code == nil || !strings.Contains(squeeze(read(t, "bootstrap/example_test.go")), squeeze(code[1])) {
		t.Error("the README's Go code is not part of bootstrap/example_test.go, where it is run")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading := regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor := regexp.MustCompile(`[^a-z0-9 _-]`)
	code := regexp.MustCompile("(?s)```.*?```")
	for _, page := range pages(t) {
		if name := filepath.ToSlash(page); name != "README.md" && !strings.Contains(read(t, "README.md"), "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			found := err == nil
			if found && match[2] != "" {
				found = false
				for _, title := range heading.FindAllStringSubmatch(read(t, target), -1) {
					found = found || strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2]
				}
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}
