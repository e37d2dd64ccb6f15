// Package gitref reads a commit as a file system, through the user's own git. It changes nothing
// in the repository, its index or its work tree.
package gitref

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// maxBlob bounds a file, which git hands over whole.
const maxBlob = 128 << 20

// repository runs git in a work tree.
type repository struct {
	ctx context.Context
	top string
	env []string

	mu       sync.Mutex
	batch    *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

func (r *repository) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, "git", args...)
	cmd.Dir, cmd.Env = r.top, r.env
	return cmd
}

func (r *repository) output(args ...string) ([]byte, error) {
	out, err := r.command(args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		line, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		return nil, fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimPrefix(line, "fatal: "), exit.Error()))
	}
	return out, err
}

func (r *repository) line(args ...string) (string, error) {
	out, err := r.output(args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// findRepository returns the repository that holds a path, which need not exist.
func findRepository(ctx context.Context, path, workDir string) (*repository, error) {
	for info, err := os.Stat(path); (err != nil || !info.IsDir()) && path != filepath.Dir(path); info, err = os.Stat(path) {
		path = filepath.Dir(path)
	}
	r := &repository{ctx: ctx, top: path}
	// A hook is given a GIT_DIR, with which git takes the folder that it runs in for the work tree.
	if os.Getenv("GIT_DIR") != "" {
		r.top = "."
	}
	top, err := r.line("rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	if r.top, err = filepath.EvalSymlinks(top); err != nil {
		return nil, err
	}
	// If the working directory is outside a submodule, the user means a ref of the superproject.
	if !r.holds(workDir) {
		if outer, _ := r.line("rev-parse", "--show-superproject-working-tree"); outer != "" {
			return findRepository(ctx, outer, workDir)
		}
	}
	return r, nil
}

// holds reports whether a path is in the work tree. The path must have no symbolic link in it.
func (r *repository) holds(path string) bool {
	below, err := filepath.Rel(r.top, path)
	return err == nil && filepath.IsLocal(below)
}

// mergeBase returns the merge base of ref and HEAD.
func (r *repository) mergeBase(ref string) (string, error) {
	commit, err := r.line("rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	shallow, _ := r.line("rev-parse", "--is-shallow-repository")
	const deepen = "run git fetch --unshallow, or check out with fetch-depth: 0"
	switch {
	case err != nil && shallow == "true":
		return "", fmt.Errorf("this shallow clone has no commit %q; fetch its branch with the history: %s", ref, deepen)
	case err != nil || strings.HasPrefix(commit, "^"):
		return "", fmt.Errorf("git knows no commit %q; check the name, or fetch it", ref)
	}
	base, err := r.line("merge-base", commit, "HEAD")
	if shallow == "true" && (err != nil || r.mayHideLaterBase(base, commit)) {
		return "", fmt.Errorf("this shallow clone lacks the commit at which HEAD left %s; %s", ref, deepen)
	}
	if err != nil {
		return "", fmt.Errorf("%s and HEAD have no commit in common", ref)
	}
	return base, nil
}

// mayHideLaterBase reports whether a shallow history is cut off between base and the two tips, so
// that the true merge base may be missing.
func (r *repository) mayHideLaterBase(base, commit string) bool {
	if head, _ := r.line("rev-parse", "HEAD"); base == commit || base == head {
		return false
	}
	ends, err := r.line("rev-list", "--max-parents=0", commit, "HEAD", "^"+base, "--")
	return err != nil || ends != ""
}

// object returns the content of a tree or blob.
func (r *repository) object(name string) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.start(); err != nil {
		return nil, err
	}
	fmt.Fprintln(r.requests, name) // if git has ended, there is no reply
	header, _ := r.replies.ReadString('\n')
	var id, kind string
	var size int
	if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
		r.stop()
		return nil, errors.New("git does not have this object; fetch it")
	}
	if size > maxBlob {
		r.stop()
		return nil, fmt.Errorf("this is larger than the limit of %d MiB for a file in git", maxBlob>>20)
	}
	content := make([]byte, size+len("\n"))
	if _, err := io.ReadFull(r.replies, content); err != nil {
		r.stop()
		return nil, fmt.Errorf("git cat-file: %w", err)
	}
	return content[:size], nil
}

// file returns a blob as a checkout would write it at a path: decrypted by git-crypt, or fetched by LFS.
func (r *repository) file(id, path string) ([]byte, error) {
	content, err := r.object(id)
	if !bytes.HasPrefix(content, []byte("\x00GITCRYPT")) && !bytes.HasPrefix(content, []byte("version https://git-lfs")) {
		return content, err
	}
	below, err := filepath.Rel(r.top, path)
	if err != nil {
		return nil, err
	}
	return r.output("cat-file", "--filters", "--path="+filepath.ToSlash(below), id)
}

func (r *repository) start() error {
	if r.batch != nil {
		return nil
	}
	cmd := r.command("cat-file", "--batch")
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.batch, r.requests, r.replies = cmd, requests, bufio.NewReader(replies)
	return nil
}

func (r *repository) stop() {
	if r.batch != nil {
		_ = r.batch.Process.Kill() // it only reads, and may be in the middle of a reply
		_ = r.batch.Wait()
		r.batch = nil
	}
}
