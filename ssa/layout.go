package ssa

import (
	"cmp"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// syncedOf returns the labels and annotations in s that are the metadata manager's to own.
func (o *Options) syncedOf(s *fieldpath.Set) *fieldpath.Set {
	annotations := filter(inMetadata(s, "annotations").below, func(b branch) bool { return !o.isSpecAnnotation(nameOf(b)) })
	return under("metadata", union(under("annotations", annotations), under("labels", inMetadata(s, "labels").below)))
}

// unsyncedOf returns the metadata in s that is the spec manager's to own.
func (o *Options) unsyncedOf(s *fieldpath.Set) *fieldpath.Set {
	annotations := filter(inMetadata(s, "annotations").below, func(b branch) bool { return o.isSpecAnnotation(nameOf(b)) })
	return union(under("metadata", under("annotations", annotations)), metadataOf(s, "finalizers", "ownerReferences"))
}

// splitMetadata passes to the metadata manager the synced keys that the spec manager applied.
func (o *Options) splitMetadata(l *entryList) {
	spec := l.applier(o.Manager)
	if synced := o.syncedOf(spec.fields()); synced != nil && o.MetadataManager != "" {
		l.move(spec, l.ensureApplier(o.MetadataManager, spec.APIVersion), union(synced, metadataOf(spec.set, "labels")))
	}
}

// divideAfterCreate divides between the two managers what one of them applied at creation.
func (o *Options) divideAfterCreate(l *entryList) {
	o.splitMetadata(l)
	metadata := l.applier(o.MetadataManager)
	if unsynced := o.unsyncedOf(metadata.fields()); unsynced != nil {
		l.move(metadata, l.ensureApplier(o.Manager, metadata.APIVersion), unsynced)
		if metadata.set == nil {
			l.addPlaceholder(o.MetadataManager)
		}
	}
}

// createdByApply reports whether the spec manager wrote the spec before any source did.
// An update owns only what it changes. So a source wrote first if it shares a field with
// the spec manager, or owns the "." marker of a top-level field, which its creator gets.
func (o *Options) createdByApply(l *entryList) bool {
	applied := l.applier(o.Manager).fields()
	spec := specOf(applied)
	if spec == nil {
		return false
	}
	earlier := func(source *entry) bool {
		marked := filter(spec, func(b branch) bool { return branchAt(source.set, b.element).member })
		return marked != nil || common(union(spec, o.syncedOf(applied)), source.set) != nil
	}
	return !slices.ContainsFunc(o.sources(l), earlier)
}

// isOld reports whether an object predates the two managers. A source's entry proves
// nothing by itself, because a provider may go on writing under that name.
func (o *Options) isOld(l *entryList) bool {
	spec := l.applier(o.Manager)
	if o.Strategy == StrategyOrphan {
		return o.hasTriggerLabel(spec) && !o.createdByApply(l)
	}
	return !o.metadataManagerTookOver(l) && len(o.sources(l)) > 0 && !o.createdByApply(l)
}

// metadataManagerTookOver reports whether the metadata manager has an entry, and the spec manager owns no
// synced label or annotation. That is true only of a new or migrated object.
func (o *Options) metadataManagerTookOver(l *entryList) bool {
	return l.applier(o.MetadataManager).fields() != nil && o.syncedOf(l.applier(o.Manager).fields()) == nil
}

// sourceWroteLast reports whether a source owns spec fields with the values of last, before the
// metadata manager has taken over. The source is then the caller's old manager, not a provider.
func (o *Options) sourceWroteLast(live, last Object) bool {
	if o.Strategy != StrategySelective || o.inLayoutByRawFields(live) {
		return false
	}
	l, err := readEntries(live)
	if err != nil || o.metadataManagerTookOver(l) || len(o.sources(l)) == 0 {
		return false
	}
	written, err := readLast(last, live)
	if err != nil {
		return false
	}
	written.apiVersion = cmp.Or(written.apiVersion, o.sources(l)[0].APIVersion) // typed objects may have no TypeMeta
	if o.selective(l, written, nil) != nil {
		return false
	}
	return slices.ContainsFunc(l.record.Moves, func(m Move) bool { return specOf(m.Fields.set) != nil })
}

func (o *Options) hasRemovedVersion(l *entryList) bool {
	return slices.ContainsFunc(l.entries, func(e *entry) bool {
		return e.set != nil && slices.Contains(o.RemovedVersions, e.APIVersion)
	})
}
