package ssa

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// specUpdate is a session that brings one object to a desired spec.
type specUpdate struct {
	*session
	*Lifecycle
	want *intent
	// spec and annotations are the spec manager's part of want, and desired is their digest.
	spec, annotations map[string]any
	desired           digest
}

func (lc *Lifecycle) newSpecUpdate(c Client, live, desired Object) (*specUpdate, error) {
	if isNil(live) {
		return nil, errNilObject
	}
	u := &specUpdate{session: lc.newSession(c), Lifecycle: lc}
	return u, about(live, u.readDesired(desired, live))
}

func (u *specUpdate) readDesired(desired, live Object) (err error) {
	if u.want, err = readIntent(desired, live, desiredPath); err != nil {
		return err
	}
	u.spec, u.annotations = specFields(u.want.body()), map[string]any{}
	for key, value := range u.want.strings("annotations") {
		if u.opts.isSpecAnnotation(key) {
			u.annotations[key] = value
		}
	}
	u.desired, err = digestOf(u.spec, u.annotations)
	return err
}

// isCached reports whether the caller's copy shows that there is nothing to do.
func (u *specUpdate) isCached(live Object) bool {
	if u.cache.hasVersion(live, u.desired) {
		return true
	}
	l, ok := u.inLayout(live)
	return ok && u.upToDate(l)
}

// upToDate reports whether an apply is sure to change nothing, and caches that. False may
// be wrong: only the server knows that 0.5 is 500m, or what it adds to an atomic list.
func (u *specUpdate) upToDate(l *entryList) bool {
	live, err := contentOf(l.object)
	if err != nil {
		return false
	}
	now, err := u.stateOf(l, live)
	cached, _ := u.cache.get(l.object)
	if err != nil || cached.unannounced {
		return false
	}
	ok := cached.desired == now.desired && cached.owned == now.owned ||
		l.ownsExactly(u.opts.Manager, "annotations", u.annotationsFor(l)) && holds(specOf(u.owned(l)), live, u.spec)
	if ok {
		u.cache.add(l.object, now)
	}
	return ok
}

func (u *specUpdate) owned(l *entryList) *fieldpath.Set { return l.applier(u.opts.Manager).fields() }

// ownedAnnotations leaves out the in-progress annotation, unless desired states it.
func (u *specUpdate) ownedAnnotations(l *entryList) *fieldpath.Set {
	return filter(inMetadata(u.owned(l), "annotations").below, func(b branch) bool {
		return nameOf(b) != u.opts.InProgressAnnotation || u.annotations[nameOf(b)] != nil
	})
}

func (u *specUpdate) stateOf(l *entryList, live map[string]any) (state appliedSpec, err error) {
	var values any
	if owned := union(specOf(u.owned(l)), under("metadata", under("annotations", u.ownedAnnotations(l)))); owned != nil {
		values = ownedValues(owned, live)
	}
	state.desired = u.desired
	state.owned, err = digestOf(values)
	return state, err
}

// remember caches that the session's object, whose entries are l, has the desired spec.
func (u *specUpdate) remember(l *entryList, unannounced bool) error {
	state, err := u.stateOf(l, u.Object.Object)
	if err == nil {
		state.unannounced = unannounced
		u.cache.add(u.Object, state)
	}
	return err
}

// annotationsFor returns the desired spec annotations, and the in-progress one while it is the spec manager's.
func (u *specUpdate) annotationsFor(l *entryList) map[string]any {
	annotations, key := map[string]any{}, u.opts.InProgressAnnotation
	if u.inProgress(l.object) && named(inMetadata(u.owned(l), "annotations").below, key).member {
		annotations[key] = l.object.GetAnnotations()[key]
	}
	maps.Copy(annotations, u.annotations)
	return annotations
}

func (u *specUpdate) update(ctx context.Context) error {
	// Read again: only the fresh copy is sure to state its version and kind.
	if err := u.readDesired(u.want.object, u.Object); err != nil {
		return err
	}
	before, err := u.prepare(ctx, u.session)
	if err != nil || u.upToDate(before) {
		return err
	}
	initial, l := u.Object, before
	if d, blocked := u.blockedBy(l); blocked {
		if l, err = u.takeOwnership(ctx, l, d); err != nil {
			return err
		}
	}
	if spec, emptied := u.withoutEmptied(l); emptied != nil {
		if err := u.mayBeEmpty(ctx, u.opts.Manager, u.want, emptied); err != nil {
			return err
		}
		if l, err = u.applyIfNeeded(ctx, l, spec); err != nil {
			return err
		}
	}
	if l, err = u.applyIfNeeded(ctx, l, u.spec); err != nil {
		return err
	}
	if l, err = u.correctAnnouncement(ctx, l, initial); err != nil {
		return err
	}
	u.noteKept(u.opts.Manager, before, l)
	return u.remember(l, false)
}

