package ssa

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// withIgnoredMetadata adds a warning if desired has finalizers or owner references that the object lacks.
func withIgnoredMetadata(result Result, desired Object) Result {
	if result.Object == nil {
		return result
	}
	ignored := fieldpath.NewSet()
	for _, finalizer := range desired.GetFinalizers() {
		if !slices.Contains(result.Object.GetFinalizers(), finalizer) {
			ignored.Insert(fieldpath.MakePathOrDie("metadata", "finalizers", value.NewValueInterface(finalizer)))
		}
	}
	for _, want := range desired.GetOwnerReferences() {
		same := func(live metav1.OwnerReference) bool { return reflect.DeepEqual(live, want) }
		if !slices.ContainsFunc(result.Object.GetOwnerReferences(), same) {
			ignored.Insert(fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(want.UID))))
		}
	}
	if !ignored.Empty() {
		const message = "desired has finalizers or owner references that the object lacks; they are written only when it is created"
		result.Warnings = append(result.Warnings, Warning{ReasonIgnoredMetadata, message, FieldSet{ignored}})
	}
	return result
}

// otherOwner describes the owner of an existing object, or returns "" if that seems to be the caller.
func (o *Options) otherOwner(live, desired Object) string {
	controller, wanted := metav1.GetControllerOf(live), metav1.GetControllerOf(desired)
	var managers []string
	written := false
	for _, e := range live.GetManagedFields() {
		managers = append(managers, printable(e.Manager))
		ours := e.Manager == o.Manager || e.Manager == o.MetadataManager || slices.Contains(o.From, e.Manager)
		written = written || ours && e.Subresource == ""
	}
	switch {
	case controller != nil && wanted != nil && controller.UID == wanted.UID:
		return ""
	case controller != nil && (wanted != nil || !written):
		return fmt.Sprintf("its controller is %s %s (uid %s)",
			printable(controller.Kind), printable(controller.Name), printable(string(controller.UID)))
	case !written && len(managers) > 0:
		return "it was written only by " + strings.Join(managers, ", ")
	}
	return ""
}

// warnOfKeptFields warns of the fields that an apply left out, but that stay because another entry owns them.
func (s *session) warnOfKeptFields(manager string, before, after *entryList) {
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

// leftBehind returns the part of other that is at or below the paths that are in was and not in is.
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
