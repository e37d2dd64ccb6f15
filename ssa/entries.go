package ssa

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const (
	applyOp    = metav1.ManagedFieldsOperationApply
	updateOp   = metav1.ManagedFieldsOperationUpdate
	fieldsType = "FieldsV1"

	// The server credits fields to these two when it does not know, or has forgotten, who wrote them.
	beforeFirstApply = "before-first-apply"
	ancientChanges   = "ancient-changes"
)

// entry is a decoded entry of managedFields.
type entry struct {
	Owner
	time *metav1.Time
	set  *fieldpath.Set
	// raw is the encoding of set, for as long as that is unchanged.
	raw []byte
}

func (e *entry) update(set *fieldpath.Set) { e.set, e.raw = set, nil }

// fields returns the entry's set, or nil for a nil entry.
func (e *entry) fields() *fieldpath.Set {
	if e == nil {
		return nil
	}
	return e.set
}

// identity is the server's key for an entry. That of an Apply entry has no API version.
func (o Owner) identity() Owner {
	if o.Operation == applyOp {
		o.APIVersion = ""
	}
	return o
}

func (o Owner) anonymous() bool {
	return o.Operation == updateOp && (o.Manager == beforeFirstApply || o.Manager == ancientChanges)
}

// entryList is a working copy of an object's entries that records each edit for a Plan.
type entryList struct {
	object Object
	// apiVersion is the object's, or "" if it does not say.
	apiVersion string
	entries    []*entry
	record     Plan
	released   *fieldpath.Set
	edited     bool
}

func readEntries(obj Object) (*entryList, error) {
	if isNil(obj) {
		return nil, errNilObject
	}
	stored, errs := entriesOf(obj)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if len(stored) == 0 {
		return nil, ErrNoManagedFields
	}
	l := &entryList{object: obj}
	l.apiVersion, _ = typeOf(obj)
	l.entries, errs = decodeEntries(stored)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return l, nil
}

// decodeEntries validates entries as the server does. That cannot be left to the server:
// given one bad entry, it ignores the whole list and still answers 200.
func decodeEntries(stored []metav1.ManagedFieldsEntry) (entries []*entry, errs field.ErrorList) {
	seen := make(map[Owner]bool, len(stored))
	for i, s := range stored {
		path := func(name string) *field.Path { return entriesPath.Index(i).Child(name) }
		e := &entry{Owner: Owner{s.Manager, s.Operation, s.APIVersion, s.Subresource}, time: s.Time}
		if s.Operation != applyOp && s.Operation != updateOp {
			known := []metav1.ManagedFieldsOperationType{applyOp, updateOp}
			errs = append(errs, field.NotSupported(path("operation"), string(s.Operation), known))
		}
		if s.APIVersion == "" {
			errs = append(errs, field.Required(path("apiVersion"), ""))
		}
		if s.FieldsType != fieldsType {
			errs = append(errs, field.NotSupported(path("fieldsType"), s.FieldsType, []string{fieldsType}))
		}
		if seen[e.identity()] {
			errs = append(errs, field.Duplicate(entriesPath.Index(i), e.String()))
		}
		seen[e.identity()] = true
		if s.FieldsV1 != nil {
			var err error
			if e.raw, err = s.FieldsV1.MarshalJSON(); err == nil && string(e.raw) != "null" {
				e.set, err = decodeFields(e.raw)
			}
			if err != nil {
				errs = append(errs, invalid(path("fieldsV1"), err.Error()))
			}
		}
		entries = append(entries, e)
	}
	return entries, errs
}

func (l *entryList) find(o Owner) *entry {
	for _, e := range l.entries {
		if e.identity() == o.identity() {
			return e
		}
	}
	return nil
}

// applier returns a manager's Apply entry for the main resource, or nil.
func (l *entryList) applier(manager string) *entry {
	return l.find(Owner{Manager: manager, Operation: applyOp})
}

// ensure returns the entry of an owner, adding it if need be. An entry that stays empty is not written.
func (l *entryList) ensure(o Owner) *entry {
	e := l.find(o)
	if e == nil {
		e = &entry{Owner: o}
		l.entries = append(l.entries, e)
	}
	return e
}

func (l *entryList) ensureApplier(manager, apiVersion string) *entry {
	return l.ensure(Owner{Manager: manager, Operation: applyOp, APIVersion: apiVersion})
}

// owned returns every field of the entries that pass the test; of all, if it is nil.
func (l *entryList) owned(test func(*entry) bool) (all *fieldpath.Set) {
	for _, e := range l.entries {
		if test == nil || test(e) {
			all = union(all, e.set)
		}
	}
	return all
}

// move transfers fields that from owns.
func (l *entryList) move(from, to *entry, fields *fieldpath.Set) {
	if fields != nil {
		l.moveAs(from, to, minus(from.set, fields), fields)
	}
}