// blockedBy returns the default for which the server would refuse the spec.
// A source may own it, since the offline rule leaves it such defaults.
func (u *specUpdate) blockedBy(l *entryList) (d rollingUpdateDefault, blocked bool) {
	d, found := blockingDefault(u.Object, u.Object.Object, l.owned(func(e *entry) bool { return !u.opts.isSource(e) }))
	return d, found && d.blocks(u.spec)
}

// takeOwnership gives a default to the spec manager, so that its next apply removes it.
func (u *specUpdate) takeOwnership(ctx context.Context, l *entryList, d rollingUpdateDefault) (*entryList, error) {
	for _, source := range u.opts.sources(l) {
		l.release(source, d.in(source.set))
	}
	target := l.ensureApplier(u.opts.Manager, l.apiVersion)
	target.update(union(target.set, d.fields))
	l.edited = true
	return u.writeEntries(ctx, u.session, l)
}

// withoutEmptied returns the spec less the containers that it empties, and their names.
func (u *specUpdate) withoutEmptied(l *entryList) (spec map[string]any, emptied []string) {
	spec = specFields(u.want.body())
	others := l.owned(func(e *entry) bool { return e != l.applier(u.opts.Manager) })
	return spec, omitEmptied(spec, u.Object.Object, u.owned(l), others)
}

func (u *specUpdate) check(ctx context.Context) (SpecChange, error) {
	if err := u.readDesired(u.want.object, u.Object); err != nil {
		return SpecUnknown, err
	}
	l, err := u.readMigrated(u.Object)
	if err != nil {
		return SpecUnknown, err
	}
	if u.isCached(u.Object) {
		return SpecUnchanged, nil
	}
	if cached, _ := u.cache.get(u.Object); cached.unannounced {
		return SpecChanged, nil
	}
	if _, blocked := u.blockedBy(l); blocked {
		return SpecChanged, nil
	}
	reply, err := u.dryRun(ctx, l, u.spec)
	_, emptied := u.withoutEmptied(l)
	switch {
	case err != nil && (!isRefusal(err) || apierrors.IsInvalid(err) && emptied == nil):
		return SpecUnknown, err
	case reply == nil:
		return u.predict(l, u.spec), nil
	case u.valuesDiffer(u.Object, reply):
		return SpecChanged, nil
	case u.isNoOp(l, reply) && !u.NeedsMigration(u.Object):
		return SpecUnchanged, u.remember(l, false)
	}
	return SpecUnchanged, nil
}

// dryRun returns the reply to a dry run of an apply of spec, or nil if there is none.
func (u *specUpdate) dryRun(ctx context.Context, l *entryList, spec map[string]any) (*unstructured.Unstructured, error) {
	if u.whyNoDryRun() != "" {
		return nil, nil
	}
	reply, err := u.apply(ctx, u.opts.Manager, u.body(l, spec, u.annotationsFor(l)), true)
	if err != nil || reply.GetResourceVersion() == "" { // a fake client does not answer a dry run
		return nil, err
	}
	return reply, nil
}

// predict stands in for a dry run.
func (u *specUpdate) predict(l *entryList, spec map[string]any) SpecChange {
	live, key := u.Object.GetAnnotations(), u.opts.InProgressAnnotation
	for _, name := range u.opts.SpecAnnotations {
		current, present := live[name]
		want, stated := u.annotations[name]
		removed := !stated && named(u.ownedAnnotations(l), name).member
		if name != key && (removed || stated && (!present || want != current)) {
			return SpecChanged
		}
	}
	// A set that is not nil makes the top level granular, even if nothing in it is owned.
	owned := union(specOf(u.owned(l)), &fieldpath.Set{})
	change := predictChange(owned, u.Object.Object, spec)
	if cached, found := u.cache.get(u.Object); found && change == SpecUnknown && cached.desired != u.desired {
		return SpecChanged // the difference came with the caller's edit, so it is hardly a default
	}
	return change
}

