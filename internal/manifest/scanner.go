package manifest

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

type scanState int

const (
	scanOK scanState = iota
	// scanShort means that the text ended before the value.
	scanShort
	// scanAtItems means that the next value is the first object of a List or array.
	scanAtItems
	scanInvalid
	// scanStopped leaves text that may be valid to the parser.
	scanStopped
)

// maxScanned bounds the Nodes of one scanned object.
const maxScanned = 1 << 20

// scanner builds the Nodes of one JSON object in memory that it uses again for the next. That is ten
// times as fast as json.Decoder's tokens. It explains no fault: jsonParser does, from the same text.
type scanner struct {
	builder
	text            string
	at, line, count int
	unnumbered      bool
	state           scanState
	// itemsLine is the line of the bracket, at scanAtItems.
	itemsLine int

	buffer nodeBuffer
	stack  []*Node
}

func (c *scanner) reset(text string, line int, unnumbered bool) {
	c.text, c.at, c.line, c.count, c.unnumbered, c.state = text, 0, line, 0, unnumbered, scanOK
	c.buffer.reset()
	c.stack = c.stack[:0]
	if c.faults == nil || len(c.faults) > 0 {
		c.faults = map[*Node]*Error{}
	}
}

func (c *scanner) stop(state scanState) {
	if c.state == scanOK {
		c.state = state
	}
}

// peek returns the next byte that is not white space, or 0 once the scanner has stopped.
func (c *scanner) peek() byte {
	if c.state != scanOK {
		return 0
	}
	for text, at := c.text, c.at; at < len(text); at++ {
		for at+8 < len(text) && text[at:at+8] == "        " {
			at += 8
		}
		switch text[at] {
		case ' ', '\t':
		case '\n':
			c.line++
		default:
			c.at = at
			return text[at]
		}
	}
	c.stop(scanShort)
	return 0
}

func (c *scanner) skip(mark byte) bool {
	if c.peek() != mark {
		return false
	}
	c.at++
	return true
}

func (c *scanner) expect(mark byte) {
	if !c.skip(mark) {
		c.stop(scanInvalid)
	}
}

func (c *scanner) newNode() *Node {
	if c.count++; c.count > maxScanned {
		c.stop(scanStopped)
	}
	node := c.buffer.add()
	if !c.unnumbered {
		node.line = int32(c.line)
	}
	return node
}

// root scans a document. At scanAtItems, it returns what stands before the items.
func (c *scanner) root() *Node {
	if next := c.peek(); next != '{' && next != '[' {
		c.stop(scanStopped)
	}
	return c.value(0)
}

func (c *scanner) value(depth int) *Node {
	next := c.peek()
	node := c.newNode()
	switch {
	case depth > maxDepth:
		c.stop(scanStopped)
	case next == '"':
		node.kind, node.text = String, c.quoted()
		node.value = node.text
	case next == '{':
		c.object(node, depth)
	case next == '[':
		c.array(node, depth, depth == 0)
	case c.state == scanOK:
		c.word(node)
	}
	return node
}

func (c *scanner) object(node *Node, depth int) {
	node.kind = Map
	c.at++
	if c.skip('}') {
		return
	}
	start, seenItems := len(c.stack), false
	for more := true; more; more = c.skip(',') {
		key := c.key(depth + 1)
		var value *Node
		if depth == 0 && key.value == "items" && !seenItems && c.peek() == '[' {
			value = c.newNode()
			c.array(value, 1, true)
		} else {
			value = c.value(depth + 1)
		}
		seenItems = seenItems || depth == 0 && key.value == "items"
		c.stack = append(c.stack, key, value)
	}
	c.expect('}')
	c.takeChildren(node, start)
	c.noteRepeatedKey(node)
}

func (c *scanner) key(depth int) *Node {
	if c.peek() != '"' {
		c.stop(scanInvalid)
	}
	key := c.value(depth)
	c.expect(':')
	return key
}

func (c *scanner) array(node *Node, depth int, stopAtObject bool) {
	node.kind = List
	c.at++
	if line := c.line; stopAtObject && c.peek() == '{' {
		c.state, c.itemsLine = scanAtItems, line
		return
	}
	if c.skip(']') {
		return
	}
	start := len(c.stack)
	for more := true; more; more = c.skip(',') {
		item := c.value(depth + 1)
		c.stack = append(c.stack, item)
	}
	c.expect(']')
	c.takeChildren(node, start)
}

// takeChildren gives a node the children on the stack from start on.
func (c *scanner) takeChildren(node *Node, start int) {
	first := len(c.buffer.children)
	c.buffer.children = append(c.buffer.children, c.stack[start:]...)
	node.children, c.stack = c.buffer.children[first:], c.stack[:start]
}

// endOfList scans from after the last item, which is at a depth, to the end of the document.
func (c *scanner) endOfList(depth int) {
	c.expect(']')
	if depth == 1 {
		return
	}
	for c.skip(',') {
		c.key(1)
		c.value(1)
	}
	c.expect('}')
}

func (c *scanner) quoted() string {
	text, escaped, ascii := c.text[c.at:], false, true
	for i := 1; i < len(text); i++ {
		switch b := text[i]; {
		case b > '\\' && b < utf8.RuneSelf:
		case b == '"':
			c.at += i + 1
			if !ascii && !utf8.ValidString(text[:i]) {
				c.stop(scanInvalid)
			}
			if escaped {
				return c.unescape(text[:i+1])
			}
			return text[1:i]
		case b == '\\':
			escaped = true
			i++
		case b < ' ':
			c.stop(scanInvalid)
			return ""
		case b >= utf8.RuneSelf:
			ascii = false
		}
	}
	c.stop(scanShort)
	return ""
}

func (c *scanner) unescape(quoted string) string {
	var text string
	if json.Unmarshal([]byte(quoted), &text) != nil {
		c.stop(scanInvalid)
	}
	return text
}

// word scans a number, true, false or null.
func (c *scanner) word(node *Node) {
	size := strings.IndexAny(c.text[c.at:], ",\n}] \t")
	if size < 0 {
		c.stop(scanShort)
		return
	}
	node.text = c.text[c.at : c.at+size]
	c.at += size
	switch text := node.text; {
	case text == "null":
	case text == "true", text == "false":
		node.kind, node.value = Bool, text
	case text != "" && (text[0] == '-' || '0' <= text[0] && text[0] <= '9') && json.Valid([]byte(text)):
		node.kind, node.value = Number, jsonNumber(text)
	default:
		c.stop(scanInvalid)
	}
}
