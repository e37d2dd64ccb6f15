package capi

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Cluster API still serves it
	clusterv1beta2 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/bootstrap"
)

var errNil = errors.New("the MachineDeployment is nil")

// SetV1Beta2 puts the layout's machine labels in md's template and its annotations
// in md's own metadata, and removes those that an earlier call set and the layout
// lacks. A key that the layout has becomes the pool's, whoever set it before; no
// other key is touched. The zero Layout removes all that is the pool's.
//
// It fails, and leaves md as it was, when [KeysAnnotation] is damaged or when md's
// selector would not accept a change to a label.
func SetV1Beta2(md *clusterv1beta2.MachineDeployment, layout bootstrap.Layout) error {
	if md == nil {
		return errNil
	}
	return set(&md.ObjectMeta, &md.Spec.Template.Labels, &md.Spec.Selector, layout)
}

// SetV1Beta1 is [SetV1Beta2] for the older API version.
func SetV1Beta1(md *clusterv1beta1.MachineDeployment, layout bootstrap.Layout) error {
	if md == nil {
		return errNil
	}
	return set(&md.ObjectMeta, &md.Spec.Template.Labels, &md.Spec.Selector, layout)
}

func set(meta *metav1.ObjectMeta, machineLabels *map[string]string, selector *metav1.LabelSelector, layout bootstrap.Layout) error {
	fail := func(err error) error {
		return fmt.Errorf("MachineDeployment %s/%s: %w", meta.Namespace, meta.Name, err)
	}
	before, err := readRecord(meta.Annotations)
	if err != nil {
		return fail(err)
	}
	after := record{Labels: slices.Sorted(maps.Keys(layout.MachineLabels)), Annotations: slices.Sorted(maps.Keys(layout.Annotations))}
	if err := after.validate(); err != nil {
		return fail(fmt.Errorf("the layout cannot be recorded: %w", err))
	}
	newLabels := replaceKeys(*machineLabels, before.Labels, layout.MachineLabels)
	if err := checkSelector(selector, *machineLabels, newLabels); err != nil {
		return fail(err)
	}
	*machineLabels = newLabels
	meta.Annotations = replaceKeys(meta.Annotations, append(before.Annotations, KeysAnnotation), after.addTo(layout.Annotations))
	return nil
}

// replaceKeys never edits current: in Go code, a selector and a template often
// share one map.
func replaceKeys(current map[string]string, remove []string, add map[string]string) map[string]string {
	next := make(map[string]string, len(current)+len(add))
	maps.Copy(next, current)
	for _, key := range remove {
		delete(next, key)
	}
	maps.Copy(next, add)
	switch {
	case maps.Equal(next, current):
		return current
	case len(next) == 0:
		return nil
	}
	return next
}

// checkSelector checks only the labels that change. Another label that the selector needs
// may be missing until Cluster API's defaulting webhook adds it.
func checkSelector(selector *metav1.LabelSelector, before, after labels.Set) error {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return fmt.Errorf("spec.selector: %w", err)
	}
	requirements, _ := parsed.Requirements()
	var errs field.ErrorList
	for _, requirement := range requirements {
		key := requirement.Key()
		changed := before.Has(key) != after.Has(key) || before[key] != after[key]
		if changed && !requirement.Matches(after) {
			errs = append(errs, field.Forbidden(field.NewPath("spec", "template", "metadata", "labels").Key(key),
				fmt.Sprintf("spec.selector requires %q, so this change would separate the MachineDeployment from its Machines; "+
					"keep the label as it is, or create a new MachineDeployment", requirement.String())))
		}
	}
	return errs.ToAggregate()
}
