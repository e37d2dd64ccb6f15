package gitref

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Tree is the machine's file system with a commit in place of its repository's work tree.
// It implements manifest.FileSystem.
type Tree struct {
	root *entry
	// workDir has no link in it.
	workDir string
	changes *Changes

	mu           sync.Mutex
	repositories []*repository
}

// MergeBase returns the files at the merge base of ref and HEAD, in the repository that holds a path.
func MergeBase(ctx context.Context, path, ref string) (*Tree, error) {
	workDir, err := os.Getwd()
	if err == nil {
		workDir, err = filepath.EvalSymlinks(workDir)
	}
	if err != nil {
		return nil, err
	}
	r, err := findRepository(ctx, path, workDir)
	if err != nil {
		return nil, err
	}
	base, err := r.mergeBase(ref)
	if err != nil {
		return nil, err
	}
	root := &entry{repository: r, id: base, name: filepath.Base(r.top), mode: fs.ModeDir}
	return &Tree{root: root, workDir: workDir, repositories: []*repository{r}}, nil
}

// Close ends the processes of git.
func (t *Tree) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.repositories {
		r.mu.Lock()
		r.stop()
		r.mu.Unlock()
	}
}

// Versioned reports whether a path is in the repository, and is not one that git ignores.
func (t *Tree) Versioned(path string) bool {
	resolved, found, err := t.resolve(path)
	if found != nil || err == nil || !t.holds(resolved) {
		return found != nil
	}
	_, err = t.root.repository.output("check-ignore", "--quiet", "--", resolved)
	return err != nil
}

// Tracked reports whether the commit or the index has a path.
func (t *Tree) Tracked(path string) bool {
	resolved, found, _ := t.resolve(path)
	if found != nil || !t.holds(resolved) {
		return found != nil
	}
	listed, _ := t.root.repository.output("--literal-pathspecs", "ls-files", "--", resolved)
	return len(listed) > 0
}

func (t *Tree) holds(resolved string) bool { return t.root.repository.holds(resolved) }

// RealPath implements manifest.FileSystem.
func (t *Tree) RealPath(path string) string {
	resolved, _, _ := t.resolve(path)
	return resolved
}

// Stat implements manifest.FileSystem.
func (t *Tree) Stat(path string) (fs.FileInfo, error) {
	switch resolved, found, err := t.resolve(path); {
	case err != nil:
		return nil, err
	case found == nil:
		return os.Stat(resolved)
	default:
		return found, nil
	}
}

// ReadDir implements manifest.FileSystem.
func (t *Tree) ReadDir(path string) ([]fs.DirEntry, error) {
	resolved, found, err := t.resolve(path)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return os.ReadDir(resolved)
	}
	children, err := t.children(found, resolved)
	entries := make([]fs.DirEntry, len(children))
	for i, child := range children {
		entries[i] = fs.FileInfoToDirEntry(child)
	}
	return entries, err
}

// Open implements manifest.FileSystem.
func (t *Tree) Open(path string) (fs.File, error) {
	switch resolved, found, err := t.resolve(path); {
	case err != nil:
		return nil, err
	case found == nil:
		return os.Open(resolved)
	case found.IsDir():
		return nil, syscall.EISDIR
	default:
		content, err := found.repository.file(found.id, resolved)
		return file{bytes.NewReader(content), found}, err
	}
}

// resolve follows the links in a path. The entry is nil outside the repository, and on an error.
func (t *Tree) resolve(path string) (resolved string, found *entry, err error) {
	const maxLinks = 40
	if !filepath.IsAbs(path) {
		path = t.workDir + string(filepath.Separator) + path
	}
	for range maxLinks {
		resolved = filepath.VolumeName(path) + string(filepath.Separator)
		names := strings.Split(filepath.ToSlash(path[len(resolved):]), "/")
		var target string
		for len(names) > 0 && target == "" && err == nil {
			resolved, names = filepath.Join(resolved, names[0]), names[1:]
			found, target, err = t.lookUp(resolved)
		}
		if target == "" {
			return filepath.Join(resolved, filepath.Join(names...)), found, err
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(resolved) + string(filepath.Separator) + target
		}
		path = strings.Join(append([]string{target}, names...), string(filepath.Separator))
	}
	return resolved, nil, syscall.ELOOP
}

