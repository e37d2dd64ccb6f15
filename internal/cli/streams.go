package cli

import (
	"io"
	"os"

	"golang.org/x/term"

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
	file, isFile := stdout.(*os.File)
	color := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &streams{
		in: stdin, out: &checkedWriter{w: stdout}, err: stderr,
		files: manifest.NewReader(stdin), style: printers.Style{Color: color},
	}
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