// valuesDiffer compares the spec and the spec annotations, but for the in-progress one.
func (u *specUpdate) valuesDiffer(a, b *unstructured.Unstructured) bool {
	differs := func(key string) bool {
		x, y := asMap(metadataField(a.Object, "annotations")), asMap(metadataField(b.Object, "annotations"))
		return key != u.opts.InProgressAnnotation && !equal(x[key], y[key])
	}
	return !equal(specFields(a.Object), specFields(b.Object)) || slices.ContainsFunc(u.opts.SpecAnnotations, differs)
}

// isNoOp reports whether the reply to a dry run has the values and the ownership that the object has.
func (u *specUpdate) isNoOp(l *entryList, reply *unstructured.Unstructured) bool {
	would, err := readEntries(reply)
	return err == nil && sameSet(u.owned(l), u.owned(would)) &&
		!u.valuesDiffer(u.Object, reply) && maps.Equal(u.Object.GetAnnotations(), reply.GetAnnotations())
}

// applyIfNeeded applies spec, unless a dry run shows that this would change nothing.
// It announces the update if a value is expected to change.
func (u *specUpdate) applyIfNeeded(ctx context.Context, l *entryList, spec map[string]any) (*entryList, error) {
	reply, err := u.dryRun(ctx, l, spec)
	if apierrors.IsConflict(err) || err != nil && !isRefusal(err) {
		return nil, err
	}
	cached, _ := u.cache.get(u.Object)
	announce := cached.unannounced
	switch {
	case announce:
	case reply == nil:
		announce = u.predict(l, spec) == SpecChanged
	case u.isNoOp(l, reply):
		return l, nil
	default:
		announce = u.valuesDiffer(u.Object, reply)
	}
	annotations := u.annotationsFor(l)
	if announce && u.mayAnnounce(u.Object) {
		annotations[u.opts.InProgressAnnotation] = ""
	}
	return u.applySpec(ctx, l, spec, annotations)
}

// mayAnnounce reports whether it is up to this update to put the in-progress annotation on obj.
func (u *specUpdate) mayAnnounce(obj Object) bool {
	key := u.opts.InProgressAnnotation
	return key != "" && u.annotations[key] == nil && !u.inProgress(obj)
}

// correctAnnouncement adds or removes the in-progress annotation if the replies show that the prediction was wrong.
func (u *specUpdate) correctAnnouncement(
	ctx context.Context, l *entryList, initial *unstructured.Unstructured,
) (*entryList, error) {
	cached, _ := u.cache.get(initial)
	changed := cached.unannounced || u.valuesDiffer(initial, u.Object)
	if !u.mayAnnounce(initial) || changed == u.inProgress(u.Object) {
		return l, nil
	}
	// If this write fails, the next attempt cannot see from the object that a value has changed.
	if err := u.remember(l, changed); err != nil {
		return nil, err
	}
	annotations := maps.Clone(u.annotations)
	if changed {
		annotations[u.opts.InProgressAnnotation] = ""
	}
	return u.applySpec(ctx, l, u.spec, annotations)
}

// body returns an apply that is locked on the object, and keeps the manager's finalizers and owner references.
func (u *specUpdate) body(l *entryList, spec, annotations map[string]any) map[string]any {
	body := u.locked()
	maps.Copy(body, spec)
	for _, name := range []string{"finalizers", "ownerReferences"} {
		if items := ownedItems(inMetadata(u.owned(l), name).below, metadataField(u.Object.Object, name)); items != nil {
			asMap(body["metadata"])[name] = items
		}
	}
	l.state(body, u.opts.Manager, "annotations", annotations)
	return body
}

func (u *specUpdate) applySpec(ctx context.Context, l *entryList, spec, annotations map[string]any) (*entryList, error) {
	manager := u.opts.Manager
	after, err := u.applyAndCheck(ctx, manager, u.body(l, spec, annotations), l)
	if err != nil {
		return nil, err
	}
	for name, value := range spec {
		if len(asMap(value)) > 0 && after.applier(manager) == nil {
			path := childPath("", fieldpath.FieldNameElement(name))
			return nil, fmt.Errorf("%w: %s does not own %s", ErrUnexpectedReply, manager, path)
		}
	}
	return after, nil
}
