package ssa

import (
	"context"
	"fmt"
	"maps"
)

// SyncMetadata makes the metadata manager own the labels and annotations of desired,
// but for the spec annotations, and removes those that it synced before and desired
// lacks. It never touches the spec, and so refuses if the metadata manager owns any of it.
// An old object gets ErrNeedsMigration.
func (lc *Lifecycle) SyncMetadata(ctx context.Context, c Client, live, desired Object) (Result, error) {
	if isNil(live) {
		return Result{}, errNilObject
	}
	want, err := checkIntent(desired, live, desiredPath)
	if err != nil {
		return Result{}, withObjectName(live, err)
	}
	o := &lc.opts
	synced := map[string]map[string]any{"labels": want.strings("labels"), "annotations": want.strings("annotations")}
	maps.DeleteFunc(synced["annotations"], func(key string, _ any) bool { return o.isSpecAnnotation(key) })
	inSync := func(l *entryList) bool {
		return l.ownsExactly(o.MetadataManager, "labels", synced["labels"]) &&
			l.ownsExactly(o.MetadataManager, "annotations", synced["annotations"])
	}
	if l, ok := lc.inLayout(live); ok && inSync(l) {
		result, err := unchanged(live)
		return withIgnoredMetadata(result, desired), err
	}

	s := lc.newSession(c)
	result, err := s.run(ctx, live, func() error {
		before, err := lc.prepare(ctx, s)
		if err != nil || inSync(before) {
			return err
		}
		// The metadata manager owns more than metadata if its name was once used to apply the whole object.
		owned := before.applier(o.MetadataManager).fields()
		if rest := filter(owned, func(b branch) bool { return nameOf(b) != "metadata" }); rest != nil {
			return fmt.Errorf("applying only metadata as %s would delete %s; first move them to %s, "+
				"by a Migrator with no MetadataManager", o.MetadataManager, FieldSet{rest}, o.Manager)
		}
		body := s.emptyApply()
		before.addToApply(body, o.MetadataManager, "labels", synced["labels"])
		before.addToApply(body, o.MetadataManager, "annotations", synced["annotations"])
		if len(synced["labels"])+len(synced["annotations"]) == 0 {
			asMap(body["metadata"])["labels"] = map[string]any{} // keeps the entry, which shows that the object is migrated
		}
		after, err := s.applyAndCheck(ctx, o.MetadataManager, body, before)
		if err != nil {
			return err
		}
		if !inSync(after) {
			return fmt.Errorf("%w: the labels or annotations of %s differ; an admission webhook may be changing them",
				ErrUnexpectedReply, o.MetadataManager)
		}
		s.warnOfKeptFields(o.MetadataManager, before, after)
		return nil
	})
	return withIgnoredMetadata(result, desired), err
}

func stringsOf(obj Object, name string) map[string]string {
	if name == "labels" {
		return obj.GetLabels()
	}
	return obj.GetAnnotations()
}

// ownsExactly reports whether a manager's labels or annotations are want, with the live values.
func (l *entryList) ownsExactly(manager, name string, want map[string]any) bool {
	owned, live := inMetadata(l.applier(manager).fields(), name).below, stringsOf(l.object, name)
	for key, value := range want {
		if current, ok := live[key]; !ok || current != value || !named(owned, key).member {
			return false
		}
	}
	return FieldSet{owned}.Len() == len(want)
}

// addToApply puts labels or annotations into an apply body. When an applier drops its last key,
// the server deletes the unowned keys too, unless the body has an empty map. That map is sent only
// if there are unowned keys, since on an object without the map it counts as a change every time.
func (l *entryList) addToApply(body map[string]any, manager, name string, want map[string]any) {
	if len(want) > 0 {
		asMap(body["metadata"])[name] = want
		return
	}
	if !inMetadata(l.applier(manager).fields(), name).exists() {
		return
	}
	owned := inMetadata(l.owned(nil), name).below
	for key := range stringsOf(l.object, name) {
		if !named(owned, key).member {
			asMap(body["metadata"])[name] = map[string]any{}
		}
	}
}
