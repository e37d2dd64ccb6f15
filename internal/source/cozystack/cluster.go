package cozystack

import (
	"slices"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// ingressRole is the role of the VMs to which the chart's Service sends a cluster's proxied ingress traffic.
const ingressRole = "ingress-nginx"

// cluster is what one input has of a cluster.
type cluster struct {
	// app and addons are nil if the input lacks the Kubernetes object.
	app    *application
	addons []nodepool.Addon
	pools  []*nodepool.Pool
}

// clusters are by namespace and name.
type clusters map[nodepool.ID]*cluster

func (all clusters) get(namespace, name string) *cluster {
	id := nodepool.ID{Namespace: namespace, Cluster: name}
	if all[id] == nil {
		all[id] = &cluster{}
	}
	return all[id]
}

// compare reports what an edit to a Kubernetes object, or to all its pools together, does.
func (all clusters) compare(before clusters, fleet *nodepool.Fleet) {
	for id, c := range all {
		old := before[id]
		if old == nil || old.app == nil {
			continue
		}
		for _, finding := range slices.Concat(c.checkObjectKept(old), c.checkIngressRole(old), c.checkGPUOperator(old)) {
			fleet.ClusterFindings = append(fleet.ClusterFindings, nodepool.ClusterFinding{ID: id, Finding: finding})
		}
	}
}

func (c *cluster) checkObjectKept(old *cluster) report.Findings {
	// A live cluster has more than the files that are compared with it.
	if c.app != nil || old.app.document.IsStored() {
		return nil
	}
	for _, p := range c.pools {
		// A node group that becomes an object of its own may be given without its cluster.
		hadOwnObject := func(was *nodepool.Pool) bool { return was.ID == p.ID && documentOf(was) != old.app.document }
		if slices.ContainsFunc(old.pools, hadOwnObject) {
			return report.Findings{p.Finding(report.Warning, rules.ReferenceMissing, p.Locations.Pool,
				"the pool's cluster "+rules.Quote(p.ID.Cluster)+" is in BEFORE and not in AFTER; deleting it deletes every node",
				"keep the Kubernetes object, unless something else creates it")}
		}
	}
	return nil
}

func documentOf(p *nodepool.Pool) *manifest.Document { return p.Definition.(*definition).Document }

func (c *cluster) checkIngressRole(old *cluster) report.Findings {
	if c.app == nil || !c.app.enables("ingressNginx") || c.app.addon("ingressNginx").Get("exposeMethod").Value() == "LoadBalancer" {
		return nil
	}
	hasRole := func(p *nodepool.Pool) bool {
		return p.Max > 0 && slices.Contains(p.Definition.(*definition).Spec.Roles, ingressRole)
	}
	last := slices.IndexFunc(old.pools, hasRole)
	if last < 0 || slices.ContainsFunc(c.pools, hasRole) {
		return nil
	}
	finding := c.app.locateAddon("ingressNginx").Finding(report.Warning, rules.WorkloadStranded,
		"no pool of the input keeps the role "+ingressRole+", and the cluster's ingress traffic goes only to nodes with that role",
		"give a pool roles: ["+ingressRole+"]")
	finding.Pool = old.pools[last].Name
	return report.Findings{finding}
}

func (c *cluster) checkGPUOperator(old *cluster) report.Findings {
	if c.app == nil || c.app.enables("gpuOperator") || !old.app.enables("gpuOperator") {
		return nil
	}
	var findings report.Findings
	for _, p := range c.pools {
		if p.Node.HasGPUs(gpu.NVIDIA) {
			findings = append(findings, p.Finding(report.Warning, rules.NotEvaluated, c.app.locateAddon("gpuOperator"),
				"the GPU operator is turned off, so pods cannot use the pool's GPUs unless something else installs a driver and a device plugin",
				"keep the add-on enabled, or remove the pool's GPUs"))
		}
	}
	return findings
}
