package ssa

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Migrator moves fields from old managers to new ones. It is safe for concurrent use.
type Migrator struct {
	opts Options
}

// NewMigrator checks the options, and returns every fault in them.
func NewMigrator(opts Options) (*Migrator, field.ErrorList) {
	opts, errs := opts.complete()
	if len(opts.From) == 0 {
		errs = append(errs, field.Required(field.NewPath("From"), "the managers to take fields from"))
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return &Migrator{opts}, nil
}

// Plan works out a migration without a client. Only StrategySelective reads last and dryRun.
//
// last is the object as the caller last wrote it, never as the server returned it.
// If it is nil, kubectl's last-applied annotation stands in.
//
// dryRun is the reply to a dry-run apply of last, by Options.Manager, under an unused
// name; Preview and Migrate fetch it. It tells the server's defaults from other writers'
// fields. If it is nil, the offline rule releases whatever else the sources own inside
// the list items of last, and leaves them the defaults elsewhere.
func (m *Migrator) Plan(live, last, dryRun Object) (Plan, error) {
	l, err := readEntries(live)
	if err != nil {
		return Plan{}, err
	}
	given := func(*intent) (Object, string, error) { return dryRun, "no dry run was given", nil }
	if err := m.opts.migrate(l, last, given); err != nil {
		return Plan{}, err
	}
	return l.plan(m.opts.targets()...)
}

// dryRunFunc returns the reply to a dry run of last, or else why there is none.
type dryRunFunc func(last *intent) (reply Object, whyNot string, err error)

func (o *Options) migrate(l *entryList, last Object, dryRun dryRunFunc) (err error) {
	if err := relabel(l, o.RemovedVersions); err != nil {
		return err
	}
	if o.Strategy != StrategyOrphan && len(o.sources(l)) == 0 {
		var managers []string
		for _, e := range l.entries {
			switch {
			case e.set == nil:
			case e.Subresource == "" && slices.Contains(o.From, e.Manager):
				managers = append(managers, e.String()+", which is a target")
			default:
				managers = append(managers, e.String())
			}
		}
		l.warn(ReasonNoSource, nil, "no entry to take fields from is named %s; the object has %s",
			strings.Join(o.From, " or "), strings.Join(managers, ", "))
	}
	switch o.Strategy {
	case StrategyOrphan:
		o.orphan(l)
	case StrategyWhole:
		o.whole(l)
	default:
		err = o.migrateSelective(l, last, dryRun)
	}
	if errors.Is(err, ErrNoLast) && o.Fallback != "" {
		o.fallBack(l)
		err = nil
	}
	for _, e := range o.sources(l) {
		l.record.Kept = append(l.record.Kept, Holding{e.Owner, FieldSet{e.set}})
		if spec := specOf(e.set); spec != nil && o.Strategy == StrategySelective {
			l.warn(ReasonSourceKeeps, spec, "%s keeps these, so %s cannot remove them; "+
				"if no other writer set them, last is not what was written", e.Owner, printable(o.Manager))
		}
	}
	return err
}

// fallBack migrates by Options.Fallback. That strategy also decides which entries are sources.
func (o *Options) fallBack(l *entryList) {
	fallback := *o
	fallback.Strategy = o.Fallback
	const format = "the object that was last written is unknown, so the %s strategy is used: %s"
	if o.Fallback == StrategyWhole {
		l.warn(ReasonFallback, nil, format, o.Fallback, "the next apply deletes what another writer set under the old name")
		fallback.whole(l)
		return
	}
	l.warn(ReasonFallback, nil, format, o.Fallback, "a field that the first apply leaves out stays for good")
	for _, e := range fallback.sources(l) {
		l.release(e, e.set)
	}
	o.splitMetadata(l)
}

func (o *Options) migrateSelective(l *entryList, last Object, dryRun dryRunFunc) error {
	sources := o.sources(l)
	written, err := readLast(last, l.object)
	if len(sources) == 0 && (err == nil || isNil(last)) {
		o.splitMetadata(l)
		return nil
	}
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(sources, func(e *entry) bool { return specOf(e.set) != nil }) {
		return o.selective(l, written, nil)
	}
	reply, whyNot, err := dryRun(written)
	if err != nil {
		return err
	}
	if isNil(reply) {
		l.warn(ReasonOffline, nil, "%s, so the offline rule is used: a default outside a list item stays with its old owner, "+
			"and another writer's field inside an item loses its owner", whyNot)
		return o.selective(l, written, nil)
	}
	dry, err := readDryRun(reply, l.object, written, o.Manager)
	if err != nil {
		return err
	}
	return o.selective(l, written, dry)
}

func (o *Options) orphan(l *entryList) {
	target := l.applier(o.Manager)
	switch {
	case !o.hasTriggerLabel(target):
		l.warn(ReasonNotTriggered, nil, "%s does not apply the label %s", printable(o.Manager), o.TriggerLabel)
	case o.createdByApply(l):
		l.warn(ReasonNotTriggered, nil, "%s created the object by an apply, so it is not an old one", printable(o.Manager))
	default:
		for _, e := range append(o.sources(l), target) {
			l.release(e, e.set)
		}
		if e := l.applier(o.MetadataManager); e != nil {
			l.release(e, e.set)
		}
		l.addPlaceholder(o.MetadataManager)
	}
}

func (o *Options) hasTriggerLabel(target *entry) bool {
	return named(inMetadata(target.fields(), "labels").below, o.TriggerLabel).exists()
}

func (o *Options) whole(l *entryList) {
	sources := o.sources(l)
	slices.SortStableFunc(sources, func(a, b *entry) int {
		return slices.Index(o.From, a.Manager) - slices.Index(o.From, b.Manager)
	})
	for _, source := range sources {
		target := l.ensureApplier(o.Manager, source.APIVersion)
		if target.set == nil {
			target.APIVersion, target.time = source.APIVersion, source.time
		}
		if source.APIVersion != target.APIVersion {
			l.warn(ReasonOtherVersion, source.set, "%s wrote at %s and %s is at %s, so that entry is dropped, as csaupgrade drops it",
				source.Owner, printable(source.APIVersion), target.Owner, printable(target.APIVersion))
			l.release(source, source.set)
			continue
		}
		if lifetime := metadataOf(source.set, "finalizers", "ownerReferences"); lifetime != nil {
			l.warn(ReasonLifetimeFields, lifetime, "%s takes over finalizers or owner references, "+
				"and deletes them if its next apply leaves them out", target.Owner)
		}
		l.move(source, target, source.set)
	}
	o.splitMetadata(l)
}
