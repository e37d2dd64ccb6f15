package ssa

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// dryRunReply is the server's reply to a dry run of last as a new object.
type dryRunReply struct {
	// content is last with the server's defaults, in the server's spelling.
	content map[string]any
	// applied is what a manager that applies last comes to own.
	applied *fieldpath.Set
}

func readDryRun(reply, live Object, last *intent, manager string) (*dryRunReply, error) {
	path := field.NewPath("dryRun")
	apiVersion, kind := typeOf(reply)
	if apiVersion != "" && (apiVersion != last.apiVersion || last.kind != "" && kind != last.kind) {
		return nil, field.Invalid(path, apiVersion+" "+kind, "must have the version and kind of last")
	}
	if reply.GetName() == live.GetName() {
		return nil, field.Invalid(path.Child("metadata", "name"), reply.GetName(),
			"must be an unused name: under the live one, other writers' fields pass for defaults")
	}
	content, err := contentOf(reply)
	if err != nil {
		return nil, invalid(path, err.Error())
	}
	l, err := readEntries(reply)
	if err != nil {
		return nil, invalid(path, err.Error())
	}
	if l.applier(manager) == nil {
		return nil, invalid(path, fmt.Sprintf("has no Apply entry for %q", manager))
	}
	return &dryRunReply{content, l.applier(manager).set}, nil
}

// selective moves the fields of last to the target managers. dry is nil for the offline rule.
func (o *Options) selective(l *entryList, last *intent, dry *dryRunReply) error {
	live, err := contentOf(l.object)
	if err != nil {
		return err
	}
	l.apiVersion = last.apiVersion
	if l.apiVersion == "" {
		return field.Required(field.NewPath("apiVersion"), "paths depend on the version, so the live object or last must state it")
	}
	sources := o.sources(l)
	o.selectMetadata(l, sources, live, last)

	root := position{live: live}
	if dry != nil {
		root.dry, root.applied = dry.content, dry.applied
	}
	var errs field.ErrorList
	for _, source := range sources {
		root.others = l.owned(func(e *entry) bool { return e != source })
		if dry == nil || source.APIVersion != l.apiVersion {
			if err := last.load(); err != nil {
				return err
			}
		}
		classifySource := func() (partition, *classifier) {
			c := &classifier{hasDryRun: dry != nil}
			root.last = last.content
			return c.classify(specOf(source.set), root), c
		}
		parts, c := classifySource()
		if c.needsLast && last.content == nil {
			if err := last.load(); err != nil {
				return err
			}
			parts, c = classifySource()
		}
		errs = append(errs, c.errs...)
		withheld := union(parts.kept, parts.released)
		given := minus(specOf(source.set), withheld)
		if source.APIVersion != l.apiVersion && given != nil {
			l.warn(ReasonOtherVersion, nil, "%s wrote at %s: only its fields that have the same path at %s can move",
				source.Owner, printable(source.APIVersion), l.apiVersion)
		}
		if given != nil {
			target, err := o.specTarget(l, live)
			if err != nil {
				return err
			}
			rest := filter(source.set, func(b branch) bool { return !isSpec(nameOf(b)) })
			l.moveAs(source, target, union(rest, withheld), union(parts.newPaths, minus(given, parts.oldPaths)))
		}
		l.release(source, parts.released)
	}
	return errs.ToAggregate()
}

// specTarget returns the spec manager's entry, at the version of the paths that it is about to get.
func (o *Options) specTarget(l *entryList, live map[string]any) (*entry, error) {
	target := l.ensureApplier(o.Manager, l.apiVersion)
	if target.APIVersion == l.apiVersion {
		return target, nil
	}
	spec := specOf(target.set)
	if lost := minus(spec, presentIn(spec, live)); lost != nil {
		return nil, fmt.Errorf("%s last applied at %s, and owns fields that %s does not have (%s): "+
			"migrate at that version, or apply at this one first",
			target.Owner, printable(target.APIVersion), l.apiVersion, FieldSet{lost})
	}
	target.APIVersion = l.apiVersion
	return target, nil
}

// selectMetadata migrates labels and annotations, whose paths are the same in every version.
func (o *Options) selectMetadata(l *entryList, sources []*entry, live map[string]any, last *intent) {
	twoManagers := o.MetadataManager != ""
	manager := o.targets()[0]
	// If some keys are already applied, only those move. Any other key of last was set
	// only at creation, and the next SyncMetadata would delete it.
	var synced *fieldpath.Set
	if twoManagers {
		o.splitMetadata(l)
		synced = o.syncedOf(l.applier(manager).fields())
	}
	for _, source := range sources {
		var moved, markers *fieldpath.Set
		for _, name := range []string{"annotations", "labels"} {
			owned := inMetadata(source.set, name)
			liveMap, lastMap := asMap(metadataField(live, name)), last.strings(name)
			moved = union(moved, under(name, filter(owned.below, func(b branch) bool {
				key := nameOf(b)
				if synced != nil {
					return branchAt(inMetadata(synced, name).below, b.element).member
				}
				if twoManagers && name == "annotations" && o.isSpecAnnotation(key) {
					return false
				}
				return lastMap[key] != nil && equal(lastMap[key], liveMap[key])
			})))
			markers = with(markers, branch{element: owned.element, member: owned.member && (twoManagers || lastMap != nil)})
		}
		if moved != nil {
			l.move(source, l.ensureApplier(manager, l.apiVersion), under("metadata", moved))
		}
		l.release(source, under("metadata", markers))
	}
}

