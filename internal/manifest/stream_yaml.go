package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// lineRole is what a line of YAML seems to start. It may be inside a quoted string after all,
// so a cut before it counts only if the text up to there parses.
type lineRole int

const (
	otherLine lineRole = iota
	documentStart
	firstItem
	nextItem
)

// outline follows the documents of a file, and the items of a List in block style.
type outline struct {
	state  int
	margin int
}

const (
	beforeItems = iota
	atItems
	inItems
	afterItems
)

func (o *outline) next(line []byte) lineRole {
	line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	if isMarker(line, "---") || isMarker(line, "...") {
		o.state = beforeItems
		return documentStart
	}
	if o.state == beforeItems && string(bytes.TrimRight(line, " \n")) == "items:" {
		o.state = atItems
		return otherLine
	}
	if o.state != atItems && o.state != inItems {
		return otherLine
	}
	text := bytes.TrimLeft(line, " ")
	margin := len(line) - len(text)
	switch {
	case len(text) == 0 || text[0] == '\n' || text[0] == '#':
	case o.state == atItems && isMarker(text, "-"):
		o.state, o.margin = inItems, margin
		return firstItem
	case o.state == inItems && margin == o.margin && isMarker(text, "-"):
		return nextItem
	case o.state == atItems || margin <= o.margin:
		o.state = afterItems
	}
	return otherLine
}

// countYAML counts documents and items up to a number. It is a hundred times as fast as parsing them.
func countYAML(from io.Reader, most int) (count int) {
	in := decodeText(from, defaultBatch)
	if start, _ := in.Peek(in.Size()); looksLikeJSON(start) {
		return 0
	}
	var o outline
	// Text that holds no object for so long is refused by the stream, and sooner.
	for since, atStart := 0, true; count < most && since < maxPending; {
		line, err := in.ReadSlice('\n')
		if since += len(line); atStart && o.next(line) != otherLine {
			count, since = count+1, 0
		}
		if atStart = err == nil; !atStart && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	return count
}

func (s *stream) readYAML() error {
	var o outline
	// head is the length of what is pending before a List's items, and itemsLine the line after it.
	var head, itemsLine int
	for number := 1; ; number++ {
		end := len(s.pending)
		if whole, err := s.readLine(); err != nil {
			return err
		} else if !whole {
			return s.readRest(0, nil)
		}
		var cut bool
		var err error
		switch role := o.next(s.pending[end:]); {
		case role == firstItem:
			head, itemsLine = end, number
			continue
		case role == nextItem && end-head >= s.batch:
			cut, err = s.cutItems(head, end, origin{first: itemsLine - 1}, number)
			itemsLine = number
		case role == documentStart && (end >= s.batch || s.list != nil):
			cut, err = s.cutDocuments(end, number)
		default:
			continue
		}
		if !cut || err != nil {
			return err
		}
	}
}

// readLine adds a line to pending. It returns false at the end of the input, or once pending reaches maxPending.
func (s *stream) readLine() (bool, error) {
	for len(s.pending) < maxPending {
		part, err := s.in.ReadSlice('\n')
		s.pending = append(s.pending, part...)
		switch {
		case err == nil:
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return false, err
		}
	}
	return false, nil
}

// cutDocuments cuts pending up to end, which is on a line. If it cannot, it reads the rest of the file.
func (s *stream) cutDocuments(end, line int) (bool, error) {
	roots, anchored, fault := s.tryParse(s.pending[:end], s.pendingAt)
	if fault != nil || anchored || s.list == nil && !slices.ContainsFunc(roots, holdsObject) {
		return false, s.readRest(0, unlessMissingAnchor(fault))
	}
	next := slices.Clone(s.pending[end:])
	err := s.addRoots(roots, 0, line)
	s.pending = append(s.pending, next...)
	return true, err
}

// cutItems is cutDocuments for the List items from head to end. They are parsed below a line
// "items:", whose position in the file is at.
func (s *stream) cutItems(head, end int, at origin, line int) (bool, error) {
	if s.list == nil && !s.startList(head, at.first+1) {
		return false, s.readRest(0, nil)
	}
	roots, anchored, fault := s.tryParse(slices.Concat([]byte("items:\n"), s.pending[head:end]), at)
	if fault != nil || anchored || len(roots) != 1 || roots[0].Len() != 1 || !slices.ContainsFunc(roots[0].Get("items").Items(), holdsObject) {
		return false, s.readRest(0, unlessMissingAnchor(fault))
	}
	for _, item := range roots[0].Get("items").Items() {
		s.list.items = append(s.list.items, s.keep(item, s.list.kind))
	}
	s.pending = slices.Delete(s.pending, head, end)
	s.pendingAt.gap, s.pendingAt.resume = s.list.line-s.pendingAt.first, line
	return true, s.checkLimits(line)
}

// startList reports whether the items at head, on a line, are those of the document before them.
func (s *stream) startList(head, line int) bool {
	roots, anchored, fault := s.tryParse(slices.Concat(s.pending[:head], []byte("- {}\n")), s.pendingAt)
	if fault != nil || anchored || len(roots) == 0 {
		return false
	}
	root := roots[len(roots)-1]
	if root.kind != Map || root.Get("items").Line() != line || root.Get("items").Len() != 1 {
		return false
	}
	s.list = &cutList{root: len(roots) - 1, line: line, kind: itemKind(root)}
	return true
}

// tryParse is parseAt for text that is parsed again if it has anchors, which later text may use.
func (s *stream) tryParse(text []byte, at origin) (roots []*Node, anchored bool, fault *Error) {
	aliasBytes := s.budget.aliasBytes
	roots, fault = s.parseAt(text, at)
	s.budget.aliasBytes = aliasBytes
	return roots, len(s.anchors) > 0, fault
}

func holdsObject(n *Node) bool {
	if n.kind == Map && !strings.HasSuffix(n.Get("kind").Value(), "List") {
		return true
	}
	return slices.ContainsFunc(itemsOf(n).Items(), holdsObject)
}

// unlessMissingAnchor drops a fault that may only come from parsing a part of the file alone.
func unlessMissingAnchor(fault *Error) *Error {
	if fault != nil && strings.Contains(fault.Message, "no anchor") {
		return nil
	}
	return fault
}
