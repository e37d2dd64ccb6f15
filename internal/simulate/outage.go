package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// Outage says why pods cannot use the GPUs that a pool's machines have.
type Outage struct {
	Vendor string
	// Missing are the daemons that do not run there.
	Missing []*workload.Workload
	// causes has the reason for each.
	causes []*scheduling.Exclusion
}

// withdrawGPUs takes the GPUs from each pool that lacks the software for them. Where
// the workloads have no device plugin at all, one is taken to run everywhere.
func (c *Cluster) withdrawGPUs(described []scheduling.Pool) {
	var daemons, discoverers []*workload.Workload
	for _, daemon := range c.model.Daemons {
		if daemon.GPU.Vendor != "" {
			daemons = append(daemons, daemon)
		} else if daemon.DiscoversFeatures() {
			discoverers = append(discoverers, daemon)
		}
	}
	for i, p := range c.pools {
		advertised, shared := map[string]bool{}, !c.model.hasHAMi
		for _, daemon := range daemons {
			if _, why := c.blocker(daemon, discoverers, p); why == nil && daemon.GPU.Advertises {
				advertised[daemon.GPU.Vendor], shared = true, shared || daemon.GPU.Shares
			}
		}
		if !shared {
			delete(described[i].Allocatable, gpuShare)
		}
		for _, daemon := range daemons {
			role := daemon.GPU
			missing, why := c.blocker(daemon, discoverers, p)
			if why == nil || !HasGPUs(p, role.Vendor) {
				continue
			}
			// A pool that a driver does not select has its own, such as a Talos extension.
			if role.Prepares && IsMeantFor(why) || role.Advertises && !advertised[role.Vendor] {
				outage := cmp.Or(c.outages[p.Name], &Outage{Vendor: role.Vendor})
				outage.Missing, outage.causes = append(outage.Missing, missing), append(outage.causes, why)
				c.outages[p.Name] = outage
				maps.DeleteFunc(described[i].Allocatable, func(name corev1.ResourceName, _ resource.Quantity) bool { return vendorOf(name) == role.Vendor })
			}
		}
	}
}

// blocker returns why GPU software does not run on a pool, and which daemon that is about.
// The GPU operator starts nothing on a node until feature discovery has labelled it.
func (c *Cluster) blocker(daemon *workload.Workload, discoverers []*workload.Workload, p *pool.Pool) (*workload.Workload, *scheduling.Exclusion) {
	if why := c.excluded[daemon][p.Name]; why != nil || daemon.Kind != workload.KindClusterPolicy {
		return daemon, why
	}
	for key := range p.Nodes.Labels {
		if strings.HasSuffix(key, nvidiaPCISuffix) {
			return daemon, nil
		}
	}
	var why *scheduling.Exclusion
	for _, discoverer := range discoverers {
		switch excluded := c.excluded[discoverer][p.Name]; {
		case excluded == nil:
			return daemon, nil
		case why == nil && IsMeantFor(excluded):
			daemon, why = discoverer, excluded
		}
	}
	return daemon, why
}

// IsMeantFor reports whether a daemon selects the pool that excludes it.
func IsMeantFor(why *scheduling.Exclusion) bool {
	return why.Reason == scheduling.ReasonTaint || why.Reason == scheduling.ReasonResources
}

// Outage returns why pods cannot use a pool's GPUs, or nil if they can or it has none.
func (c *Cluster) Outage(pool string) *Outage { return c.outages[pool] }

// Blame returns the outage behind a pod's rejection, or nil if there is none.
func (c *Cluster) Blame(pod *corev1.Pod, rejection scheduling.Rejection) *Outage {
	outage := c.outages[rejection.Pool]
	if outage == nil || rejection.Reason != scheduling.ReasonResources ||
		!slices.ContainsFunc(requested(pod), func(name corev1.ResourceName) bool { return vendorOf(name) == outage.Vendor }) {
		return nil
	}
	return outage
}

// OutageFindings warns of each daemon for want of which pods cannot use a pool's GPUs.
func (c *Cluster) OutageFindings(pool string) (findings report.Findings) {
	outage := c.outages[pool]
	if outage == nil {
		return nil
	}
	for i, daemon := range outage.Missing {
		why := outage.causes[i]
		finding := daemon.Finding(report.Warning, rules.GPUUnavailable, daemon.Field(FieldOf(why.Reason)),
			fmt.Sprintf("pods cannot use the pool's GPUs without %s: %s", daemon.Object(), why.Message()), Remedy(why))
		finding.Pool = pool
		findings = append(findings, finding)
	}
	return findings
}
