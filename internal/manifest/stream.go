package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// defaultBatch is the least text that is parsed at once.
	defaultBatch = 64 << 10
	// maxPending is the most text in which the end of an object is looked for. The API
	// server stores no object of a tenth that size.
	maxPending = 16 << 20
	maxLines   = math.MaxInt32 - maxWholeBytes
)

// stream reads a large file a few objects at a time. It cuts out the documents and List items
// that can be parsed alone, and packs them. What is left of a List is parsed as a small file
// would be. So is the rest of the file, once something cannot be cut, such as an item with an
// anchor or a fault. Thus a stream gives the results and errors of parsing the file whole.
type stream struct {
	*builder
	name string
	in   *bufio.Reader
	// whole keeps the fields that no plan uses, and unnumbered gives every value the line 0.
	whole, unnumbered bool
	batch             int
	// progress is told the number of objects so far, and may end the reading.
	progress func(objects int) error

	roots   []*Node
	objects int
	// pending is the text that was read and not cut. Its lines are pendingAt in the file.
	pending   []byte
	pendingAt origin
	// list is the List in pending from which items were cut, if any.
	list    *cutList
	scratch []byte
}

type cutList struct {
	// root is the List's index among the documents of pending, and line that of its items.
	root, line int
	// kind is that of the items of a typed list, if it stands before them.
	kind  string
	items []*Node
}

// origin turns the lines of a text into those of the file that it was cut from.
type origin struct {
	// The text starts at first. If gap is not 0, the line after that one is at resume.
	first, gap, resume int
}

var wholeFile = origin{first: 1}

func (o origin) line(n int) int {
	switch {
	case n == 0 || o.first == 0:
		return 0
	case o.gap > 0 && n > o.gap:
		return o.resume + n - o.gap - 1
	}
	return o.first + n - 1
}

// read returns the root of each document. The error is an *Error, or that of from or of progress.
func (s *stream) read(from io.Reader) ([]*Node, error) {
	s.in, s.pendingAt = decodeText(from, s.batch), wholeFile
	if start, _ := s.in.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = s.in.Discard(len(start)) // they are buffered
	}
	read := s.readYAML
	if start, _ := s.in.Peek(s.in.Size()); looksLikeJSON(start) {
		read = s.readJSON
	}
	if err := read(); err != nil {
		return nil, err
	}
	return s.roots, nil
}

// parseAt parses some of the file's text.
func (s *stream) parseAt(text []byte, at origin) ([]*Node, *Error) {
	if s.origin = at; s.unnumbered {
		s.origin = origin{}
	}
	clear(s.anchors)
	return s.parse(s.name, text)
}

// readRest parses what is pending and all that follows it, less the first skip documents. If
// that is past a limit, the error is reason, when there is one: why no more could be cut.
func (s *stream) readRest(skip int, reason *Error) error {
	var rest chunks // which are joined only if they are within the limit
	size, err := io.Copy(&rest, io.LimitReader(io.MultiReader(bytes.NewReader(s.pending), s.in), maxWholeBytes+1))
	if err != nil {
		return err
	}
	var roots []*Node
	fault := tooLargeWhole(max(s.pendingAt.first, s.pendingAt.resume))
	if size <= maxWholeBytes {
		s.pending = nil
		roots, fault = s.parseAt(bytes.Join(rest, nil), s.pendingAt)
	}
	switch {
	case fault == nil:
		return s.addRoots(roots, skip, 0)
	case fault.pastLimit() && reason != nil:
		return reason
	}
	return fault
}

// addRoots keeps the documents that were parsed from pending, which then starts anew at a line.
func (s *stream) addRoots(roots []*Node, skip, line int) error {
	for i := skip; i < len(roots); i++ {
		root, list := roots[i], &cutList{}
		if s.list != nil && s.list.root == i {
			list = s.list
		}
		items := itemsOf(root)
		if items == nil {
			if root.kind != Null {
				s.roots = append(s.roots, s.keep(root, ""))
			}
			continue
		}
		for _, item := range items.children {
			list.items = append(list.items, s.keep(item, itemKind(root)))
		}
		kept := &Node{kind: List, line: items.line, children: list.items}
		if list.line > 0 && !s.unnumbered {
			kept.line = int32(list.line)
		}
		s.roots = append(s.roots, s.withItems(root, items, kept))
	}
	s.pending, s.pendingAt, s.list = s.pending[:0], origin{first: line}, nil
	return s.checkLimits(line)
}

