package ssa

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Explanation says who owns what. It holds no values but the keys of list items
// and the members of sets, which are part of their paths.
type Explanation struct {
	// Owners lists the entries, in the object's order.
	Owners []Holding `json:"owners"`
	// Fields lists the object's values, list items and marked containers, in the
	// order of FieldSet.Paths. It leaves out the metadata that the server sets.
	Fields []Field `json:"fields"`
	// Shared holds the fields that have several owners.
	Shared FieldSet `json:"shared"`
	// Unowned holds the values that have none. After an apply, defaults are among them.
	Unowned FieldSet `json:"unowned"`
	// Warnings lists what is in danger.
	Warnings []Warning `json:"warnings"`
}

// Field is one field and its owners.
type Field struct {
	// Path is in the notation of FieldSet.Paths.
	Path   string  `json:"path"`
	Owners []Owner `json:"owners"`
}

// Explain reads an object's managedFields against its content. It has no schema, so
// it takes a container that is owned, with nothing in it owned, for an atomic value.
func Explain(obj Object) (Explanation, error) {
	l, err := readEntries(obj)
	if err != nil {
		return Explanation{}, err
	}
	content, err := contentOf(obj)
	if err != nil {
		return Explanation{}, err
	}
	x := explainer{risks: map[risk]*fieldpath.Set{}, builtin: builtinKind(obj) != ""}
	x.Owners, x.Fields = []Holding{}, []Field{}
	var branches []entryBranch
	for _, e := range l.entries {
		x.Owners = append(x.Owners, Holding{e.Owner, FieldSet{e.set}})
		branches = append(branches, entryBranch{e, branch{below: e.set}})
	}
	x.walk("", ownable(content), branches, nil)

	for _, r := range x.order {
		fields := x.risks[r]
		switch r.reason {
		case ReasonStuck:
			l.warn(r.reason, fields, "%s cannot remove these by leaving them out, because %s also owns them",
				r.applier.Owner, r.other.Owner)
		case ReasonForeignMarker:
			l.warn(r.reason, fields, "%s marks these containers, so if %s leaves out their content they turn null, "+
				"which a custom resource refuses", r.other.Owner, r.applier.Owner)
		case ReasonForeignInItem:
			l.warn(r.reason, fields, "%s owns these, but they are deleted if %s leaves out the list item that holds them",
				r.other.Owner, r.applier.Owner)
		case ReasonOrphanAtRisk:
			if r.applier == nil {
				l.warn(r.reason, fields, "nobody owns these, so they are deleted if an applier adds a key beside them and later leaves it out")
			} else {
				l.warn(r.reason, fields, "nobody owns these, so they are deleted if %s leaves out all that it owns beside them",
					r.applier.Owner)
			}
		}
	}
	if d, found := blockingDefault(obj, content, l.owned(nil)); found {
		l.warn(ReasonBlockingDefault, d.fields, "nobody owns this default, so no apply removes it, "+
			"and the server refuses type: %s while it is there", d.otherType)
	}
	warnOfEntries(l)
	x.Warnings = append([]Warning{}, l.record.Warnings...)
	return x.Explanation, nil
}

// ownable returns the part of an object that a manager can own.
func ownable(content map[string]any) map[string]any {
	content, metadata := maps.Clone(content), maps.Clone(asMap(content["metadata"]))
	delete(content, "apiVersion")
	delete(content, "kind")
	for _, name := range []string{
		"name", "namespace", "uid", "resourceVersion", "generation", "selfLink", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		delete(metadata, name)
	}
	content["metadata"] = metadata
	if len(metadata) == 0 {
		delete(content, "metadata")
	}
	return content
}

func warnOfEntries(l *entryList) {
	for _, e := range l.entries {
		if e.anonymous() {
			l.warn(ReasonAnonymousOwner, nil, "%s stands for writers that the server no longer knows; "+
				"an unforced apply conflicts with it", e.Owner)
		}
		if l.apiVersion != "" && e.APIVersion != l.apiVersion {
			l.warn(ReasonOtherVersion, nil, "%s wrote at %s, where paths may differ; "+
				"if that version is removed or cannot be converted to, applies fail and other writes erase every entry",
				e.Owner, printable(e.APIVersion))
		}
		if e.Operation == updateOp && e.Subresource == "" && l.applier(e.Manager) != nil {
			l.warn(ReasonSelfConflict, nil, "%s also has an Apply entry, and the server takes the two for different managers", e.Owner)
		}
	}
}

// entryBranch is one entry's branch at the current path.
type entryBranch struct {
	*entry
	branch
}

// risk groups the fields of one warning.
type risk struct {
	reason         Reason
	applier, other *entry
}

type explainer struct {
	Explanation
	path  fieldpath.Path
	risks map[risk]*fieldpath.Set
	order []risk
	// builtin is true for the kinds whose defaults are known.
	builtin bool
}

// addPath adds the current path to a set.
func (x *explainer) addPath(s *fieldpath.Set) *fieldpath.Set {
	if s == nil {
		s = &fieldpath.Set{}
	}
	s.Insert(x.path)
	return s
}

// isHarmlessDefault reports whether v, at the current path, is a default that the server restores.
func (x *explainer) isHarmlessDefault(v any) bool {
	last := len(x.path) - 1
	return x.builtin && isHarmlessDefault(nameOf(branch{element: x.path[last-1]}), nameOf(branch{element: x.path[last]}), v)
}

