package gitref_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/gitref"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/testenv"
)

func read(t *testing.T, files manifest.FileSystem, path string) string {
	reader := manifest.NewReader(nil)
	reader.Files = files
	documents, err := reader.Read(t.Context(), path)
	text := fmt.Sprint(err != nil)
	for _, d := range documents {
		text += " " + d.File + "=" + d.Kind
	}
	return text
}

func TestCommitReadsAsItsCheckout(t *testing.T) {
	git := testenv.Git(t)
	clitest.InFolder(t, map[string]string{
		"repo/pools/a.yaml": "kind: A", "repo/pools/a/b c\n*.yaml": "kind: B", "repo/pools/a-é.json": `{"kind":"C"}`,
		"repo/common/d.yaml": "kind: D", "outside/e.yaml": "kind: E", "module/f.yaml": "kind: F", "repo/pools/secret.yaml": "kind: G",
		"repo/.gitattributes": "pools/a.yaml export-ignore\nsecret.yaml filter=crypt\n", "repo/loop/x.yaml": "kind: X",
	})
	for link, target := range map[string]string{
		"repo/pools/common": "../common", "repo/pools/far": "../../outside", "repo/pools/again.yaml": "a.yaml",
		"repo/loop/up": "..", "repo/broken.yaml": "gone", "repo/self": "self", "shortcut": "repo/pools",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range []string{"module", "repo"} {
		git("init", folder)
		if folder == "repo" {
			git("-C", folder, "submodule", "add", "../module", "pools/module")
			git("-C", folder, "config", "filter.crypt.clean", `printf '\000GITCRYPT'; cat`)
			git("-C", folder, "config", "filter.crypt.smudge", "tail -c +10")
		}
		git("-C", folder, "add", ".")
		git("-C", folder, "commit", "-m", "first")
	}
	outside, _ := filepath.Abs("shortcut")
	t.Chdir("repo/common")
	paths := []string{"../pools", ".", "../pools/again.yaml", "../pools/common/../pools/a.yaml", outside, "../loop", "../broken.yaml", "../self", "gone"}
	want := map[string]string{}
	for _, path := range paths {
		want[path] = read(t, manifest.OS{}, path)
	}
	if err := errors.Join(os.RemoveAll("../pools/a"), os.WriteFile("d.yaml", nil, 0o644), os.Remove("../pools/module/f.yaml")); err != nil {
		t.Fatal(err)
	}

	tree, err := gitref.MergeBase(t.Context(), "../pools/a/new", "main")
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	for _, path := range paths {
		if got := read(t, tree, path); got != want[path] {
			t.Errorf("%s: got %q, want %q", path, got, want[path])
		}
	}
	if read(t, manifest.OS{}, "../pools") == want["../pools"] {
		t.Error("the work tree has not changed")
	}
}
