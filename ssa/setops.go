package ssa

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// The helpers in this file take nil for the empty set, return nil for it, and never
// edit a set that they did not make, so sets can share subtrees freely.

// branch is the part of a set that is at and below one child of a container (a map or a list).
type branch struct {
	element fieldpath.PathElement
	// member is true if the child itself is in the set: a value, or a container's "." marker.
	member bool
	below  *fieldpath.Set
}

func (b branch) exists() bool { return b.member || b.below != nil }

// each visits the branches of a set in order.
func each(s *fieldpath.Set, visit func(branch)) {
	if s == nil {
		return
	}
	parents := make([]fieldpath.PathElement, 0, 8)
	s.Children.Iterate(func(pe fieldpath.PathElement) { parents = append(parents, pe) })
	visitParent := func(member bool) {
		below, _ := s.Children.Get(parents[0])
		visit(branch{parents[0], member, below})
		parents = parents[1:]
	}
	s.Members.Iterate(func(pe fieldpath.PathElement) {
		for len(parents) > 0 {
			order := parents[0].Compare(pe)
			if order > 0 {
				break
			}
			visitParent(order == 0)
			if order == 0 {
				return
			}
		}
		visit(branch{element: pe, member: true})
	})
	for len(parents) > 0 {
		visitParent(false)
	}
}

func branchAt(s *fieldpath.Set, pe fieldpath.PathElement) branch {
	if s == nil {
		return branch{element: pe}
	}
	below, _ := s.Children.Get(pe)
	return branch{pe, s.Members.Has(pe), below}
}

func named(s *fieldpath.Set, name string) branch {
	return branchAt(s, fieldpath.FieldNameElement(name))
}

// with adds a branch to a set that is being built. It is cheap if branches come in order.
func with(s *fieldpath.Set, b branch) *fieldpath.Set {
	if !b.exists() {
		return s
	}
	if s == nil {
		s = &fieldpath.Set{}
	}
	if b.member {
		s.Members.Insert(b.element)
	}
	if b.below != nil {
		*s.Children.Descend(b.element) = *b.below
	}
	return s
}

// filter returns the branches of a set that keep accepts, each with all that is below it.
func filter(s *fieldpath.Set, keep func(branch) bool) (kept *fieldpath.Set) {
	each(s, func(b branch) {
		if keep(b) {
			kept = with(kept, b)
		}
	})
	return kept
}

// under returns s as the content of the named field.
func under(name string, s *fieldpath.Set) *fieldpath.Set {
	return with(nil, branch{element: fieldpath.FieldNameElement(name), below: s})
}

func orNil(s *fieldpath.Set) *fieldpath.Set {
	if s.Empty() {
		return nil
	}
	return s
}

func union(a, b *fieldpath.Set) *fieldpath.Set {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return a.Union(b)
}

func minus(a, b *fieldpath.Set) *fieldpath.Set {
	switch {
	case a == b:
		return nil
	case a == nil || b == nil:
		return a
	}
	return orNil(a.Difference(b))
}

func common(a, b *fieldpath.Set) *fieldpath.Set {
	if a == nil || b == nil {
		return nil
	}
	return orNil(a.Intersection(b))
}

// nameOf returns the field name of a branch, or "" for a list item.
func nameOf(b branch) string {
	if b.element.FieldName == nil {
		return ""
	}
	return *b.element.FieldName
}

// isSpec reports whether a top-level field is part of the spec, as a ConfigMap's data is.
func isSpec(name string) bool {
	return name != "metadata" && name != "status" && name != "apiVersion" && name != "kind"
}

func specOf(s *fieldpath.Set) *fieldpath.Set {
	return filter(s, func(b branch) bool { return isSpec(nameOf(b)) })
}

// inMetadata returns a set's branch for one field of metadata.
func inMetadata(s *fieldpath.Set, name string) branch {
	return named(named(s, "metadata").below, name)
}

// metadataOf returns the part of a set that is in the named fields of metadata.
func metadataOf(s *fieldpath.Set, names ...string) *fieldpath.Set {
	return under("metadata", filter(named(s, "metadata").below, func(b branch) bool {
		return slices.Contains(names, nameOf(b))
	}))
}

func sameSet(a, b *fieldpath.Set) bool { return minus(a, b) == nil && minus(b, a) == nil }
