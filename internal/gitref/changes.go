package gitref

import (
	"os"
	"path/filepath"
	"strings"
)

const submoduleMode = "160000"

// Changes are those from the commit to the index that a comparison of files cannot see.
// Their paths start at the working directory.
type Changes struct {
	Moves []Move
	// MissingSubmodules point at another commit, and are not checked out.
	MissingSubmodules []string
}

// Move is a file that git takes to have been renamed.
type Move struct{ From, To string }

// Changes asks git, the first time.
func (t *Tree) Changes() (*Changes, error) {
	if t.changes != nil {
		return t.changes, nil
	}
	// Unlike git diff, this never refreshes the index.
	out, err := t.root.repository.output("diff-index", "--cached", "--find-renames", "--ignore-submodules=none", "-z", t.root.id, "--")
	if err != nil {
		return nil, err
	}
	t.changes = &Changes{}
	// Each change is ":oldMode newMode oldID newID status", and its path; a rename has two.
	for parts := strings.Split(string(out), "\x00"); len(parts) > 2; parts = parts[2:] {
		header, path := strings.Fields(parts[0]), t.userPath(parts[1])
		if strings.HasPrefix(header[len(header)-1], "R") {
			parts = parts[1:]
			t.changes.Moves = append(t.changes.Moves, Move{From: path, To: t.userPath(parts[1])})
		} else if header[1] == submoduleMode && !isCheckedOut(path) {
			t.changes.MissingSubmodules = append(t.changes.MissingSubmodules, path)
		}
	}
	return t.changes, nil
}

// Ignored returns those of some files that git ignores. It takes paths with no link in them.
func (t *Tree) Ignored(files []string) (ignored []string, err error) {
	r := t.root.repository
	out, err := r.output("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for name := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		listed[filepath.Join(r.top, name)] = true
	}
	for _, file := range files {
		for path := file; r.holds(path) && path != r.top; path = filepath.Dir(path) {
			if listed[path] {
				ignored = append(ignored, t.fromWorkDir(file))
				break
			}
		}
	}
	return ignored, nil
}

// userPath returns one of git's paths as the user would type it.
func (t *Tree) userPath(name string) string {
	return t.fromWorkDir(filepath.Join(t.root.repository.top, name))
}

func (t *Tree) fromWorkDir(path string) string {
	if relative, err := filepath.Rel(t.workDir, path); err == nil {
		return relative
	}
	return path
}

func isCheckedOut(submodule string) bool {
	_, err := os.Stat(filepath.Join(submodule, ".git"))
	return err == nil
}
