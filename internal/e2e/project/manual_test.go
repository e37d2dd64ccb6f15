package project_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	_ "github.com/nodekit/nodekit/internal/cli/clusterapi" // as the command does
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

func glob(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		if err != nil || len(matches) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		paths = append(paths, matches...)
	}
	return paths
}

func pages(t *testing.T) []string {
	t.Chdir(testenv.Root(t))
	return glob(t, "*.md", "docs/*.md", "docs/guides/*.md")
}

// withGaps returns a pattern for a command's output, in which a line "..." stands for any lines.
func withGaps(text string) string {
	return "(?s)" + strings.ReplaceAll(regexp.QuoteMeta(text), `\.\.\.`+"\n", ".*")
}

// A console block that starts with "$ go run ./cmd/nodekit" shows real output.
func TestCommandsPrintWhatTheManualShows(t *testing.T) {
	session := regexp.MustCompile("(?s)```console\n\\$ go run \\./cmd/nodekit ((?:[^\n]*\\\\\n)*[^\n]*)\n(.*?)```")
	ran := map[string]bool{}
	for _, page := range pages(t) {
		for _, match := range session.FindAllStringSubmatch(read(t, page), -1) {
			ran[page] = true
			got := clitest.Run(t, "", strings.Fields(strings.ReplaceAll(match[1], "\\\n", ""))...)
			same := regexp.MustCompile("^" + withGaps(match[2]) + "$").MatchString(got.Stdout)
			if !same || got.Stderr != "" || page == "README.md" && got.Code != 0 {
				t.Errorf("%s: nodekit %s: exit code %d %s (-shown +printed):\n%s",
					page, match[1], got.Code, got.Stderr, cmp.Diff(match[2], got.Stdout))
			}
		}
	}
	if !ran["README.md"] {
		t.Error("the README shows no command")
	}
}

// The Go and YAML of the README and the guides are parts of files that other tests run.
// The adoption guide's are applied to a chart, in package embed.
func TestCodeInGuidesIsFromAnExample(t *testing.T) {
	t.Chdir(testenv.Root(t))
	unindent := func(code string) string { return regexp.MustCompile(`(?m)^[ \t]+`).ReplaceAllString(code, "") }
	var examples []string
	for _, path := range glob(t, "*/example_test.go", "examples/*/*.go", "examples/*/*.yaml") {
		examples = append(examples, unindent(read(t, path)))
	}
	block := regexp.MustCompile("(?s)```(?:go|yaml)\n(.*?)```")
	for _, page := range glob(t, "README.md", "docs/guides/*.md") {
		if filepath.Base(page) == "cozystack.md" {
			continue
		}
		for _, match := range block.FindAllStringSubmatch(read(t, page), -1) {
			for part := range strings.SplitSeq(unindent(match[1]), "...\n") {
				if !slices.ContainsFunc(examples, func(code string) bool { return strings.Contains(code, strings.TrimSpace(part)) }) {
					t.Errorf("%s: no example has:\n%s", page, part)
				}
			}
		}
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
					words, _, _ := strings.Cut(strings.ToLower(title[1]), "](") // a heading may be a link
					found = found || strings.ReplaceAll(notInAnchor.ReplaceAllString(words, ""), " ", "-") == match[2]
				}
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}
