package ssa

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// PlanCutMetadata plans for a manager to give up the labels and annotations that it
// applied, as Cluster API does after creating an object. They keep their values.
func PlanCutMetadata(live Object, manager string) (Plan, error) {
	if errs := validateManager(manager, field.NewPath("manager")); len(errs) > 0 {
		return Plan{}, errs.ToAggregate()
	}
	l, err := readEntries(live)
	if err != nil {
		return Plan{}, err
	}
	e := l.applier(manager)
	l.release(e, metadataOf(e.fields(), "labels", "annotations"))
	return l.plan(manager)
}

// PlanDrop plans to delete a manager's entries, such as before-first-apply or
// ancient-changes, but for those of a subresource. Its fields keep their values.
// next is the manager that applies next; it gets a placeholder if no entry is left.
func PlanDrop(live Object, manager, next string) (Plan, error) {
	errs := append(validateManager(manager, field.NewPath("manager")), validateManager(next, field.NewPath("next"))...)
	if next != "" && next == manager {
		errs = append(errs, field.Invalid(field.NewPath("next"), next, "must differ from the manager to drop"))
	}
	if len(errs) > 0 {
		return Plan{}, errs.ToAggregate()
	}
	l, err := readEntries(live)
	if err != nil {
		return Plan{}, err
	}
	for _, e := range l.entries {
		if e.Manager == manager && e.Subresource == "" {
			l.release(e, e.set)
		}
	}
	return l.plan(next)
}

// PlanRelabel plans to repair the entries at API versions that the server no longer
// has. While one is there, applies fail and any other write erases every entry.
// Each moves to the version of live, and gives up the paths that live does not have.
func PlanRelabel(live Object, removedVersions ...string) (Plan, error) {
	if errs := validateVersions(removedVersions, field.NewPath("removedVersions")); len(errs) > 0 {
		return Plan{}, errs.ToAggregate()
	}
	l, err := readEntries(live)
	if err != nil {
		return Plan{}, err
	}
	if err := relabel(l, removedVersions); err != nil {
		return Plan{}, err
	}
	if l.owned(nil) == nil && l.edited {
		l.addPlaceholder(nodekitManager)
	}
	return l.plan()
}

func relabel(l *entryList, removedVersions []string) error {
	var live map[string]any
	for _, e := range slices.Clone(l.entries) {
		if e.set == nil || !slices.Contains(removedVersions, e.APIVersion) {
			continue
		}
		if l.apiVersion == "" || slices.Contains(removedVersions, l.apiVersion) {
			return errors.New("to relabel entries, the object must state an apiVersion that is not a removed one")
		}
		if live == nil {
			var err error
			if live, err = contentOf(l.object); err != nil {
				return err
			}
		}
		l.warn(ReasonRemovedVersion, nil, "%s is relabelled from the removed version %s to %s", e.Owner, e.APIVersion, l.apiVersion)
		l.release(e, minus(e.set, presentIn(e.set, live)))
		relabelled := e.Owner
		relabelled.APIVersion = l.apiVersion
		if existing := l.find(relabelled); existing != nil && existing != e {
			l.move(e, existing, e.set)
		} else {
			e.Owner, l.edited = relabelled, true
		}
	}
	return nil
}
