package ssa

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// UpdateSpec applies the spec and the spec annotations of desired, and so removes what
// the spec manager owned and desired lacks. Whatever another owner keeps of that is
// named in the warnings. Labels and other annotations are left to SyncMetadata.
//
// If a value changes, the same write adds the in-progress annotation. To add it
// regardless, put it in desired. An old object gets ErrNeedsMigration.
func (lc *Lifecycle) UpdateSpec(ctx context.Context, c Client, live, desired Object) (Result, error) {
	if isNil(live) {
		return Result{}, errNilObject
	}
	want, err := readIntent(desired, live, desiredPath)
	if err != nil {
		return Result{}, about(live, err)
	}
	if l, ok := lc.inLayout(live); ok && lc.upToDate(l, want) {
		return unchanged(live)
	}
	s := lc.session(c)
	return s.run(ctx, live, func() error {
		// Read again: only the fresh copy is sure to state its version and kind.
		if want, err = readIntent(desired, s.Object, desiredPath); err != nil {
			return err
		}
		before, err := lc.prepare(ctx, s)
		if err != nil || lc.upToDate(before, want) {
			return err
		}
		// Emptying a container by an apply turns it null, which a custom resource
		// refuses. So it is left out first, and then stated again, empty.
		spec, l := specFields(want.body()), before
		others := l.owned(func(e *entry) bool { return e != l.applier(lc.opts.Manager) })
		if emptied := omitEmptied(spec, s.Object.Object, l.applier(lc.opts.Manager).fields(), others); emptied != nil {
			if err := s.mayBeEmpty(ctx, lc.opts.Manager, want, emptied); err != nil {
				return err
			}
			if l, err = lc.applySpec(ctx, s, l, want, spec); err != nil {
				return err
			}
		}
		after, err := lc.applySpec(ctx, s, l, want, specFields(want.body()))
		if err == nil {
			s.noteKept(lc.opts.Manager, before, after)
		}
		return err
	})
}

// FinishUpdate removes the in-progress annotation, if it is there.
func (lc *Lifecycle) FinishUpdate(ctx context.Context, c Client, live Object) (Result, error) {
	key := lc.opts.InProgressAnnotation
	if !lc.NeedsMigration(live) && !lc.inProgress(live) {
		return unchanged(live)
	}
	s := lc.session(c)
	return s.run(ctx, live, func() error {
		l, err := lc.prepare(ctx, s)
		if err != nil || !lc.inProgress(s.Object) {
			return err
		}
		gone := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "annotations", key))
		if len(s.Object.GetAnnotations()) == 1 {
			gone.Insert(fieldpath.MakePathOrDie("metadata", "annotations"))
		}
		for _, e := range l.entries {
			e.update(minus(e.set, gone))
		}
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
			"resourceVersion": s.Object.GetResourceVersion(), "annotations": map[string]any{key: nil},
		}})
		if err != nil {
			return err
		}
		return s.mergePatch(ctx, patch, slices.DeleteFunc(l.entries, func(e *entry) bool { return e.set == nil }))
	})
}

func (lc *Lifecycle) inProgress(obj Object) bool {
	_, ok := obj.GetAnnotations()[lc.opts.InProgressAnnotation]
	return ok
}

func specFields(content map[string]any) map[string]any {
	spec := maps.Clone(content)
	maps.DeleteFunc(spec, func(name string, _ any) bool { return !isSpec(name) })
	return spec
}

// specAnnotations returns those of want, and the in-progress one while it is the spec manager's.
func (lc *Lifecycle) specAnnotations(l *entryList, want *intent) map[string]any {
	annotations := map[string]any{}
	if key := lc.opts.InProgressAnnotation; lc.inProgress(l.object) && named(inMetadata(l.applier(lc.opts.Manager).fields(), "annotations").below, key).member {
		annotations[key] = l.object.GetAnnotations()[key]
	}
	for key, value := range want.strings("annotations") {
		if lc.opts.isSpecAnnotation(key) {
			annotations[key] = value
		}
	}
	return annotations
}

// upToDate reports whether an apply is sure to change nothing. False may be wrong:
// only the server knows that 0.5 is 500m, or what it adds to an atomic list.
func (lc *Lifecycle) upToDate(l *entryList, want *intent) bool {
	live, err := contentOf(l.object)
	return err == nil &&
		l.ownsExactly(lc.opts.Manager, "annotations", lc.specAnnotations(l, want)) &&
		holds(specOf(l.applier(lc.opts.Manager).fields()), live, specFields(want.body()))
}

// holds reports whether owned is just the fields of want, and live has them with the same values and order.
func holds(owned *fieldpath.Set, live, want any) bool {
	names := keyNames(owned)
	current := open(live, names)
	stated, faults := pair(want, current, names)
	ok, count := len(faults) == 0, 0
	liveIndex := make([]int, len(stated.items))
	each(owned, func(b branch) {
		id := elementID(b.element, names)
		liveChild, wantChild := current.get(b.element, id), stated.get(b.element, id)
		switch {
		case !ok:
		case wantChild == nil:
			ok = false
		case b.below != nil:
			ok = holds(b.below, liveChild, wantChild)
		default: // built-in kinds do not store an empty map
			ok = equal(liveChild, wantChild) || liveChild == nil && isEmptyMap(wantChild)
		}
		if i, isItem := stated.index[id]; isItem {
			liveIndex[i] = current.index[id]
		}
		count++
	})
	return ok && count == len(stated.fields)+len(stated.items) && slices.IsSorted(liveIndex)
}

