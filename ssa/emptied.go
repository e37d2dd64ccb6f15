package ssa

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// An apply that empties a map or list sets it to null, which a custom resource's schema refuses.
// So UpdateSpec applies twice: first without the container, and then with it empty.

// omitEmptied deletes from want, a private copy, each empty container whose live content
// the applier owns alone. It returns their names.
func omitEmptied(want, live any, owned, others *fieldpath.Set) (omitted []string) {
	names := keyNames(owned)
	current := newContainer(live, names)
	stated, _ := matchItems(want, current, names)
	each(owned, func(b branch) {
		id := elementID(b.element, names)
		liveChild, wantChild := current.get(b.element, id), stated.get(b.element, id)
		if b.below == nil || wantChild == nil {
			return
		}
		foreign := branchAt(others, b.element).below
		omitted = append(omitted, omitEmptied(wantChild, liveChild, b.below, foreign)...)
		items, isList := wantChild.([]any)
		empty := isEmptyMap(wantChild) || isList && len(items) == 0
		if b.element.FieldName == nil || foreign != nil || !empty {
			return
		}
		for key := range asMap(liveChild) {
			if !named(b.below, key).exists() {
				return // an unowned field keeps the map from becoming null, and omitting the map would delete it
			}
		}
		delete(stated.fields, nameOf(b))
		omitted = append(omitted, nameOf(b))
	})
	return omitted
}

// validateEmptied asks by a dry run whether the named containers may be empty, so that the second
// apply does not fail after the first was written.
func (s *session) validateEmptied(ctx context.Context, manager string, want *intent, names []string) error {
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