// lookUp returns what is at a path whose folder has no link in it, and the target if that is a link.
func (t *Tree) lookUp(path string) (found *entry, target string, err error) {
	if !t.holds(path) {
		target, _ = os.Readlink(path) // it fails for all but a link
		return nil, target, nil
	}
	found, at := t.root, t.root.repository.top
	for name := range strings.FieldsFuncSeq(path[len(at):], func(r rune) bool { return r == filepath.Separator }) {
		children, err := t.children(found, at)
		if err != nil {
			return nil, "", err
		}
		i, exists := slices.BinarySearchFunc(children, name, func(e *entry, name string) int { return strings.Compare(e.name, name) })
		if !exists {
			return nil, "", syscall.ENOENT
		}
		found, at = children[i], filepath.Join(at, name)
	}
	if found.mode != fs.ModeSymlink {
		return found, "", nil
	}
	text, err := found.repository.object(found.id)
	return nil, string(text), err
}

// children returns what the folder at a path holds, sorted by name.
func (t *Tree) children(folder *entry, path string) ([]*entry, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if folder.children != nil || !folder.IsDir() {
		return folder.children, nil
	}
	if folder.submodule {
		if !isCheckedOut(path) {
			return nil, nil // it is empty in the work tree too
		}
		isOfOuter := func(setting string) bool {
			return strings.HasPrefix(setting, "GIT_DIR=") || strings.HasPrefix(setting, "GIT_WORK_TREE=")
		}
		folder.repository = &repository{ctx: folder.repository.ctx, top: path, env: slices.DeleteFunc(os.Environ(), isOfOuter)}
		folder.submodule, t.repositories = false, append(t.repositories, folder.repository)
	}
	content, err := folder.repository.object(folder.id + "^{tree}")
	if err != nil {
		return nil, err
	}
	folder.children, err = parseTree(folder, content)
	return folder.children, err
}

// parseTree reads entries of the form "mode name\0" and an ID in binary.
func parseTree(folder *entry, content []byte) ([]*entry, error) {
	children, idSize := []*entry{}, len(folder.id)/2
	for len(content) > 0 {
		header, rest, _ := bytes.Cut(content, []byte{0})
		if len(rest) < idSize {
			return nil, fmt.Errorf("the tree %s: %w", folder.id, errors.ErrUnsupported)
		}
		mode, name, _ := strings.Cut(string(header), " ")
		child := &entry{repository: folder.repository, id: hex.EncodeToString(rest[:idSize]), name: name}
		switch strings.TrimLeft(mode, "0") {
		case "40000":
			child.mode = fs.ModeDir
		case submoduleMode:
			child.mode, child.submodule = fs.ModeDir, true
		case "120000":
			child.mode = fs.ModeSymlink
		}
		children, content = append(children, child), rest[idSize:]
	}
	slices.SortFunc(children, func(a, b *entry) int { return strings.Compare(a.name, b.name) })
	return children, nil
}

// entry is a file, link or folder of a commit, and its own fs.FileInfo.
type entry struct {
	repository *repository
	id, name   string
	mode       fs.FileMode
	// submodule is set until the entry's own repository has been opened.
	submodule bool
	children  []*entry
}

func (e *entry) Name() string       { return e.name }
func (e *entry) Mode() fs.FileMode  { return e.mode }
func (e *entry) IsDir() bool        { return e.mode.IsDir() }
func (e *entry) Size() int64        { return 0 }
func (e *entry) ModTime() time.Time { return time.Time{} }
func (e *entry) Sys() any           { return nil }

type file struct {
	*bytes.Reader
	info fs.FileInfo
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f file) Close() error               { return nil }
