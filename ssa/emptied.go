package ssa

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Emptying a container by an apply turns it null, which a custom resource
// refuses. So UpdateSpec leaves it out first, and then states it again, empty.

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
