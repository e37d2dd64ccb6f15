package bootstraptest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/taints"
)

// check runs every check on pool. Merge is also checked on a base that already has earlierTaints.
func (s Subject) check(pool bootstrap.Pool, earlierTaints []corev1.Taint) error {
	r := register(pool)
	if err := s.checkRender(r); err != nil {
		return fmt.Errorf("in Render: %w", err)
	}
	if err := s.checkBases(r, earlierTaints); err != nil {
		return fmt.Errorf("in Merge: %w", err)
	}
	return s.checkRepeatable(r, register(reversed(pool)))
}

// register resolves a pool that this package generated, and panics if it is invalid.
func register(pool bootstrap.Pool) bootstrap.Registration {
	layout, errs := bootstrap.Policy{}.Resolve(pool, nil)
	if len(errs) > 0 {
		panic(fmt.Sprintf("bootstraptest made an invalid pool: %v", errs))
	}
	return layout.Registration
}

func (s Subject) checkRender(r bootstrap.Registration) error {
	fragment, err := s.Backend.Render(r)
	switch {
	case err != nil:
		return fmt.Errorf("it fails on a valid pool: %w", err)
	case !r.IsEmpty():
		return s.readsAs(fragment, r.Labels(), r.Taints())
	case fragment != nil:
		return fmt.Errorf("an empty registration must give nil, and gives %q", fragment)
	}
	return nil
}

