package cli

import (
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/nodekit/nodekit/internal/kustomize"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/printers"
)

// streams are a command's input and outputs: results go to out, progress to err.
type streams struct {
	in  io.Reader
	out *checkedWriter
	err io.Writer
	// files reads a PATH argument, "-" included.
	files *manifest.Reader
	// style is for out.
	style printers.Style
}

func newStreams(stdin io.Reader, stdout, stderr io.Writer) *streams {
	color := isTerminal(stdout) && os.Getenv("NO_COLOR") == ""
	files := manifest.NewReader(stdin)
	files.Build = kustomize.Build
	progress := &progress{interval: 300 * time.Millisecond}
	if isTerminal(stderr) {
		progress.out = stderr
	}
	files.Progress = progress
	return &streams{in: stdin, out: &checkedWriter{w: stdout}, err: stderr, files: files, style: printers.Style{Color: color}}
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// checkedWriter keeps its first error, so that a full disk fails the command
// without a check after every line.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (n int, err error) {
	if c.err == nil {
		n, c.err = c.w.Write(p)
	}
	return n, c.err
}