// moveAs is a move in which the paths may change, as for a container that has become atomic.
// from is left with the fields in left, and to gains those in taken.
func (l *entryList) moveAs(from, to *entry, left, taken *fieldpath.Set) {
	var raw []byte
	if to.set == nil && taken == from.set {
		raw = from.raw
	}
	from.update(left)
	to.set, to.raw = union(to.set, taken), raw
	l.edited = true
	for i, m := range l.record.Moves {
		if m.From == from.Owner && m.To == to.Owner {
			l.record.Moves[i].Fields.set = union(m.Fields.set, taken)
			return
		}
	}
	l.record.Moves = append(l.record.Moves, Move{from.Owner, to.Owner, FieldSet{taken}})
}

// release removes fields from an entry, and gives them to no other.
func (l *entryList) release(from *entry, fields *fieldpath.Set) {
	if fields == nil {
		return
	}
	from.update(minus(from.set, fields))
	l.released = union(l.released, fields)
	l.edited = true
	for i, h := range l.record.Released {
		if h.Owner == from.Owner {
			l.record.Released[i].Fields.set = union(h.Fields.set, fields)
			return
		}
	}
	l.record.Released = append(l.record.Released, Holding{from.Owner, FieldSet{fields}})
}

// placeholderFields is the content of a placeholder entry, which its manager's next apply replaces.
// With no entry at all, that apply would credit every field to before-first-apply.
func placeholderFields() *fieldpath.Set {
	return fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "name"))
}

func (l *entryList) addPlaceholder(manager string) {
	apiVersion := l.apiVersion
	if apiVersion == "" {
		apiVersion = l.entries[0].APIVersion
	}
	e := l.ensureApplier(manager, apiVersion)
	e.APIVersion = apiVersion
	e.update(placeholderFields())
	l.edited = true
}

func (l *entryList) warn(reason Reason, fields *fieldpath.Set, format string, args ...any) {
	l.record.Warnings = append(l.record.Warnings, Warning{reason, fmt.Sprintf(format, args...), FieldSet{fields}})
}

// plan turns the edits into a Plan. If no entry is left, the first target manager gets a placeholder.
func (l *entryList) plan(targets ...string) (Plan, error) {
	if !l.edited {
		return l.record, nil
	}
	resourceVersion := l.object.GetResourceVersion()
	if resourceVersion == "" {
		return Plan{}, field.Required(field.NewPath("metadata", "resourceVersion"), "without it, the patch could undo a concurrent write")
	}
	if !slices.ContainsFunc(l.entries, func(e *entry) bool { return e.set != nil }) {
		l.addPlaceholder(targets[0])
	}
	p := l.record
	if l.released != nil {
		p.Orphaned.set = unownedValues(l.released, l.owned(nil))
	}
	for _, manager := range targets {
		target := l.applier(manager)
		alone := minus(target.fields(), l.owned(func(e *entry) bool { return e != target }))
		if inMetadata(alone, "name").member {
			alone = minus(alone, placeholderFields())
		}
		p.Deletable.set = union(p.Deletable.set, alone)
	}
	for _, e := range l.entries {
		if e.set == nil {
			continue
		}
		stored, err := e.encode()
		if err != nil {
			return Plan{}, fmt.Errorf("encoding the fields of %s: %w", e.Owner, err)
		}
		p.ManagedFields = append(p.ManagedFields, stored)
	}
	metadata := metav1.ObjectMeta{ResourceVersion: resourceVersion, ManagedFields: p.ManagedFields}
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": metadata})
	if err != nil {
		return Plan{}, err
	}
	p.Patch = patch
	return p, nil
}

func (e *entry) encode() (stored metav1.ManagedFieldsEntry, err error) {
	raw := bytes.TrimSpace(e.raw)
	if len(raw) == 0 {
		if raw, err = e.set.ToJSON(); err != nil {
			return stored, err
		}
	}
	stored = metav1.ManagedFieldsEntry{
		Manager: e.Manager, Operation: e.Operation, APIVersion: e.APIVersion, Subresource: e.Subresource,
		Time: e.time.DeepCopy(), FieldsType: fieldsType, FieldsV1: &metav1.FieldsV1{},
	}
	return stored, stored.FieldsV1.UnmarshalJSON(raw) // copies, so the plan shares nothing with the object
}

// unownedValues returns the leaves of released that are not in owned, and have no child in it.
func unownedValues(released, owned *fieldpath.Set) (orphans *fieldpath.Set) {
	each(released, func(b branch) {
		now := branchAt(owned, b.element)
		b.member = b.below == nil && !now.exists()
		b.below = unownedValues(b.below, now.below)
		orphans = with(orphans, b)
	})
	return orphans
}