func (s Subject) checkBases(r bootstrap.Registration, earlierTaints []corev1.Taint) error {
	if _, err := s.checkMerge(s.Base, r); err != nil {
		return err
	}
	// The earlier pool has just one label, since two full sets could exceed a backend's limit.
	earlier := bootstrap.Pool{Labels: map[string]string{"bootstraptest": "earlier"}, Taints: earlierTaints}
	// The same keys with other values: a label must be overwritten, and a taint refused.
	others := []bootstrap.Pool{earlier, {PlatformLabels: r.Labels()}}
	for key, value := range others[1].PlatformLabels {
		others[1].PlatformLabels[key] = otherThan(value)
	}
	if ours := r.Taints(); len(ours) > 0 {
		ours[0].Value = otherThan(ours[0].Value)
		others = append(others, bootstrap.Pool{Taints: ours[:1]})
	}
	for _, other := range others {
		base, err := s.checkMerge(s.Base, register(other))
		if err == nil && base != nil {
			_, err = s.checkMerge(base, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func otherThan(value string) string {
	if value == "x" {
		return "z"
	}
	return "x"
}

// checkMerge returns the merged config, or nil if the backend rightly refused the base.
func (s Subject) checkMerge(base []byte, r bootstrap.Registration) ([]byte, error) {
	labels, list, conflict, err := s.wantAfterMerge(base, r)
	if err != nil {
		return nil, err
	}
	// The padding detects a backend that appends to its argument.
	padded := append(bytes.Clone(base), make([]byte, 1<<10)...)
	argument := bytes.Clone(padded)
	merged, err := s.Backend.Merge(argument[:len(base)], r)
	switch {
	case !bytes.Equal(argument, padded):
		return nil, errors.New("it edits the base that it is given")
	case conflict != nil && err == nil:
		return nil, fmt.Errorf("it accepts a base whose taint %s differs from the pool's in its value alone", taints.Format(*conflict))
	case conflict != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("it fails on a valid pool: %w", err)
	case r.IsEmpty() && !bytes.Equal(merged, base):
		return nil, fmt.Errorf("an empty registration must leave the base byte for byte, and gives:\n%s", merged)
	}
	if err := s.readsAs(merged, labels, list); err != nil {
		return nil, err
	}
	if err := s.checkRest(base, merged); err != nil {
		return nil, err
	}
	onlyTaints, onlyLabels := register(bootstrap.Pool{Taints: r.Taints()}), register(bootstrap.Pool{PlatformLabels: r.Labels()})
	for _, part := range []bootstrap.Registration{r, onlyTaints, onlyLabels} {
		again, err := s.Backend.Merge(bytes.Clone(merged), part)
		if err != nil {
			return nil, fmt.Errorf("it fails on its own result: %w", err)
		}
		if !bytes.Equal(again, merged) {
			return nil, fmt.Errorf("merging twice differs from merging once; once:\n%s\ntwice:\n%s", merged, again)
		}
	}
	return merged, nil
}

// wantAfterMerge returns the labels and taints that a merge should give, or the base's taint that conflicts with r.
func (s Subject) wantAfterMerge(base []byte, r bootstrap.Registration) (map[string]string, []corev1.Taint, *corev1.Taint, error) {
	baseLabels, baseTaints, err := s.Read(bytes.Clone(base))
	if err != nil {
		return nil, nil, nil, fmt.Errorf("reading the base: %w", err)
	}
	labels, list := map[string]string{}, r.Taints()
	maps.Copy(labels, baseLabels)
	maps.Copy(labels, r.Labels())
	for _, theirs := range baseTaints {
		i := slices.IndexFunc(list, func(ours corev1.Taint) bool { return ours.MatchTaint(&theirs) })
		if i < 0 {
			list = append(list, theirs)
		} else if list[i].Value != theirs.Value {
			return nil, nil, &theirs, nil
		}
	}
	return labels, list, nil, nil
}

func (s Subject) readsAs(config []byte, wantLabels map[string]string, wantTaints []corev1.Taint) error {
	labels, list, err := s.Read(bytes.Clone(config))
	if err != nil {
		return fmt.Errorf("its output cannot be read: %w\n%s", err, config)
	}
	var faults []error
	for _, key := range slices.Sorted(maps.Keys(wantLabels)) {
		if value, set := labels[key]; !set {
			faults = append(faults, fmt.Errorf("the label %s=%s is lost", key, wantLabels[key]))
		} else if value != wantLabels[key] {
			faults = append(faults, fmt.Errorf("the label %s reads as %q, not %q", key, value, wantLabels[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if _, wanted := wantLabels[key]; !wanted {
			faults = append(faults, fmt.Errorf("the label %s=%s comes from nowhere", key, labels[key]))
		}
	}
	left := slices.Clone(list)
	for _, taint := range wantTaints {
		if i := slices.IndexFunc(left, func(got corev1.Taint) bool { return taints.Format(got) == taints.Format(taint) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			faults = append(faults, fmt.Errorf("the taint %s is lost", taints.Format(taint)))
		}
	}
	for _, taint := range left {
		faults = append(faults, fmt.Errorf("the taint %s is repeated or comes from nowhere", taints.Format(taint)))
	}
	if len(faults) > 0 {
		return fmt.Errorf("%w\nin:\n%s", errors.Join(faults...), config)
	}
	return nil
}

// checkRepeatable gives equal registrations to several goroutines at once.
func (s Subject) checkRepeatable(r, equal bootstrap.Registration) error {
	output := func(r bootstrap.Registration) string {
		fragment, renderErr := s.Backend.Render(r)
		merged, mergeErr := s.Backend.Merge(bytes.Clone(s.Base), r)
		text := fmt.Sprintf("%s\n(failed: %t)\n%s\n(failed: %t)", fragment, renderErr != nil, merged, mergeErr != nil)
		// The caller may edit a result, so this must not affect a later call.
		clear(fragment)
		clear(merged)
		return text
	}
	first, others := output(r), make([]string, 3)
	var group sync.WaitGroup
	for i := range others {
		group.Go(func() { others[i] = output(equal) })
	}
	group.Wait()
	for _, other := range others {
		if other != first {
			return fmt.Errorf("equal registrations give different bytes; first:\n%s\nthen:\n%s", first, other)
		}
	}
	return nil
}

func (s Subject) checkLargest(pool bootstrap.Pool) error {
	for _, part := range []bootstrap.Pool{{Labels: pool.Labels}, {Taints: pool.Taints}} {
		r := register(part)
		if fragment, err := s.Backend.Render(r); err == nil {
			if err := s.readsAs(fragment, r.Labels(), r.Taints()); err != nil {
				return fmt.Errorf("past its limits a backend must fail, and Render goes on: %w", err)
			}
		}
		if _, err := s.Backend.Merge(bytes.Clone(s.Base), r); err == nil {
			if _, err := s.checkMerge(s.Base, r); err != nil {
				return fmt.Errorf("past its limits a backend must fail, and Merge goes on: %w", err)
			}
		}
	}
	return nil
}
