package podspec

import (
	"encoding/binary"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A codec writes fields to a key, or reads them back from one. The same calls do
// both, so a field cannot be read unless it was written. Writing edits no field.
type codec struct {
	key []byte
	// rest is what is left to read.
	rest    string
	reading bool
	// spare has empty maps for reading into. It may be nil.
	spare []corev1.ResourceList
}

func reader(key string) *codec { return &codec{rest: key, reading: true} }

func (c *codec) next(n int) string {
	text := c.rest[:n]
	c.rest = c.rest[n:]
	return text
}

// number returns the number that it writes, or the one that it reads.
func (c *codec) number(n int) int {
	if c.reading || uint(n) >= 0x80 {
		return c.longNumber(n)
	}
	c.key = append(c.key, byte(n))
	return n
}

func (c *codec) longNumber(n int) int {
	if !c.reading {
		c.key = append(c.key, 0x80)
	} else if short := c.next(1)[0]; short < 0x80 {
		return int(short)
	}
	return int(c.int64(int64(n)))
}

func (c *codec) int64(n int64) int64 {
	if c.reading {
		return int64(binary.BigEndian.Uint64([]byte(c.next(8))))
	}
	c.key = binary.BigEndian.AppendUint64(c.key, uint64(n))
	return n
}

func (c *codec) int32(n *int32) {
	if value := c.number(int(*n)); c.reading {
		*n = int32(value)
	}
}

// boolean returns the truth value that it writes, or the one that it reads.
func (c *codec) boolean(holds bool) bool {
	if c.reading {
		holds, c.rest = c.rest[0] == 1, c.rest[1:]
		return holds
	}
	var b byte
	if holds {
		b = 1
	}
	c.key = append(c.key, b)
	return holds
}

func (c *codec) flag(set *bool) {
	if value := c.boolean(*set); c.reading {
		*set = value
	}
}

func (c *codec) text(s *string) {
	switch n := len(*s); {
	case c.reading:
		*s = c.next(c.longNumber(0))
	case n == 0:
		c.key = append(c.key, 0)
	case n < 0x80:
		c.key = append(append(c.key, byte(n)), *s...)
	default:
		c.number(n)
		c.key = append(c.key, *s...)
	}
}

func (c *codec) texts(list *[]string) {
	for i := range length(c, list) {
		c.text(&(*list)[i])
	}
}

// present reports whether a pointer is set. In reading, it sets the pointer.
func present[T any](c *codec, pointer **T) bool {
	if c.boolean(*pointer != nil) && c.reading {
		*pointer = new(T)
	}
	return *pointer != nil
}

// length returns that of a list. In reading, it makes the list, in its own capacity if that is enough.
func length[T any](c *codec, list *[]T) int {
	n := len(*list)
	if !c.reading && n < 0x80 {
		c.key = append(c.key, byte(n))
		return n
	}
	n = c.longNumber(n)
	switch {
	case !c.reading:
	case n > cap(*list):
		*list = make([]T, n)
	default:
		*list = (*list)[:n]
		clear(*list)
	}
	return n
}

func (c *codec) labels(labels *map[string]string) {
	switch n := c.number(len(*labels)); {
	case n == 0:
	case c.reading:
		*labels = make(map[string]string, n)
		for range n {
			var l Label
			c.label(&l)
			(*labels)[l.Key] = l.Value
		}
	case n == 1:
		for key, value := range *labels {
			c.label(&Label{key, value})
			break
		}
	default:
		var buffer [8]Label
		for _, l := range AppendLabels(buffer[:0], *labels) {
			c.label(&l)
		}
	}
}

func (c *codec) label(l *Label) {
	c.text(&l.Key)
	c.text(&l.Value)
}

// resourceList reads back quantities that are safe to add up: rounded, not
// negative, and at most TooLarge.
func (c *codec) resourceList(list *corev1.ResourceList) {
	switch n := c.number(len(*list)); {
	case n == 0:
	case c.reading:
		*list = c.emptyList()
		for range n {
			var name string
			c.text(&name)
			(*list)[corev1.ResourceName(name)] = *resource.NewMilliQuantity(max(c.int64(0), 0), resource.DecimalSI)
		}
	default:
		var buffer [4]Amount
		for _, a := range AppendAmounts(buffer[:0], *list) {
			c.number(len(a.Name))
			c.key = append(c.key, a.Name...)
			c.int64(a.Value)
		}
	}
}

func (c *codec) emptyList() (list corev1.ResourceList) {
	last := len(c.spare) - 1
	if last < 0 {
		return corev1.ResourceList{}
	}
	list, c.spare = c.spare[last], c.spare[:last]
	return list
}

// recycle takes over a map that nothing else refers to.
func (c *codec) recycle(list corev1.ResourceList) {
	if list != nil {
		clear(list)
		c.spare = append(c.spare, list)
	}
}
