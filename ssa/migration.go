package ssa

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
)

// Preview returns the plan that Migrate would write. It sends only reads and dry runs.
func (m *Migrator) Preview(ctx context.Context, c Client, live, last Object) (Result, error) {
	return m.run(ctx, c, live, last, true)
}

// Migrate plans on a fresh read and writes the plan, if it has any work. It plans
// again after a conflict, and checks the server's reply. See Plan for last.
//
// StrategySelective learns the server's defaults by a dry run, which needs permission to
// create. If that is refused, it uses the offline rule and warns. If the server has
// no entries for the object, StrategySelective has it rebuild them, and migrates those.
func (m *Migrator) Migrate(ctx context.Context, c Client, live, last Object) (Result, error) {
	return m.run(ctx, c, live, last, false)
}

func (m *Migrator) run(ctx context.Context, c Client, live, last Object, preview bool) (Result, error) {
	s := &migration{session: session{client: c, offline: m.opts.Offline}, opts: &m.opts, last: last, preview: preview}
	return s.run(ctx, live, func() error {
		l, err := s.readOrRebuild(ctx)
		if err != nil {
			return err
		}
		if err := s.migrate(ctx, l); err != nil {
			return err
		}
		return s.finish(ctx, l)
	})
}

// migration is a session that migrates one object.
type migration struct {
	session
	opts    *Options
	last    Object
	preview bool
	rebuilt bool

	// The dry run is cached between attempts, which shortens the time between a read and its write.
	dryRunOf *intent
	reply    Object
	whyNot   string
}

func (s *migration) readOrRebuild(ctx context.Context) (*entryList, error) {
	l, err := readEntries(s.Object)
	if errors.Is(err, ErrNoManagedFields) {
		l, err = s.rebuild(ctx)
	}
	if err == nil && s.rebuilt {
		l.warn(ReasonRebuilt, nil,
			"the server had no managedFields for the object, so what last does not state goes to %s", beforeFirstApply)
	}
	return l, err
}

// rebuild sends an apply that states nothing. If the server truly has no entries,
// it credits every field to before-first-apply. If only our copy lacks them, nothing
// is written, whereas a patch that set entries would erase the real ones.
func (s *migration) rebuild(ctx context.Context) (*entryList, error) {
	if s.opts.Strategy != StrategySelective {
		return nil, fmt.Errorf("%w, and only the selective strategy can rebuild them", ErrNoManagedFields)
	}
	if why := s.whyNoDryRun(); why != "" && (s.preview || !s.offline) {
		return nil, fmt.Errorf("%w, and rebuilding them cannot be previewed: %s", ErrNoManagedFields, why)
	}
	last, err := readLast(s.last, s.Object)
	switch {
	case errors.Is(err, ErrNoLast) && s.opts.Fallback != "":
	case err != nil:
		return nil, fmt.Errorf("%w, and to rebuild them: %w", ErrNoManagedFields, err)
	default:
		if _, _, err := s.dryRun(ctx, last); err != nil {
			return nil, err
		}
	}
	if !s.preview && !s.offline {
		if err := s.dryRunRebuild(ctx); err != nil {
			return nil, err
		}
	}
	reply, err := s.apply(ctx, rebuildManager, s.emptyApply(), s.preview)
	if err != nil {
		return nil, fmt.Errorf("rebuilding managedFields: %w", err)
	}
	if !s.preview {
		s.setReply(reply)
	}
	l, err := readEntries(reply)
	s.rebuilt = err == nil && isRebuilt(l)
	return l, err
}

const rebuildManager = nodekitManager + "-rebuild"

func isRebuilt(l *entryList) bool {
	return len(l.entries) == 1 && l.entries[0].Manager == beforeFirstApply
}

// dryRunRebuild plans on a dry run of the rebuild, so that a bad last is refused before any write.
func (s *migration) dryRunRebuild(ctx context.Context) error {
	reply, err := s.apply(ctx, rebuildManager, s.emptyApply(), true)
	if isRefusal(err) {
		return nil // the write itself shows whether only dry runs are refused
	}
	if err != nil {
		return fmt.Errorf("rebuilding managedFields: %w", err)
	}
	l, err := readEntries(reply)
	if err != nil || !isRebuilt(l) {
		return err
	}
	return s.migrate(ctx, l)
}

func (s *migration) migrate(ctx context.Context, l *entryList) error {
	return s.opts.migrate(l, s.last, func(last *intent) (Object, string, error) { return s.dryRun(ctx, last) })
}

func (s *migration) finish(ctx context.Context, l *entryList) error {
	p, err := l.plan(s.opts.targets()...)
	if err != nil {
		return err
	}
	if s.preview {
		s.Plan, s.Warnings = p, p.Warnings
		return nil
	}
	return s.write(ctx, p)
}

// dryRunAsNew sends a dry-run apply under an unused name, so that the reply has no other writer's fields.
func (s *session) dryRunAsNew(ctx context.Context, manager string, in *intent) (*unstructured.Unstructured, error) {
	body := in.body("labels", "annotations", "ownerReferences")
	asMap(body["metadata"])["name"] = "nodekit-dry-run-" + rand.String(10)
	return s.apply(ctx, manager, body, true)
}

// dryRun is the dryRunFunc of a migration that has a client.
func (s *migration) dryRun(ctx context.Context, last *intent) (Object, string, error) {
	if why := s.whyNoDryRun(); why != "" {
		return nil, why, nil
	}
	if err := last.load(); err != nil {
		return nil, "", err
	}
	if s.dryRunOf != nil && equal(s.dryRunOf.content, last.content) {
		return s.reply, s.whyNot, nil
	}
	reply, err := s.dryRunAsNew(ctx, s.opts.Manager, last)
	switch {
	case isRefusal(err):
		s.reply, s.whyNot = nil, fmt.Sprintf("the dry run was refused (%v)", err)
	case err != nil:
		return nil, "", fmt.Errorf("learning the defaults by a dry run: %w", err)
	case len(reply.GetManagedFields()) == 0:
		s.reply, s.whyNot = nil, "the dry run's reply had no managedFields"
	default:
		s.reply, s.whyNot = reply, ""
	}
	s.dryRunOf = last
	return s.reply, s.whyNot, nil
}
