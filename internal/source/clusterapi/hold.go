package clusterapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// hold is a setting that keeps a pool's machines, however far out of date they are.
type hold struct {
	// name tells holds apart across an edit.
	name string
	at   report.Location
	// reason completes "no node is replaced yet:", and fix says what releases it.
	reason, fix string
}

// holds returns those that stop any rollout of the pool.
func (d *deployment) holds() (holds []hold) {
	add := func(holding bool, name string, at func() report.Location, reason, fix string) {
		if holding {
			holds = append(holds, hold{name, at(), reason, fix})
		}
	}
	if c := d.cluster; c != nil {
		field := func(path string) func() report.Location {
			return func() report.Location { return c.document.Location(path) }
		}
		add(c.document.Root.Get("spec", "paused").Value() == "true", "Cluster.spec.paused", field("spec.paused"),
			"the Cluster is paused", "unpause it to start the rollout")
		// The annotation stops only the controllers of the Cluster itself, the topology's among them.
		add(d.worker != nil && hasAnnotation(c.document, pausedAnnotation), "Cluster.metadata.annotations["+pausedAnnotation+"]",
			field("metadata.annotations["+pausedAnnotation+"]"), "the Cluster is paused", "remove the annotation to start the rollout")
	}
	setting := func(key string) func() report.Location {
		return func() report.Location { return d.Settings[key].Location }
	}
	const annotation, strategy = "metadata.annotations[" + pausedAnnotation + "]", "spec.rollout.strategy.type"
	add(hasAnnotation(d.Document, pausedAnnotation), annotation, setting(annotation), "the pool is paused", "remove the annotation to start the rollout")
	add(d.Settings["spec.paused"].Value == "true", "spec.paused", setting("spec.paused"), "the pool is paused", "unpause it to start the rollout")
	add(d.Settings[strategy].Value == "OnDelete", strategy, setting(strategy),
		"the strategy is OnDelete", "delete each Machine to have it made anew, or change to RollingUpdate")
	if refresh := d.infrastructure.spec.Get("refreshPreferences", "disable"); d.infrastructure.kind == awsMachinePool {
		add(refresh.Node.Value() == "true", awsMachinePool+".spec.refreshPreferences.disable", refresh.Location,
			"instance refresh is disabled", "start a refresh yourself")
	}
	return holds
}

// deferral returns the hold on a topology's pool, which counts only while an upgrade waits.
func (d *deployment) deferral() (hold, bool) {
	if d.worker == nil || d.worker.DeferredBy == "" {
		return hold{}, false
	}
	key := "metadata.annotations[" + d.worker.DeferredBy + "]"
	return hold{
		name: key, at: d.worker.locate(key),
		reason: "its upgrade, and every other change to it, is deferred", fix: "remove the annotation " + d.worker.DeferredBy + " to start the rollout",
	}, true
}

// judgeRolloutAfter gives a new date for a rollout its effect.
func (c *comparison) judgeRolloutAfter(e *poolspec.Edit) {
	from, had := c.before.rolloutDate()
	to, has := c.after.rolloutDate()
	// Machines are never older than a date that has passed, so an earlier one finds none.
	if e.To == nil || had && has && !to.After(from) && !from.After(c.after.now()) {
		e.Effect = report.InPlace
	}
}

func (d *deployment) rolloutDate() (time.Time, bool) {
	date, err := time.Parse(time.RFC3339, d.Settings[rolloutAfter].Value)
	return date, err == nil
}

func (d *deployment) now() time.Time { return cmp.Or(d.in.Now, time.Now()) }

func (c *comparison) replacements() (n int) {
	for _, change := range c.Changes {
		if change.Effect == report.Replace {
			n++
		}
	}
	return n
}

func (c *comparison) edited(key string) bool {
	return slices.ContainsFunc(c.edits, func(e poolspec.Edit) bool { return e.Key == key && e.Effect == report.Replace })
}

// compareHolds says why a rollout does not start, or that one which was held may.
func (c *comparison) compareHolds() {
	before, after := c.before, c.after
	if after.refused {
		c.Held = refused
	} else if after.worker != nil {
		c.Held = cmp.Or(c.Held, after.cluster.stopped)
	}
	holds := after.holds()
	if c.replacements() == 0 {
		if c.Held == "" && len(holds) == 0 {
			c.release(before.holds())
		}
		c.Held = ""
		return
	}
	if deferral, deferred := after.deferral(); deferred && c.edited(versionField) {
		holds = append(holds, deferral)
	}
	if date, has := after.rolloutDate(); has && date.After(after.now()) && c.edited(rolloutAfter) && c.replacements() == 1 {
		holds = append(holds, hold{at: after.Settings[rolloutAfter].Location, reason: "the rollout is set for " + date.UTC().Format(time.RFC3339)})
	}
	if c.Held == "" && len(holds) > 0 {
		c.Held = holds[0].reason
		c.report(report.Warning, rules.RolloutHeld, holds[0].at, "the pool's nodes are out of date, and none is replaced yet: "+c.Held, holds[0].fix)
	}
}

// release gives an unknown effect to an edit that ends a hold, since files cannot show whether any
// machine is out of date.
func (c *comparison) release(ended []hold) {
	if deferral, was := c.before.deferral(); was && c.after.worker.DeferredBy == "" {
		ended = append(ended, deferral)
	}
	if c.before.isEmpty() {
		return
	}
	for _, h := range ended {
		at := c.after.Locations.Pool
		at.Field = h.name
		i := slices.IndexFunc(c.Changes, func(change report.Change) bool {
			return change.Field == h.name || change.Field == h.at.Field || change.Field == c.after.Settings[h.name].Field
		})
		if i < 0 {
			i, c.Changes = len(c.Changes), append(c.Changes, report.Change{Location: at, From: new("set")})
		}
		c.Changes[i].Effect = report.Unknown
		c.report(report.Warning, rules.NotEvaluated, c.Changes[i].Location,
			"until now "+h.reason+"; without that, each Machine that is out of date is replaced, and files cannot show whether any is",
			"compare the pool's up-to-date replicas with its replicas before applying this")
	}
}

// isEmpty reports whether the pool is sure to have no machines.
func (d *deployment) isEmpty() bool { return d.Replicas != nil && d.Size == 0 && d.Max == 0 }
