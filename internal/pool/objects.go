package pool

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"slices"

	"github.com/nodekit/nodekit/internal/manifest"
)

// Objects finds the objects of an input that a pool refers to.
type Objects struct {
	byName map[objectKey][]*manifest.Document
	// inAnyNamespace has keys without a namespace.
	inAnyNamespace map[objectKey][]*manifest.Document
}

type objectKey struct{ kind, namespace, name string }

// IndexObjects indexes the documents of an input.
func IndexObjects(documents []*manifest.Document) Objects {
	o := Objects{map[objectKey][]*manifest.Document{}, map[objectKey][]*manifest.Document{}}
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
func (o Objects) Find(from *manifest.Document, ref *manifest.Node) []*manifest.Document {
	kind, name, namespace := ref.Get("kind").Value(), ref.Get("name").Value(), ref.Get("namespace").Value()
	if namespace == "" {
		namespace = from.Namespace
	}
	for _, candidate := range []string{namespace, ""} {
		if found := o.byName[objectKey{kind, candidate, name}]; found != nil {
			return found
		}
	}
	found := o.inAnyNamespace[objectKey{kind, "", name}]
	if namespace != "" || slices.ContainsFunc(found, func(d *manifest.Document) bool { return d.Namespace != found[0].Namespace }) {
		return nil
	}
	return found
}

// Digest stands for some values of a document, which may hold secrets, together
// with the objects that they refer to.
func (o Objects) Digest(from *manifest.Document, values ...*manifest.Node) string {
	sum := sha256.New()
	for _, value := range values {
		fmt.Fprintln(sum, value.Canonical())
		o.addReferred(sum, from, value, map[*manifest.Document]bool{})
	}
	return shortDigest(sum.Sum(nil))
}

func (o Objects) addReferred(sum hash.Hash, from *manifest.Document, value *manifest.Node, seen map[*manifest.Document]bool) {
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
	children := map[string]*manifest.Node{}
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
