package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// A small file is parsed whole and kept as a tree, which is the faster to use. Any other is streamed.
const (
	maxSmallFile = 4 << 20
	// maxTreeBytes bounds the small files of one path together.
	maxTreeBytes = 16 << 20
)

func (w *walker) file(path string, inFolder bool) {
	file, err := w.Files.Open(path)
	if err != nil {
		w.fail(path, err)
		return
	}
	defer file.Close() //nolint:errcheck // only read
	w.read(path, file, inFolder)
}

func (w *walker) read(name string, from io.Reader, inFolder bool) {
	documents, err := w.readFile(name, from, inFolder)
	if err != nil {
		fault := errorIn(name, err)
		fault.InFolder = inFolder
		w.errs = append(w.errs, fault)
	}
	w.Documents = append(w.Documents, documents...)
}

func (w *walker) readFile(name string, from io.Reader, inFolder bool) ([]*Document, error) {
	small := min(maxSmallFile, maxTreeBytes-w.budget.treeBytes)
	if w.keepText {
		small = maxWholeBytes
	}
	start, err := io.ReadAll(io.LimitReader(from, int64(small)+1))
	switch {
	case err != nil:
		return nil, err
	case len(start) <= small:
		w.budget.treeBytes, w.text = w.budget.treeBytes+len(start), start
		documents, fault := parse(name, start, inFolder, &w.budget)
		return documents, fault.orNil()
	case w.keepText:
		return nil, fmt.Errorf("the input is larger than the limit of %d MiB", maxWholeBytes>>20)
	}
	from, err = w.checkAhead(start, from)
	if err != nil {
		return nil, err
	}
	s := w.newStream(name)
	roots, err := s.read(countingReader{from, &w.budget})
	if err != nil {
		return nil, err
	}
	documents, fault := s.documents(name, inFolder, roots)
	return documents, fault.orNil()
}

// checkAhead counts documents before parsing, so that a file over the limits fails quickly. Of a pipe it counts only
// as much as may be buffered. start is what was already read, and the result is the whole file again.
func (w *walker) checkAhead(start []byte, rest io.Reader) (io.Reader, error) {
	whole := io.MultiReader(bytes.NewReader(start), &stickyReader{from: rest})
	var kept chunks
	ahead := io.TeeReader(io.LimitReader(whole, maxWholeBytes), &kept)
	if file, ok := rest.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if w.budget.bytes+info.Size() > maxBytes {
				w.budget.bytes += info.Size()
				return nil, tooLarge()
			}
			ahead = io.NewSectionReader(file, 0, info.Size())
		}
	}
	if countYAML(ahead, maxDocuments+1) > maxDocuments {
		w.budget.documents = maxDocuments + 1
		return nil, tooManyDocuments()
	}
	// A MultiReader lets go of each part that it has read.
	parts := make([]io.Reader, len(kept))
	for i, chunk := range kept {
		parts[i] = bytes.NewReader(chunk)
	}
	return io.MultiReader(append(parts, whole)...), nil
}

// chunks keeps what is written in pieces, and so never copies all of it in order to grow.
type chunks [][]byte

func (c *chunks) Write(p []byte) (int, error) {
	*c = append(*c, bytes.Clone(p))
	return len(p), nil
}

func (w *walker) newStream(name string) *stream {
	progress := func(objects int) error {
		if w.Progress != nil && w.ctx.Err() == nil {
			w.Progress.Reading(name, w.budget.bytes, objects)
		}
		return w.ctx.Err()
	}
	return &stream{builder: newBuilder(&w.budget), name: name, whole: w.Whole, batch: defaultBatch, progress: progress}
}

// countingReader holds a path to its limit of bytes.
type countingReader struct {
	from   io.Reader
	budget *budget
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if r.budget.bytes += int64(n); r.budget.bytes > maxBytes {
		return n, tooLarge()
	}
	return n, err
}
