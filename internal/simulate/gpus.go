package simulate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// removeUnusableGPUs takes the GPUs from each pool that lacks the software for them. Where
// the workloads have no device plugin at all, one is taken to run everywhere.
func (c *Cluster) removeUnusableGPUs(described []scheduling.Pool) {
	var daemons, discoverers []*workload.Workload
	for _, daemon := range c.model.Daemons {
		if daemon.GPU.Vendor != "" {
			daemons = append(daemons, daemon)
		} else if daemon.GPU.Discovers {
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
			removeResources(&described[i], func(name corev1.ResourceName) bool { return name == gpu.Share })
		}
		for _, daemon := range daemons {
			role := daemon.GPU
			missing, why := c.blocker(daemon, discoverers, p)
			if why == nil || !p.Node.HasGPUs(role.Vendor) {
				continue
			}
			// A pool that a driver does not select has its own, such as a Talos extension.
			if role.Prepares && IsMeantFor(why) || role.Advertises && !advertised[role.Vendor] {
				outage := c.GPUOutage(p.Name)
				if outage == nil {
					outage = &Outage{Effect: "has no usable GPU", vendor: role.Vendor}
					c.outages[p.Name] = append(c.outages[p.Name], outage)
				}
				outage.Missing, outage.causes = append(outage.Missing, missing), append(outage.causes, why)
				removeResources(&described[i], func(name corev1.ResourceName) bool { return gpu.VendorOf(name) == role.Vendor })
			}
		}
	}
}

// blocker returns why GPU software does not run on a pool, and which daemon that is about.
// The GPU operator starts nothing on a node until feature discovery has labelled it.
func (c *Cluster) blocker(daemon *workload.Workload, discoverers []*workload.Workload, p *nodepool.Pool) (*workload.Workload, *scheduling.Exclusion) {
	if why := c.excluded[daemon][p.Name]; why != nil || daemon.Kind != workload.KindClusterPolicy {
		return daemon, why
	}
	for key := range p.Node.Labels {
		if gpu.IsNVIDIADeviceLabel(key) {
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

// GPUOutage returns why pods cannot use a pool's GPUs, or nil if they can or it has none.
func (c *Cluster) GPUOutage(pool string) *Outage {
	return c.findOutage(pool, func(o *Outage) bool { return o.vendor != "" })
}

// GPUFindings warns of each daemon for want of which pods cannot use a pool's GPUs.
func (c *Cluster) GPUFindings(pool string) (findings report.Findings) {
	outage := c.GPUOutage(pool)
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
