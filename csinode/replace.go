package csinode

import (
	"context"
	"fmt"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// placeholderName is the driver name under which a dry run tries a new entry.
	placeholderName = "dry-run.nodekit.invalid"
	// finishTimeout bounds a write that must not be cancelled.
	finishTimeout = 30 * time.Second
)

// replace swaps a driver's entry in two writes, and holds the gate exclusively.
func (w *writer) replace(ctx context.Context, step Step) error {
	entry := step.entries[0]
	leave, err := w.gate.enter(ctx, exclusive)
	if err != nil {
		return err
	}
	defer leave()
	if err := w.gate.postponed(); err != nil {
		return fmt.Errorf("driver %s: %w", entry.Name, err)
	}
	if err := w.dryRunReplace(ctx, step); err != nil {
		return fmt.Errorf("keeping the old entry of driver %s, because a dry run of the new one failed: %w", entry.Name, err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	put := func(drivers []storagev1.CSINodeDriver) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
		defer cancel()
		return w.put(ctx, step, drivers)
	}
	name, before := w.mirror.Name, w.mirror.Spec.Drivers
	w.gate.removedEntry(name) // before the write, which may be stored even if its reply is lost
	if err := put(withoutDriver(before, entry.Name)); err != nil {
		if isRefusal(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			w.gate.repaired(name)
		}
		return fmt.Errorf("removing the old entry of driver %s: %w", entry.Name, err)
	}
	if err := put(withDrivers(before, entry)); err != nil {
		// A stale limit is better than none.
		if isRefusal(err) && put(before) == nil {
			w.gate.repaired(name)
			return fmt.Errorf("restored the old entry of driver %s, because the new one was refused: %w", entry.Name, err)
		}
		return fmt.Errorf("adding the new entry of driver %s: %w", entry.Name, err)
	}
	w.gate.repaired(name)
	w.result.Steps = append(w.result.Steps, step)
	return nil
}

// dryRunReplace finds out whether the new entry will be accepted. The write itself
// cannot be tried while the old entry is there: it is refused as immutable before
// admission sees it. So there are two dry runs instead: a create of the final
// object, and an update with the new entry under a placeholder name.
func (w *writer) dryRunReplace(ctx context.Context, step Step) error {
	dryRun := []string{metav1.DryRunAll}
	drivers, entry := w.mirror.Spec.Drivers, step.entries[0]

	created := w.next(step, withDrivers(drivers, entry))
	created.ObjectMeta = metav1.ObjectMeta{Name: created.Name, Labels: created.Labels, Annotations: created.Annotations}
	// AlreadyExists is a success: the server returns it only after validation and admission have passed.
	_, err := w.client.Create(ctx, created, metav1.CreateOptions{DryRun: dryRun})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}

	update := func(drivers []storagev1.CSINodeDriver) error {
		_, err := w.client.Update(ctx, w.next(step, drivers), metav1.UpdateOptions{DryRun: dryRun})
		return err
	}
	withPlaceholder := func(d storagev1.CSINodeDriver) []storagev1.CSINodeDriver {
		d.Name = placeholderName
		return append(withoutDriver(drivers, entry.Name), d)
	}
	err = update(withPlaceholder(entry))
	// A policy that lists the allowed drivers refuses the placeholder name itself. That is the cause
	// if the server refuses the old entry under that name too, but accepts it under its own.
	old := findDriver(drivers, entry.Name)
	if isRefusal(err) && old != nil && isRefusal(update(withPlaceholder(*old))) && update(drivers) == nil {
		return nil
	}
	return err
}
