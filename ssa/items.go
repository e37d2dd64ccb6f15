package ssa

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// A field set names list items by key or by value. There is no schema at hand,
// so the names of a list's keys are taken from the sets that mention the list.

// repeated is the value in container.index for a key that several items have.
const repeated = -1

// maxKeys bounds the key fields of a list, so that malformed input cannot take quadratic time.
const maxKeys = 32

// keyNames returns the keys of the list that s describes; nil for a map or a set of values.
func keyNames(s *fieldpath.Set) (names []string) {
	if s == nil {
		return nil
	}
	collect := func(pe fieldpath.PathElement) {
		if pe.Key == nil {
			return
		}
		for _, key := range *pe.Key {
			if len(names) < maxKeys && !slices.Contains(names, key.Name) {
				names = append(names, key.Name)
			}
		}
	}
	s.Members.Iterate(collect)
	s.Children.Iterate(collect)
	slices.Sort(names)
	return names
}

// itemID returns a string that is equal for items with equal keys.
func itemID(item any, names []string) string {
	if len(names) == 0 {
		return literal(item)
	}
	id := literal(asMap(item)[names[0]])
	for _, name := range names[1:] {
		id += "," + literal(asMap(item)[name])
	}
	return id
}

// elementID returns the itemID of the item that pe names, or "" if it names none.
func elementID(pe fieldpath.PathElement, names []string) string {
	if pe.Value != nil {
		return literal((*pe.Value).Unstructured())
	}
	if pe.Key == nil {
		return ""
	}
	if len(names) == 1 && len(*pe.Key) == 1 {
		return literal((*pe.Key)[0].Value.Unstructured())
	}
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = literal(nil)
		for _, key := range *pe.Key {
			if key.Name == name {
				parts[i] = literal(key.Value.Unstructured())
			}
		}
	}
	return strings.Join(parts, ",")
}

// container is a map or a list, ready for lookups by path element.
type container struct {
	fields map[string]any
	items  []any
	index  map[string]int
}

func newContainer(v any, names []string) container {
	items, ok := v.([]any)
	if !ok {
		return container{fields: asMap(v)}
	}
	c := container{items: items, index: make(map[string]int, len(items))}
	for i, item := range items {
		id := itemID(item, names)
		if _, seen := c.index[id]; seen {
			i = repeated
		}
		c.index[id] = i
	}
	return c
}

// get returns nil for a child that is absent, null or repeated. id is the elementID of pe.
func (c container) get(pe fieldpath.PathElement, id string) any {
	if pe.FieldName != nil {
		return c.fields[*pe.FieldName]
	}
	i, ok := c.index[id]
	if pe.Index != nil {
		i, ok = *pe.Index, true
	}
	if !ok || i < 0 || i >= len(c.items) {
		return nil
	}
	return c.items[i]
}

// matchItems is newContainer for a value that the caller wrote. It indexes each item by the keys of
// the live item that it matches, since the caller may have left out a key that has a default.
// An ambiguous item is left out of the index, and described in faults.
func matchItems(written any, live container, names []string) (c container, faults []string) {
	items, ok := written.([]any)
	if !ok || len(names) == 0 {
		c = newContainer(written, names)
		for id, i := range c.index {
			if i == repeated { // in a set of values, equal items are interchangeable
				c.index[id] = slices.IndexFunc(items, func(item any) bool { return literal(item) == id })
			}
		}
		return c, nil
	}
	c = container{items: items, index: make(map[string]int, len(items))}
	fault := func(i int, stated []string, problem string) {
		keys := make([]string, len(stated))
		for n, name := range stated {
			keys[n] = name + "=" + literal(asMap(items[i])[name])
		}
		faults = append(faults, fmt.Sprintf("item %d (%s) is ambiguous: %s", i, strings.Join(keys, ","), problem))
	}
	addMatch := func(i int, id string, stated []string) {
		switch _, taken := c.index[id]; {
		case taken:
			fault(i, stated, "an earlier item has the same keys")
		case live.index[id] == repeated:
			fault(i, stated, "several live items have these keys")
		default:
			c.index[id] = i
		}
	}
	statedKeys := func(item any) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return asMap(item)[name] == nil })
	}

	// Exact matches go first, so that {port: 53} beside {port: 53, protocol: UDP} has one candidate left.
	var partial []int
	for i, item := range items {
		id := itemID(item, names)
		if _, exact := live.index[id]; exact {
			addMatch(i, id, names)
		} else if len(statedKeys(item)) < len(names) {
			partial = append(partial, i)
		}
	}
	if len(partial) == 0 {
		return c, faults
	}
	free := slices.DeleteFunc(slices.Clone(live.items), func(item any) bool {
		_, taken := c.index[itemID(item, names)]
		return taken
	})
	byStated := map[string]container{}
	for _, i := range partial {
		stated := statedKeys(items[i])
		if len(stated) == 0 {
			fault(i, stated, "it states none of the list's keys, "+strings.Join(names, ", "))
			continue
		}
		shape := fmt.Sprintf("%q", stated)
		if _, ok := byStated[shape]; !ok {
			byStated[shape] = newContainer(free, stated)
		}
		switch match, ok := byStated[shape].index[itemID(items[i], stated)]; {
		case ok && match == repeated:
			fault(i, stated, "it matches several live items; state all of its keys, "+strings.Join(names, ", "))
		case ok:
			addMatch(i, itemID(free[match], names), stated)
		}
	}
	return c, faults
}

// presentIn returns the paths of s that exist in v.
func presentIn(s *fieldpath.Set, v any) (found *fieldpath.Set) {
	names := keyNames(s)
	c := newContainer(v, names)
	each(s, func(b branch) {
		id := elementID(b.element, names)
		child := c.get(b.element, id)
		if child == nil && c.index[id] != repeated {
			return
		}
		if b.below != nil {
			b.below = presentIn(b.below, child)
		}
		found = with(found, b)
	})
	return found
}

// ownedItems returns the items of a live list that are in owned, in their live order.
func ownedItems(owned *fieldpath.Set, list any) (items []any) {
	names, ids := keyNames(owned), map[string]bool{}
	each(owned, func(b branch) { ids[elementID(b.element, names)] = true })
	all, _ := list.([]any)
	for _, item := range all {
		if id := itemID(item, names); ids[id] {
			items = append(items, item)
			delete(ids, id)
		}
	}
	return items
}
