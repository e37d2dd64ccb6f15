package manifest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// jsonStream feeds a scanner from a stream.
type jsonStream struct {
	*stream
	scanner scanner
	// window is text that was read and not yet taken, which starts on line.
	window string
	line   int
	ended  bool
	buffer []byte
}

func (s *stream) readJSON() error {
	j := &jsonStream{stream: s, line: 1}
	for {
		var root *Node
		state, err := j.scan(func(c *scanner) { root = c.root() })
		switch {
		case err != nil:
			return err
		case state == scanAtItems:
			state, err = j.readList(root)
		case state == scanOK && root.kind == Map:
			err = j.addObject(root)
		case state == scanOK: // an array that starts with no object
			state = scanStopped
		}
		if err != nil {
			return err
		}
		if state != scanOK {
			return j.readRest(state)
		}
	}
}

// scan runs a step of the scanner at the start of the window, with as much text as it needs.
func (j *jsonStream) scan(step func(*scanner)) (scanState, error) {
	for {
		j.scanner.reset(j.window, j.line, j.unnumbered)
		step(&j.scanner)
		if j.scanner.state != scanShort || j.ended || len(j.window) >= maxPending {
			return j.scanner.state, nil
		}
		size := max(4*j.batch, len(j.window))
		j.buffer = slices.Grow(j.buffer[:0], size)[:size]
		n, err := readFull(j.in, j.buffer)
		if j.ended = errors.Is(err, io.EOF); err != nil && !j.ended {
			return 0, err
		}
		var window strings.Builder // += would copy the new text twice
		window.Grow(len(j.window) + n)
		window.WriteString(j.window)
		window.Write(j.buffer[:n])
		j.window = window.String()
	}
}

// readFull is io.ReadFull, but tells the end of the input from a connection that broke.
func readFull(from io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = from.Read(p[n:])
		n += more
	}
	return n, err
}

// take removes what was scanned from the window, and returns it.
func (j *jsonStream) take() string {
	text := j.window[:j.scanner.at]
	j.window, j.line = j.window[len(text):], j.scanner.line
	return text
}

func (j *jsonStream) addObject(root *Node) error {
	root, fault := j.keepScanned(root, j.scanner.at, "")
	if fault != nil {
		return fault
	}
	j.take()
	j.roots, j.pendingAt = append(j.roots, root), origin{first: j.line}
	return j.checkLimits(j.line)
}

// keepScanned keeps the object that was just scanned, whose text ends at end.
func (j *jsonStream) keepScanned(object *Node, end int, listKind string) (*Node, *Error) {
	if len(j.scanner.faults) > 0 { // it will stay a tree, so it needs Nodes of its own
		roots, fault := j.parseAt([]byte(j.window[:end]), origin{first: j.line})
		if fault != nil {
			return nil, fault
		}
		object = roots[0]
	}
	return j.keep(object, listKind), nil
}

// readList reads a List or array from its first item on. The last item is left with the text around them.
func (j *jsonStream) readList(head *Node) (scanState, error) {
	list, depth := &cutList{line: j.scanner.itemsLine, kind: strings.Clone(itemKind(head))}, 1
	if head.kind == Map {
		depth = 2
	}
	j.pending = append(j.pending, j.take()...)
	for {
		var item *Node
		var end int
		var last bool
		state, err := j.scan(func(c *scanner) {
			item, end = c.value(depth), c.at
			if last = !c.skip(','); last {
				c.endOfList(depth)
			} else if c.peek() != '{' {
				c.stop(scanStopped)
			}
		})
		if err != nil || state != scanOK {
			return state, err
		}
		if last {
			break
		}
		item, fault := j.keepScanned(item, end, list.kind)
		if fault != nil {
			return 0, fault
		}
		j.take()
		if j.list == nil {
			j.list, j.pending = list, append(j.pending, '\n')
			j.pendingAt.gap = bytes.Count(j.pending, []byte("\n"))
		}
		list.items, j.pendingAt.resume = append(list.items, item), j.line
		if err := j.checkLimits(j.line); err != nil {
			return 0, err
		}
	}
	roots, fault := j.parseAt(append(j.pending, j.take()...), j.pendingAt)
	if fault != nil {
		return 0, fault
	}
	return scanOK, j.addRoots(roots, 0, j.line)
}

// readRest hands the rest of the file to the parser, which knows YAML's flow style and explains faults.
func (j *jsonStream) readRest(state scanState) error {
	if j.ended && len(j.pending) == 0 && strings.Trim(j.window, " \t\n") == "" {
		return nil
	}
	var reason *Error
	if state == scanInvalid {
		reason = &Error{Line: j.scanner.line, Message: "not valid JSON"}
	}
	// An empty object stands for those that were cut, since only JSON may follow them.
	var before []byte
	skip := 0
	if len(j.roots) > 0 {
		before, skip = []byte("{}"), 1
	}
	if j.list != nil {
		j.list.root = skip
	}
	j.pending = slices.Concat(before, j.pending, []byte(j.window))
	j.window, j.buffer, j.scanner = "", nil, scanner{}
	return j.stream.readRest(skip, reason)
}