// omitEmptied deletes from want, a private copy, each empty container whose live content
// the applier owns alone. It returns their names.
func omitEmptied(want, live any, owned, others *fieldpath.Set) (omitted []string) {
	names := keyNames(owned)
	current := open(live, names)
	stated, _ := pair(want, current, names)
	each(owned, func(b branch) {
		id := elementID(b.element, names)
		liveChild, wantChild := current.get(b.element, id), stated.get(b.element, id)
		if b.below == nil || wantChild == nil {
			return
		}
		foreign := branchAt(others, b.element).below
		omitted = append(omitted, omitEmptied(wantChild, liveChild, b.below, foreign)...)
		if items, isList := wantChild.([]any); b.element.FieldName == nil || foreign != nil || !isEmptyMap(wantChild) && (!isList || len(items) > 0) {
			return
		}
		for key := range asMap(liveChild) {
			if !named(b.below, key).exists() {
				return // an unowned field keeps the map from turning null, and would go with it
			}
		}
		delete(stated.fields, nameOf(b))
		omitted = append(omitted, nameOf(b))
	})
	return omitted
}

// mayBeEmpty returns the server's objection to an empty container, before the first of the two writes.
func (s *session) mayBeEmpty(ctx context.Context, manager string, want *intent, names []string) error {
	if s.whyNoDryRun() != "" {
		return nil
	}
	_, err := s.dryRunAsNew(ctx, manager, want)
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Details == nil {
		return nil // any other fault shows in the write itself
	}
	for _, cause := range status.Status().Details.Causes {
		if slices.Contains(names, cause.Field[strings.LastIndex(cause.Field, ".")+1:]) {
			return err
		}
	}
	return nil
}

// applySpec applies spec, unless a dry run shows that this would change nothing.
func (lc *Lifecycle) applySpec(ctx context.Context, s *session, before *entryList, want *intent, spec map[string]any) (*entryList, error) {
	manager := lc.opts.Manager
	owned := before.applier(manager).fields()
	body := s.locked()
	maps.Copy(body, spec)
	for _, name := range []string{"finalizers", "ownerReferences"} {
		if items := ownedItems(inMetadata(owned, name).below, metadataField(s.Object.Object, name)); items != nil {
			asMap(body["metadata"])[name] = items
		}
	}
	annotations := lc.specAnnotations(before, want)
	before.state(body, manager, "annotations", annotations)

	changesValue := true
	if s.whyNoDryRun() == "" {
		reply, err := s.apply(ctx, manager, body, true)
		if apierrors.IsConflict(err) || err != nil && !isRefusal(err) {
			return nil, err
		}
		if err == nil {
			changesValue = !equal(specFields(reply.Object), specFields(s.Object.Object)) || !maps.Equal(reply.GetAnnotations(), s.Object.GetAnnotations())
			if would, err := readEntries(reply); err == nil && !changesValue && sameSet(owned, would.applier(manager).fields()) {
				return before, nil
			}
		}
	}
	if key := lc.opts.InProgressAnnotation; key != "" && changesValue && !lc.inProgress(s.Object) && annotations[key] == nil {
		annotations[key] = ""
		before.state(body, manager, "annotations", annotations)
	}
	after, err := s.applyAndCheck(ctx, manager, body, before)
	if err != nil {
		return nil, err
	}
	for name, value := range spec {
		if len(asMap(value)) > 0 && after.applier(manager) == nil {
			return nil, fmt.Errorf("%w: %s does not own %s", ErrUnexpectedReply, manager, childPath("", fieldpath.FieldNameElement(name)))
		}
	}
	return after, nil
}

func sameSet(a, b *fieldpath.Set) bool { return minus(a, b) == nil && minus(b, a) == nil }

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

// noteKept names the owners of what outlived an apply that left it out.
func (s *session) noteKept(manager string, before, after *entryList) {
	was, is := before.applier(manager).fields(), after.applier(manager).fields()
	for _, e := range after.entries {
		spec := leftBehind(specOf(was), is, e.set)
		metadata := common(minus(metadataOf(was, "labels", "annotations"), is), e.set)
		if kept := union(spec, metadata); kept != nil {
			message := fmt.Sprintf("%s left these out, but they stay because %s owns them", manager, e.Owner)
			s.Warnings = append(s.Warnings, Warning{ReasonFieldKept, message, FieldSet{kept}})
		}
	}
}

// leftBehind returns what other has at or below the places that are in was and not in is.
func leftBehind(was, is, other *fieldpath.Set) (kept *fieldpath.Set) {
	each(was, func(b branch) {
		now, theirs := branchAt(is, b.element), branchAt(other, b.element)
		if now.exists() {
			theirs = branch{element: b.element, below: leftBehind(b.below, now.below, theirs.below)}
		}
		kept = with(kept, theirs)
	})
	return kept
}
