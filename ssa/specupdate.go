package ssa

import (
	"context"
	"fmt"
	"maps"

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
	// baseline is the digest of the values before an apply that had no dry run. Such an apply may set
	// or omit the in-progress annotation wrongly. It is nil once the annotation is known to be right.
	baseline *digest
}

func (lc *Lifecycle) newSpecUpdate(c Client, live, desired Object) (*specUpdate, error) {
	if isNil(live) {
		return nil, errNilObject
	}
	u := &specUpdate{session: lc.newSession(c), Lifecycle: lc}
	return u, withObjectName(live, u.readDesired(desired, live))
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
	if u.cache.getBaseline(live) != nil {
		return false
	}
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
	if err != nil {
		return false
	}
	cached, _ := u.cache.get(l.object)
	ok := cached.desired == now.desired && cached.owned == now.owned ||
		l.ownsExactly(u.opts.Manager, "annotations", u.annotationsFor(l)) && isApplied(specOf(u.owned(l)), live, u.spec)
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
func (u *specUpdate) remember(l *entryList) error {
	state, err := u.stateOf(l, u.Object.Object)
	if err == nil {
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
	if err != nil {
		return err
	}
	u.baseline = u.cache.getBaseline(u.Object)
	if u.baseline == nil && u.upToDate(before) {
		return nil
	}
	initial, l := u.Object, before
	if d, blocked := u.blockedBy(l); blocked {
		if l, err = u.takeOwnership(ctx, l, d); err != nil {
			return err
		}
	}
	if spec, emptied := u.withoutEmptied(l); emptied != nil {
		if err := u.validateEmptied(ctx, u.opts.Manager, u.want, emptied); err != nil {
			return err
		}
		if l, err = u.applyIfNeeded(ctx, l, spec); err != nil {
			return err
		}
	}
	if l, err = u.applyIfNeeded(ctx, l, u.spec); err != nil {
		return err
	}
	u.warnOfKeptFields(u.opts.Manager, before, l)
	if l, err = u.correctInProgress(ctx, l, initial); err != nil {
		return err
	}
	return u.remember(l)
}

// blockedBy returns the default for which the server would refuse the spec.
// It counts as unowned if a source owns it, since the offline rule leaves such defaults with the source.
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
	u.baseline = u.cache.getBaseline(u.Object)
	if u.differsFromBaseline(u.Object) && u.maySetInProgress(u.Object) {
		return SpecChanged, nil
	}
	if _, blocked := u.blockedBy(l); blocked {
		return SpecChanged, nil
	}
	reply, err := u.dryRun(ctx, l, u.spec)
	_, emptied := u.withoutEmptied(l)
	switch {
	case dryRunStopsWrite(err), isSchemaMismatch(err):
		return SpecUnknown, err
	case apierrors.IsInvalid(err) && emptied == nil: // UpdateSpec empties a container in two writes
		return SpecUnknown, err
	case reply == nil:
		return u.predict(l, u.spec), nil
	case u.valuesDiffer(u.Object, reply):
		return SpecChanged, nil
	case u.isNoOp(l, reply) && !u.NeedsMigration(u.Object):
		return SpecUnchanged, u.remember(l)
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

// predict says, without a dry run, whether an apply of spec would change a value.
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
		return SpecChanged // desired has changed since the last apply, so a default is an unlikely cause
	}
	return change
}

// valuesOf returns the digest of the spec and the spec annotations, but for the in-progress one.
func (u *specUpdate) valuesOf(obj *unstructured.Unstructured) digest {
	annotations := map[string]string{}
	for key, value := range obj.GetAnnotations() {
		if key != u.opts.InProgressAnnotation && u.opts.isSpecAnnotation(key) {
			annotations[key] = value
		}
	}
	values, _ := digestOf(withoutNulls(specFields(obj.Object)), annotations) // a server's reply is valid JSON
	return values
}

func (u *specUpdate) valuesDiffer(a, b *unstructured.Unstructured) bool {
	return u.valuesOf(a) != u.valuesOf(b)
}

func (u *specUpdate) differsFromBaseline(obj *unstructured.Unstructured) bool {
	return u.baseline != nil && *u.baseline != u.valuesOf(obj)
}

// isNoOp reports whether the reply to a dry run has the values and the ownership that the object has.
func (u *specUpdate) isNoOp(l *entryList, reply *unstructured.Unstructured) bool {
	would, err := readEntries(reply)
	return err == nil && sameSet(u.owned(l), u.owned(would)) &&
		!u.valuesDiffer(u.Object, reply) && maps.Equal(u.Object.GetAnnotations(), reply.GetAnnotations())
}

// applyIfNeeded applies spec, unless a dry run shows that this would change nothing.
// It adds the in-progress annotation if a value is expected to change.
func (u *specUpdate) applyIfNeeded(ctx context.Context, l *entryList, spec map[string]any) (*entryList, error) {
	reply, err := u.dryRun(ctx, l, spec)
	if dryRunStopsWrite(err) {
		return nil, err
	}
	setInProgress := u.differsFromBaseline(u.Object)
	switch {
	case setInProgress:
	case reply == nil:
		setInProgress = u.predict(l, spec) == SpecChanged
	case u.isNoOp(l, reply):
		return l, nil
	default:
		setInProgress = u.valuesDiffer(u.Object, reply)
	}
	annotations := u.annotationsFor(l)
	if setInProgress && u.maySetInProgress(u.Object) {
		annotations[u.opts.InProgressAnnotation] = ""
	}
	if reply != nil || u.baseline != nil || !u.maySetInProgress(u.Object) {
		return u.applySpec(ctx, l, spec, annotations)
	}
	// Cache the old values: if the reply is lost or the correction fails, the next call needs them
	// to tell whether a value has changed.
	u.baseline = new(u.valuesOf(u.Object))
	u.cache.addBaseline(u.Object, u.baseline)
	l, err = u.applySpec(ctx, l, spec, annotations)
	if isRefusal(err) {
		u.cache.removeBaseline(u.Object)
	}
	return l, err
}

// maySetInProgress reports whether there is an in-progress annotation that neither obj nor desired has.
func (u *specUpdate) maySetInProgress(obj Object) bool {
	key := u.opts.InProgressAnnotation
	return key != "" && u.annotations[key] == nil && !u.inProgress(obj)
}

// correctInProgress adds or removes the in-progress annotation if the replies show that the prediction was wrong.
func (u *specUpdate) correctInProgress(
	ctx context.Context, l *entryList, initial *unstructured.Unstructured,
) (*entryList, error) {
	changed := u.differsFromBaseline(initial) || u.differsFromBaseline(u.Object)
	key := u.opts.InProgressAnnotation
	if u.baseline != nil && u.annotations[key] == nil && changed != u.inProgress(u.Object) {
		annotations := maps.Clone(u.annotations)
		if changed {
			annotations[key] = ""
		}
		var err error
		if l, err = u.applySpec(ctx, l, u.spec, annotations); err != nil {
			return nil, err
		}
	}
	u.cache.removeBaseline(u.Object)
	return l, nil
}

// body returns an apply with the object's preconditions. It repeats the manager's finalizers and
// owner references, which would be deleted otherwise.
func (u *specUpdate) body(l *entryList, spec, annotations map[string]any) map[string]any {
	body := u.emptyApply()
	maps.Copy(body, spec)
	for _, name := range []string{"finalizers", "ownerReferences"} {
		if items := ownedItems(inMetadata(u.owned(l), name).below, metadataField(u.Object.Object, name)); items != nil {
			asMap(body["metadata"])[name] = items
		}
	}
	l.addToApply(body, u.opts.Manager, "annotations", annotations)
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