// position is what the live object, last and the dry run have at one path. An absent value is nil.
type position struct {
	live, last, dry any
	// applied is the dry run's set below this position, and others that of the other entries.
	applied, others *fieldpath.Set
	// inItem is true inside a list item that last has.
	inItem bool
}

// partition divides a source's fields. The rest, which is usually most, goes to the target.
type partition struct {
	kept, released *fieldpath.Set
	// If a container has changed between atomic and granular, the source loses
	// oldPaths and the target gains newPaths instead.
	oldPaths, newPaths *fieldpath.Set
}

// classifier partitions a source's fields. It walks the source's set and not the object,
// since without the schema only the set shows which containers are atomic.
type classifier struct {
	hasDryRun bool
	// needsLast is set where the dry run cannot stand in for last: at a value that differs
	// from the live one, as a webhook may have rewritten it, or at a container that may have become atomic.
	needsLast bool
	path      []fieldpath.PathElement
	errs      field.ErrorList
}

func (c *classifier) classify(owned *fieldpath.Set, at position) (p partition) {
	if owned == nil {
		return p
	}
	var names []string
	if _, isList := at.live.([]any); isList {
		names = keyNames(owned)
	}
	live, dry := newContainer(at.live, names), newContainer(at.dry, names)
	last, faults := matchItems(at.last, live, names)
	if !c.hasDryRun { // a dry run has filled in the missing keys
		for _, fault := range faults {
			c.fail(fault)
		}
	}
	each(owned, func(b branch) {
		pe, id := b.element, elementID(b.element, names)
		applied := branchAt(at.applied, pe)
		child := position{
			live: live.get(pe, id), last: last.get(pe, id), dry: dry.get(pe, id),
			applied: applied.below, others: branchAt(at.others, pe).below, inItem: at.inItem,
		}
		stated := child.last != nil
		if c.hasDryRun {
			stated = applied.exists()
		}
		if stated && live.index[id] == repeated && c.hasDryRun {
			c.fail(childPath("", pe) + " is ambiguous: several live items have these keys")
		}
		if stated {
			c.classifyStated(&p, b, applied, child)
		} else {
			c.classifyUnstated(&p, b, child)
		}
	})
	return p
}

// classifyStated classifies a child that last has.
func (c *classifier) classifyStated(p *partition, b, applied branch, at position) {
	unchanged := func() bool {
		return at.live != nil && (equal(at.live, at.last) || equal(at.live, at.dry))
	}
	isField := b.element.FieldName != nil
	isValue := isField && b.below == nil && at.others == nil
	atomicOrEmpty := isField && b.below != nil && applied.member && applied.below == nil
	becameAtomic := atomicOrEmpty && at.last != nil && !isEmptyMap(at.last)
	c.needsLast = c.needsLast || atomicOrEmpty
	switch {
	case (isValue || becameAtomic) && unchanged():
		if becameAtomic || applied.below != nil {
			p.oldPaths, p.newPaths = with(p.oldPaths, b), with(p.newPaths, applied)
		}
	case isValue && at.inItem && !c.hasDryRun:
		p.released = with(p.released, b)
	case isValue || becameAtomic: // someone else has changed it since
		p.kept, c.needsLast = with(p.kept, b), true
	default:
		// An update owns the "." marker of every container that it creates, and an apply only of some.
		// A marker left with the source would make the container null when its content is removed.
		applyOwnsMarker := !isField || applied.member || !c.hasDryRun && isEmptyMap(at.last)
		if b.below != nil && applied.below != nil && b.below.Equals(applied.below) && equal(at.live, at.dry) {
			b.below = nil // no default and no other writer's field is inside, so all of it moves
		}
		at.inItem = at.inItem || !isField
		c.descend(p, b, at, !applyOwnsMarker)
	}
}

// classifyUnstated classifies a child that last lacks: a default, or another writer's field.
func (c *classifier) classifyUnstated(p *partition, b branch, at position) {
	switch {
	case !c.hasDryRun && at.inItem: // left with the source, it would block removing the list
		p.released = with(p.released, b)
	case at.dry == nil:
		p.kept = with(p.kept, b)
	case b.below != nil || at.others != nil:
		c.descend(p, b, at, true)
	case equal(at.live, at.dry):
		p.released = with(p.released, b)
	default:
		p.kept = with(p.kept, b)
	}
}

// descend classifies the content of a container. Its "." marker goes to the target, unless releaseMarker is set.
func (c *classifier) descend(p *partition, b branch, at position, releaseMarker bool) {
	c.path = append(c.path, b.element)
	inner := c.classify(b.below, at)
	c.path = c.path[:len(c.path)-1]
	p.kept = with(p.kept, branch{element: b.element, below: inner.kept})
	p.released = with(p.released, branch{b.element, b.member && releaseMarker, inner.released})
	p.oldPaths = with(p.oldPaths, branch{element: b.element, below: inner.oldPaths})
	p.newPaths = with(p.newPaths, branch{element: b.element, below: inner.newPaths})
}

func (c *classifier) fail(problem string) {
	path := "last"
	for _, pe := range c.path {
		path = childPath(path, pe)
	}
	c.errs = append(c.errs, invalid(field.NewPath(path), problem))
}
