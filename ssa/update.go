package ssa

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// UpdateSpec applies the spec and the spec annotations of desired, and so removes what
// the spec manager owned and desired lacks. Whatever another owner keeps of that is
// named in the warnings. Labels and other annotations are left to SyncMetadata.
//
// If a value changes, the same write adds the in-progress annotation. To add it
// regardless, put it in desired. Without a dry run, only the reply shows for certain
// whether a value changed, and a second write then adds or removes the annotation.
// An old object gets ErrNeedsMigration.
func (lc *Lifecycle) UpdateSpec(ctx context.Context, c Client, live, desired Object) (Result, error) {
	u, err := lc.newSpecUpdate(c, live, desired)
	if err != nil {
		return Result{}, err
	}
	if u.isCached(live) {
		result, err := unchanged(live)
		return withIgnoredMetadata(result, desired), err
	}
	result, err := u.run(ctx, live, func() error { return u.update(ctx) })
	return withIgnoredMetadata(result, desired), err
}

// CheckSpec reports whether UpdateSpec would change a value, and so add the in-progress annotation.
// It sends only reads and dry runs, and nothing if it knows the answer for this version of the object.
// If the server would refuse desired as invalid, that is the error. An old object gets ErrNeedsMigration.
func (lc *Lifecycle) CheckSpec(ctx context.Context, c Client, live, desired Object) (SpecChange, error) {
	u, err := lc.newSpecUpdate(c, live, desired)
	if err != nil {
		return SpecUnknown, err
	}
	if u.isCached(live) {
		return SpecUnchanged, nil
	}
	change, found := lc.cache.getCheck(live, u.desired)
	if found {
		return change, nil
	}
	_, err = u.run(ctx, live, func() (err error) {
		change, err = u.check(ctx)
		return err
	})
	if err != nil {
		return SpecUnknown, err
	}
	lc.cache.addCheck(u.Object, u.desired, change)
	return change, nil
}

// FinishUpdate removes the in-progress annotation, if it is there.
func (lc *Lifecycle) FinishUpdate(ctx context.Context, c Client, live Object) (Result, error) {
	key := lc.opts.InProgressAnnotation
	if !lc.NeedsMigration(live) && !lc.inProgress(live) {
		return unchanged(live)
	}
	s := lc.newSession(c)
	return s.run(ctx, live, func() error {
		l, err := lc.prepare(ctx, s)
		if err != nil || !lc.inProgress(s.Object) {
			return err
		}
		lc.cache.removeBaseline(s.Object) // the caller has seen the annotation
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