// withItems returns a copy of a document with its items replaced. An alias may share the original.
func (s *stream) withItems(root, items, kept *Node) *Node {
	if root == items {
		return kept
	}
	list := &Node{kind: Map, line: root.line, children: slices.Clone(root.children)}
	at := 1
	for list.children[at-1].value != "items" {
		at += 2
	}
	list.children[at] = &Node{}
	s.budget.keptBytes += treeBytes(list)
	list.children[at] = kept
	if fault := s.faults[root]; fault != nil {
		s.faults[list] = fault
	}
	return list
}

// itemsOf returns the list that may hold a document's objects, or nil.
func itemsOf(root *Node) *Node {
	if root.kind == List {
		return root
	}
	if items := root.Get("items"); items.Type() == List {
		return items
	}
	return nil
}

func itemKind(list *Node) string { return strings.TrimSuffix(list.Get("kind").Value(), "List") }

// keep returns what is kept of a document or item, which shares no memory with a scanner's.
func (s *stream) keep(n *Node, listKind string) *Node {
	s.objects++
	if n.kind != Map || len(s.faults) > 0 && s.holdsFault(n) {
		s.budget.keptBytes += treeBytes(n)
		return n
	}
	var omit fieldSet
	if !s.whole {
		omit = unusedFields(n, listKind)
	}
	s.scratch = n.appendPacked(s.scratch[:0], omit)
	s.budget.keptBytes += len(s.scratch)
	return &Node{kind: Map, line: n.line, packed: len(s.scratch) > 0, text: string(s.scratch)}
}

// holdsFault finds a fault that Check will look up by its Node, which packing would lose.
func (s *stream) holdsFault(n *Node) bool {
	return s.faults[n] != nil || slices.ContainsFunc(n.children, s.holdsFault)
}

func treeBytes(n *Node) int {
	size := int(unsafe.Sizeof(*n)) + len(n.text)
	for _, child := range n.children {
		size += treeBytes(child)
	}
	return size
}

func (s *stream) checkLimits(line int) error {
	switch objects := s.budget.documents + s.objects; {
	case objects > maxDocuments:
		s.budget.documents = objects
		return tooManyDocuments()
	case s.budget.keptBytes > maxKeptBytes:
		return &Error{Message: fmt.Sprintf("the objects take more than the limit of %d GiB", maxKeptBytes>>30), Fix: "give fewer kinds"}
	case line > maxLines:
		return &Error{Message: fmt.Sprintf("the file has more than the limit of %d lines", maxLines)}
	default:
		return s.progress(objects)
	}
}

// decodeText returns UTF-8 text with plain newlines, as Normalize does for a whole file.
func decodeText(from io.Reader, size int) *bufio.Reader {
	raw := bufio.NewReader(&stickyReader{from: from})
	from = raw
	start, _ := raw.Peek(2)
	if order, isUTF16 := utf16Order(start); isUTF16 {
		from = transform.NewReader(&evenReader{from: raw}, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	}
	return bufio.NewReaderSize(&newlineReader{from: &stickyReader{from: from}}, size)
}

// stickyReader repeats its first error, which bufio.Reader's Peek would take away.
type stickyReader struct {
	from io.Reader
	err  error
}

func (r *stickyReader) Read(p []byte) (n int, err error) {
	if r.err == nil {
		n, r.err = r.from.Read(p)
	}
	return n, r.err
}

// evenReader fails on UTF-16 that ends within a character.
type evenReader struct {
	from io.Reader
	odd  bool
}

func (r *evenReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.odd = r.odd != (n%2 == 1)
	if r.odd && errors.Is(err, io.EOF) {
		return n, brokenUTF16()
	}
	return n, err
}

// newlineReader turns CRLF and CR into LF.
type newlineReader struct {
	from    io.Reader
	afterCR bool
}

func (r *newlineReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if !r.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	out := p[:0]
	for _, c := range p[:n] {
		switch {
		case c == '\r':
			out = append(out, '\n')
		case c != '\n' || !r.afterCR:
			out = append(out, c)
		}
		r.afterCR = c == '\r'
	}
	return len(out), err
}
