package manifest

import (
	"encoding/binary"
	"slices"
	"sync"
)

// A tree of Nodes takes ten times the memory of its text, so the objects of a large input are
// kept packed, and a Node is made only when it is asked for. A packed value is
//
//	a byte of type and flags, its line less its parent's, its text, and its value if that differs
//
// where numbers are varints, strings follow their length, and the text of a map or list is its children.
const (
	packedType    = 0b111
	packedPlain   = 1 << 3
	packedLiteral = 1 << 4
	packedValue   = 1 << 5
)

// appendPacked encodes a node's children, less the fields to omit.
func (n *Node) appendPacked(out []byte, omit fieldSet) []byte {
	if n.kind == List {
		for _, item := range n.children {
			out = appendPackedNode(out, item, n.line, omit)
		}
		return out
	}
	for i := 0; i < len(n.children); i += 2 {
		key, value := n.children[i], n.children[i+1]
		below, listed := omit[key.value]
		if !listed || below != nil {
			out = appendPackedNode(appendPackedNode(out, key, n.line, nil), value, n.line, below)
		}
	}
	return out
}

func appendPackedNode(out []byte, n *Node, parentLine int32, omit fieldSet) []byte {
	header := byte(n.kind)
	if n.plain {
		header |= packedPlain
	}
	if n.literal {
		header |= packedLiteral
	}
	if n.value != n.text {
		header |= packedValue
	}
	out = binary.AppendVarint(append(out, header), int64(n.line-parentLine))
	if len(n.children) > 0 {
		start := len(out)
		out = n.appendPacked(out, omit)
		var size [binary.MaxVarintLen64]byte
		return slices.Insert(out, start, binary.AppendUvarint(size[:0], uint64(len(out)-start))...)
	}
	out = append(binary.AppendUvarint(out, uint64(len(n.text))), n.text...)
	if header&packedValue != 0 {
		out = append(binary.AppendUvarint(out, uint64(len(n.value))), n.value...)
	}
	return out
}

// unpackInto decodes the first value in data, and returns what follows it.
func unpackInto(n *Node, data string, parentLine int32) string {
	header := data[0]
	zigzag, data := cutUvarint(data[1:])
	*n = Node{
		kind: Type(header & packedType), plain: header&packedPlain != 0, literal: header&packedLiteral != 0,
		line: parentLine + (int32(zigzag>>1) ^ -int32(zigzag&1)),
	}
	n.text, data = cutString(data)
	switch {
	case n.kind == Map || n.kind == List:
		n.packed = n.text != ""
	case header&packedValue != 0:
		n.value, data = cutString(data)
	default:
		n.value = n.text
	}
	return data
}

func cutString(data string) (text, rest string) {
	size, data := cutUvarint(data)
	return data[:size], data[size:]
}

// cutUvarint is binary.Uvarint for a string.
func cutUvarint(data string) (number uint64, rest string) {
	for i := 0; ; i++ {
		number |= uint64(data[i]&0x7F) << (7 * i)
		if data[i] < 0x80 {
			return number, data[i+1:]
		}
	}
}

// nodes returns a list's items, or a map's keys and values in turn.
func (n *Node) nodes() []*Node {
	if !n.packed {
		return n.children
	}
	count := 0
	for rest := n.text; rest != ""; count++ {
		rest = unpackInto(new(Node), rest, 0)
	}
	nodes, children, rest := make([]Node, count), make([]*Node, count), n.text
	for i := range nodes {
		children[i], rest = &nodes[i], unpackInto(&nodes[i], rest, n.line)
	}
	return children
}

func (n *Node) packedField(name string) *Node {
	var key, value Node
	for rest := n.text; rest != ""; {
		rest = unpackInto(&value, unpackInto(&key, rest, n.line), n.line)
		if key.value == name {
			return new(value)
		}
	}
	return nil
}

// nodeBuffer holds the Nodes of one object, in memory that is used again for the next.
type nodeBuffer struct {
	nodes    []Node
	children []*Node
}

var nodeBuffers = sync.Pool{New: func() any { return new(nodeBuffer) }}

func (b *nodeBuffer) reset() { b.nodes, b.children = b.nodes[:0], b.children[:0] }

func (b *nodeBuffer) add() *Node {
	if len(b.nodes) == cap(b.nodes) { // growing in place would move the Nodes in use
		b.nodes = make([]Node, 0, max(64, 2*cap(b.nodes)))
	}
	b.nodes = append(b.nodes, Node{})
	return &b.nodes[len(b.nodes)-1]
}

// unpacked returns a node as a tree, for a caller that walks it more than once. It lasts until the next reset.
func (b *nodeBuffer) unpacked(n *Node) *Node {
	if !n.packed {
		return n
	}
	tree := b.add()
	*tree = *n
	b.unpack(tree)
	return tree
}

func (b *nodeBuffer) unpack(n *Node) {
	first := len(b.children)
	for rest := n.text; rest != ""; {
		child := b.add()
		rest, b.children = unpackInto(child, rest, n.line), append(b.children, child)
	}
	n.children, n.text, n.packed = slices.Clip(b.children[first:]), "", false
	for _, child := range n.children {
		if child.packed {
			b.unpack(child)
		}
	}
}

// withTree calls a function with the node as a tree, which it must not keep.
func (n *Node) withTree(use func(tree *Node) error) error {
	buffer := nodeBuffers.Get().(*nodeBuffer)
	defer nodeBuffers.Put(buffer)
	buffer.reset()
	return use(buffer.unpacked(n))
}
