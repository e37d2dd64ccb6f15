package clusterapi

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// readZones gives the node template its zone, if all the nodes are in one.
func (d *deployment) readZones() {
	t := &d.infrastructure
	d.zones = sets.New(d.root.Get("spec", "template", "spec", "failureDomain").Scalar())
	if provider, _ := d.poolProvider(); d.Kind == kindMachinePool {
		list := t.field(provider.zones)
		if list.Node.Len() == 0 {
			list = d.root.Get("spec", "failureDomains")
		}
		if list.Node.Len() > 0 {
			d.zones.Clear()
		}
		eachString(list, func(zone string, _ poolspec.Value) { d.zones.Insert(zone) })
	}
	if d.zones.Delete("").Len() != 1 {
		return
	}
	zone := d.zones.UnsortedList()[0]
	if isNumber := strings.Trim(zone, "0123456789") == ""; !isNumber || !strings.HasPrefix(t.kind, "Azure") {
		d.Node.Zone = zone
	} else if location := d.azureLocation(); location != "" { // a Node's zone there is <location>-<number>
		d.Node.Zone = location + "-" + zone
	}
}

func (d *deployment) azureLocation() string {
	location := d.infrastructure.spec.Node.Get("location")
	if c := d.cluster; c != nil {
		for _, ref := range []string{"infrastructureRef", "controlPlaneRef"} {
			for _, found := range d.in.Objects.Find(c.document, c.document.Root.Get("spec", ref)) {
				location = cmp.Or(location, found.Root.Get("spec", "location"))
			}
		}
	}
	return strings.ToLower(location.Value())
}

// The simulation knows one zone of a pool or none, so it cannot tell what the loss of one among several strands.
const (
	zonesNotSimulated = "; pods and volumes that are bound to a zone are not checked for that"
	zonesFix          = "check that nothing needs those zones, or that another pool can take it there"
)

func (c *comparison) compareZones() {
	from, to := c.before, c.after
	lost := from.zones.Difference(to.zones)
	if lost.Len() == 0 || to.zones.Len() == 0 || from.Node.Zone != "" && to.Node.Zone != "" {
		return
	}
	at := to.Locations.Pool
	if i := slices.IndexFunc(c.Changes, func(change report.Change) bool {
		return strings.Contains(change.Field, "failureDomain") || strings.Contains(change.Field, "availabilityZones")
	}); i >= 0 {
		at = c.Changes[i].Location
	}
	c.report(report.Warning, rules.NotEvaluated, at, "the pool leaves "+describeZones(lost)+zonesNotSimulated, zonesFix)
}

// checkDeletedZones warns of the zones that a cluster loses with a pool whose zone is not simulated.
func (r *reader) checkDeletedZones() {
	if r.before == nil {
		return
	}
	clusterOf := func(d *deployment) nodepool.ID { return nodepool.ID{Namespace: d.ID.Namespace, Cluster: d.ID.Cluster} }
	kept := map[nodepool.ID][]string{}
	for _, d := range r.pools {
		kept[clusterOf(d)] = append(kept[clusterOf(d)], d.zones.UnsortedList()...)
	}
	for key, d := range r.before.pools {
		zones, hasPools := kept[clusterOf(d)]
		if r.pools[key] != nil || !hasPools || d.Node.Zone != "" {
			continue
		}
		if lost := d.zones.Difference(sets.New(zones...)); lost.Len() > 0 {
			r.report(d.ID, d.Finding(report.Warning, rules.NotEvaluated, d.Locations.Pool,
				"without this pool, none is known to be in "+describeZones(lost)+zonesNotSimulated, zonesFix))
		}
	}
}

func describeZones(zones sets.Set[string]) string {
	names := sets.List(zones)
	for i, name := range names {
		names[i] = rules.Quote(name)
	}
	if len(names) == 1 {
		return "the zone " + names[0]
	}
	return "the zones " + report.List(names)
}
