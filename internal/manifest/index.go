package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"slices"
)

// Index finds the objects of an input that another refers to.
type Index struct {
	byName map[objectKey][]*Document
	// inAnyNamespace has keys without a namespace.
	inAnyNamespace map[objectKey][]*Document
}

type objectKey struct{ kind, namespace, name string }

// NewIndex indexes the documents of an input.
func NewIndex(documents []*Document) Index {
	o := Index{map[objectKey][]*Document{}, map[objectKey][]*Document{}}
	for _, d := range documents {
		if d.Kind != "" && d.Name != "" {
			exact, loose := objectKey{d.Kind, d.Namespace, d.Name}, objectKey{d.Kind, "", d.Name}
			o.byName[exact], o.inAnyNamespace[loose] = append(o.byName[exact], d), append(o.inAnyNamespace[loose], d)
		}
	}
	return o
}

// Find returns each definition of the object that a reference in from names.
// Either of the two may leave its namespace to the tool that applies it.
func (o Index) Find(from *Document, ref *Node) []*Document {
	return o.Get(ref.Get("kind").Value(), cmp.Or(ref.Get("namespace").Value(), from.Namespace), ref.Get("name").Value())
}

// Get is Find for a reference in parts.
func (o Index) Get(kind, namespace, name string) []*Document {
	for _, candidate := range []string{namespace, ""} {
		if found := o.byName[objectKey{kind, candidate, name}]; found != nil {
			return found
		}
	}
	found := o.inAnyNamespace[objectKey{kind, "", name}]
	if namespace != "" || slices.ContainsFunc(found, func(d *Document) bool { return d.Namespace != found[0].Namespace }) {
		return nil
	}
	return found
}

// Digest stands for some values of a document, which may hold secrets, together
// with the objects that they refer to.
func (o Index) Digest(from *Document, values ...*Node) string {
	sum := sha256.New()
	for _, value := range values {
		fmt.Fprintln(sum, value.Canonical())
		o.addReferred(sum, from, value, map[*Document]bool{})
	}
	return shortDigest(sum.Sum(nil))
}

func (o Index) addReferred(sum hash.Hash, from *Document, value *Node, seen map[*Document]bool) {
	for _, d := range o.Find(from, value) {
		if !seen[d] {
			seen[d] = true
			fmt.Fprintln(sum, d.Root.Get("spec").Canonical(), d.Root.Get("data").Canonical(), d.Root.Get("stringData").Canonical())
		}
	}
	for _, item := range value.Items() {
		o.addReferred(sum, from, item, seen)
	}
	// The order of a map's keys must not count.
	children := map[string]*Node{}
	for key, child := range value.Entries() {
		children[key.Value()] = child
	}
	for _, key := range slices.Sorted(maps.Keys(children)) {
		o.addReferred(sum, from, children[key], seen)
	}
}

// Digest stands for text that may hold secrets.
func Digest(text []byte) string {
	sum := sha256.Sum256(text)
	return shortDigest(sum[:])
}

func shortDigest(sum []byte) string { return fmt.Sprintf("sha256:%x", sum[:6]) }
