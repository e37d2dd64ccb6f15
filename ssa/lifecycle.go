package ssa

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Lifecycle writes objects through two field managers, so that labels and annotations
// can be synced at any time while the spec changes only on request. It is safe for
// concurrent use.
//
// Every step takes the same desired object: all that the caller wants, and nothing
// that it read from the server. live may come from a cache. A step that has nothing
// to do by that copy sends no request. Otherwise it reads the object afresh, makes each write
// conditional on that resourceVersion, starts again after a conflict, and checks the reply.
// Whichever step comes next completes a creation that was interrupted.
//
// It remembers which specs the server already has, so keep one for the life of the process.
type Lifecycle struct {
	opts  Options
	cache applyCache
}

// NewLifecycle checks the options, and returns every fault in them.
func NewLifecycle(opts Options) (*Lifecycle, field.ErrorList) {
	opts, errs := opts.complete()
	if opts.MetadataManager == "" && opts.Strategy != StrategyOrphan && opts.Fallback != StrategyOrphan {
		errs = append(errs, field.Required(field.NewPath("MetadataManager"), "the name of a field manager"))
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return &Lifecycle{opts, newApplyCache()}, nil
}

var desiredPath = field.NewPath("desired")

// Create creates desired with all its metadata in one write, then divides its fields
// between the managers. Its finalizers and owner references go to the spec manager,
// and later steps leave them as they are. If the object exists, Create changes no value,
// and warns if it is another owner's.
func (lc *Lifecycle) Create(ctx context.Context, c Client, desired Object) (Result, error) {
	want, err := readIntent(desired, nil, desiredPath)
	if err != nil {
		return Result{}, err
	}
	body := want.body("labels", "annotations", "finalizers", "ownerReferences")
	metadata := asMap(body["metadata"])
	hasSpec := len(specFields(body)) > 0

	var errs field.ErrorList
	if want.apiVersion == "" || want.kind == "" {
		errs = append(errs, field.Required(desiredPath, "apiVersion and kind"))
	}
	if desired.GetName() == "" {
		errs = append(errs, field.Required(desiredPath.Child("metadata", "name"), "an apply cannot generate a name"))
	}
	if !hasSpec && len(metadata) == 0 {
		errs = append(errs, field.Required(desiredPath, "a spec or some metadata to own"))
	}
	if len(errs) > 0 {
		return Result{}, errs.ToAggregate()
	}
	// An apply ignores resourceVersion when it creates. So this stale one causes a conflict
	// only if the object has appeared since the read, and it is not overwritten.
	metadata["name"], metadata["resourceVersion"] = desired.GetName(), "1"
	if namespace := desired.GetNamespace(); namespace != "" {
		metadata["namespace"] = namespace
	}
	creator := lc.opts.Manager
	if !hasSpec {
		creator = lc.opts.MetadataManager // a spec manager that owns only labels is the sign of an old object
	}

	u := &specUpdate{session: lc.newSession(c), Lifecycle: lc}
	created := false
	err = retry(ctx, func() error {
		current, err := c.Get(ctx, desired.GetName(), metav1.GetOptions{})
		isNew := apierrors.IsNotFound(err)
		if isNew {
			current, err = u.apply(ctx, creator, body, false)
		}
		if err != nil {
			return err
		}
		created = created || isNew
		u.Object, u.Changed = current, u.Changed || isNew
		l, err := lc.prepare(ctx, u.session)
		if err != nil || !isNew {
			return err
		}
		if err := u.readDesired(desired, nil); err != nil {
			return err
		}
		return u.remember(l)
	})
	if u.Object == nil || created {
		return u.Result, withObjectName(desired, err)
	}
	if owner := lc.opts.otherOwner(u.Object, desired); owner != "" {
		u.Warnings = append(u.Warnings, Warning{Reason: ReasonOtherOwner, Message: "the object exists already, and " + owner})
	}
	return withIgnoredMetadata(u.Result, desired), withObjectName(desired, err)
}

// NeedsMigration reports whether Migrate has anything to do or to check: an old
// object, an interrupted creation, an entry at a removed version, or entries that are
// missing. It sends no request, and is cheap enough for every reconcile.
func (lc *Lifecycle) NeedsMigration(live Object) bool {
	if !isNil(live) && lc.opts.inLayoutByRawFields(live) {
		return false
	}
	_, ok := lc.inLayout(live)
	return !ok
}

// inLayout returns the entries of an object that is in the two-manager layout.
func (lc *Lifecycle) inLayout(live Object) (*entryList, bool) {
	l, err := readEntries(live)
	if err != nil || lc.opts.hasRemovedVersion(l) || lc.opts.isOld(l) {
		return nil, false
	}
	lc.opts.divideAfterCreate(l)
	return l, !l.edited
}

// Migrate brings an object into the two-manager layout, as Migrator.Migrate does, and
// leaves alone one that is in it. Call it before the other steps, on every reconcile.
// See Migrator.Plan for last, and Options.Fallback for a caller that has none.
//
// If the spec manager has applied only new values to an old object, that can look like a new object
// that a provider has added to. NeedsMigration is then false, but Migrate tells the two apart by last.
func (lc *Lifecycle) Migrate(ctx context.Context, c Client, live, last Object) (Result, error) {
	o := &lc.opts
	if !lc.NeedsMigration(live) && !o.sourceWroteLast(live, last) {
		return unchanged(live)
	}
	s := &migration{session: *lc.newSession(c), opts: o, last: last}
	return s.run(ctx, live, func() error {
		l, err := s.readOrRebuild(ctx)
		if err != nil {
			return err
		}
		oldByLast := !o.isOld(l) && o.sourceWroteLast(s.Object, last)
		if o.isOld(l) || oldByLast {
			err = s.migrate(ctx, l)
		} else {
			err = relabel(l, o.RemovedVersions)
		}
		if err != nil {
			return err
		}
		o.divideAfterCreate(l)
		if o.isOld(l) || oldByLast && !o.metadataManagerTookOver(l) {
			l.addPlaceholder(o.MetadataManager) // nothing else shows that it has been migrated
		}
		return s.finish(ctx, l)
	})
}

func (lc *Lifecycle) newSession(c Client) *session {
	return &session{client: c, offline: lc.opts.Offline}
}

func unchanged(live Object) (Result, error) {
	u, err := asUnstructured(live)
	return Result{Object: u}, err
}

// readMigrated returns the entries of an object, unless it needs migrating.
func (lc *Lifecycle) readMigrated(obj Object) (*entryList, error) {
	l, err := readEntries(obj)
	switch {
	case errors.Is(err, ErrNoManagedFields):
		return nil, fmt.Errorf("%w: %w", ErrNeedsMigration, err)
	case err != nil:
		return nil, err
	case lc.opts.isOld(l) || lc.opts.hasRemovedVersion(l):
		return nil, ErrNeedsMigration
	}
	return l, nil
}

// prepare completes an interrupted creation, and returns the entries as they then are.
func (lc *Lifecycle) prepare(ctx context.Context, s *session) (*entryList, error) {
	l, err := lc.readMigrated(s.Object)
	if err != nil {
		return nil, err
	}
	lc.opts.divideAfterCreate(l)
	if !l.edited {
		return l, nil
	}
	return lc.writeEntries(ctx, s, l)
}

// writeEntries writes edited entries, and returns them as the server has stored them.
func (lc *Lifecycle) writeEntries(ctx context.Context, s *session, l *entryList) (*entryList, error) {
	p, err := l.plan(lc.opts.targets()...)
	if err != nil {
		return nil, err
	}
	if err := s.write(ctx, p); err != nil {
		return nil, err
	}
	return readEntries(s.Object)
}