func (x *explainer) addRisk(r risk) {
	if x.risks[r] == nil {
		x.order = append(x.order, r)
	}
	x.risks[r] = x.addPath(x.risks[r])
}

// deletionRisk says how a container's fields can be deleted together with the container.
type deletionRisk struct {
	// itemOwner applied the enclosing list item, and can remove it whole.
	itemOwner *entry
	// orphans is the danger to an unowned value here, if there is one.
	orphans *risk
}

// walk visits the children of a container, given each entry's branch at the container.
func (x *explainer) walk(path string, v any, branches []entryBranch, outer *deletionRisk) {
	enclosing := x.deletionRisk(path, branches, outer)
	for _, child := range childrenOf(path, v, branches) {
		var inner []entryBranch
		for _, c := range branches {
			if b := branchAt(c.below, child.element); b.exists() {
				inner = append(inner, entryBranch{c.entry, b})
			}
		}
		x.path = append(x.path, child.element)
		x.visit(childPath(path, child.element), child.value, inner, enclosing)
		x.path = x.path[:len(x.path)-1]
	}
}

func (x *explainer) deletionRisk(path string, branches []entryBranch, outer *deletionRisk) *deletionRisk {
	if outer == nil || path == "metadata" || path == "spec" || path == "status" {
		return &deletionRisk{}
	}
	e := *outer
	var applier *entry
	if len(branches) == 1 && branches[0].Operation == applyOp {
		applier = branches[0].entry
	}
	switch {
	case x.path[len(x.path)-1].Key != nil:
		e.orphans = nil // no warning: an item's defaults are expected to go with the item
		if marked := directOwners(branches); len(marked) == 1 && marked[0].Operation == applyOp {
			e.itemOwner = marked[0]
		}
	case applier != nil, len(branches) == 0 && isKeyMap(path):
		e.orphans = &risk{reason: ReasonOrphanAtRisk, applier: applier}
	}
	return &e
}

func isKeyMap(path string) bool { return path == "metadata.labels" || path == "metadata.annotations" }

// directOwners returns the entries that own the current path itself, and not only fields below it.
func directOwners(branches []entryBranch) (owners []*entry) {
	for _, c := range branches {
		if c.member {
			owners = append(owners, c.entry)
		}
	}
	return owners
}

func (x *explainer) visit(path string, v any, branches []entryBranch, enclosing *deletionRisk) {
	owners := directOwners(branches)
	inside := slices.DeleteFunc(slices.Clone(branches), func(c entryBranch) bool { return c.below == nil })
	isItem := x.path[len(x.path)-1].FieldName == nil
	granular := len(inside) > 0 || isKeyMap(path) || path == "metadata.finalizers" || path == "metadata.ownerReferences" ||
		len(owners) == 0 && !isItem && len(asMap(v)) > 0

	if len(owners) > 0 || !granular {
		field := Field{Path: path, Owners: make([]Owner, len(owners))}
		for i, e := range owners {
			field.Owners[i] = e.Owner
		}
		x.Fields = append(x.Fields, field)
	}
	if len(owners) > 1 {
		x.Shared.set = x.addPath(x.Shared.set)
	}
	if len(owners) == 0 && !granular {
		x.Unowned.set = x.addPath(x.Unowned.set)
		if enclosing.orphans != nil && !x.isHarmlessDefault(v) {
			x.addRisk(*enclosing.orphans)
		}
	}
	for _, e := range owners {
		for _, other := range owners {
			if e.Operation == applyOp && other.Operation == updateOp && (isItem || !granular) {
				x.addRisk(risk{ReasonStuck, e, other})
			}
		}
		if enclosing.itemOwner != nil && !granular && !slices.Contains(owners, enclosing.itemOwner) {
			x.addRisk(risk{ReasonForeignInItem, enclosing.itemOwner, e})
		}
		otherAppliesContent := len(inside) == 1 && inside[0].Operation == applyOp && inside[0].entry != e
		if otherAppliesContent && !isItem && isSpec(nameOf(branch{element: x.path[0]})) {
			x.addRisk(risk{ReasonForeignMarker, inside[0].entry, e})
		}
	}
	if granular {
		x.walk(path, v, branches, enclosing)
	}
}

type child struct {
	element fieldpath.PathElement
	value   any
}

// childrenOf returns the children of a container, sorted as in a field set.
// List items get the keys that the entries use for them.
func childrenOf(path string, v any, branches []entryBranch) (children []child) {
	for name, v := range asMap(v) {
		if v != nil {
			children = append(children, child{fieldpath.FieldNameElement(name), v})
		}
	}
	items, _ := v.([]any)
	var names []string
	for _, c := range branches {
		if len(items) > 0 && names == nil {
			names = keyNames(c.below)
		}
	}
	if path == "metadata.ownerReferences" {
		names = []string{"uid"}
	}
	for i, item := range items {
		var keys value.FieldList
		for _, name := range names {
			if key := asMap(item)[name]; key != nil {
				keys = append(keys, value.Field{Name: name, Value: value.NewValueInterface(key)})
			}
		}
		element := fieldpath.IndexElement(i)
		if len(keys) > 0 {
			element = fieldpath.KeyElement(keys...)
		} else if asMap(item) == nil {
			element = fieldpath.ValueElement(value.NewValueInterface(item))
		}
		children = append(children, child{element, item})
	}
	slices.SortStableFunc(children, func(a, b child) int { return a.element.Compare(b.element) })
	return slices.CompactFunc(children, func(a, b child) bool { return a.element.Equals(b.element) })
}
