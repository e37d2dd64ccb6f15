package simulate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// A sizedDaemon has what admission makes of a daemon's pod.
type sizedDaemon struct {
	*workload.Workload
	priority int32
	requests corev1.ResourceList
}

// CrowdedOut returns the daemons that fit a pool's node alone, but not beside the others.
func (c *Cluster) CrowdedOut(pool string) []*workload.Workload { return c.crowdedOut[pool] }

// crowdOut excludes daemons from each pool whose node cannot hold all of its own.
// Higher priorities get their room first.
func (c *Cluster) crowdOut(pools []scheduling.Pool) error {
	var daemons []sizedDaemon
	for _, daemon := range c.model.Daemons {
		if !takesRoom(daemon) {
			continue
		}
		pod := c.withoutPods.Admit(daemon.Pod)
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		daemons = append(daemons, sizedDaemon{daemon, *cmp.Or(pod.Spec.Priority, new(int32)), requests})
	}
	slices.SortStableFunc(daemons, func(a, b sizedDaemon) int { return cmp.Compare(b.priority, a.priority) })
	byPool := c.daemonsByPool(daemons, pools)
	for i, p := range pools {
		own := byPool[i]
		size := p.Allocatable
		if len(p.InstanceTypes) > 0 { // the most of each resource
			size = maps.Clone(c.pools[i].Node.Allocatable)
			c.model.addAssumed(size, c.pools[i], false)
		}
		if !c.exceedAllocatable(own, size) {
			continue
		}
		cluster := c.model.set.Cluster
		cluster.Pools = []scheduling.Pool{p}
		for _, daemon := range own {
			scheduler, err := compile(cluster)
			if err != nil {
				return err
			}
			explanation, _ := scheduler.Explain(daemon.Pod) // the model's daemons are valid
			if r := explanation.Rejected; len(r) > 0 && r[0].Reason == scheduling.ReasonResources && !c.model.asksForUnlisted(daemon.Pod) {
				c.unshare(daemon.Workload)
				c.excluded[daemon.Workload][p.Name] = &scheduling.Exclusion{Rejection: r[0]}
				c.crowdedOut[p.Name] = append(c.crowdedOut[p.Name], daemon.Workload)
			} else {
				cluster.DaemonSets = append(cluster.DaemonSets, daemon.DaemonSet)
			}
		}
	}
	return nil
}

func (c *Cluster) daemonsByPool(daemons []sizedDaemon, pools []scheduling.Pool) [][]sizedDaemon {
	byPool := make([][]sizedDaemon, len(pools))
	poolsOf := map[*workload.Workload][]int{}
	for _, daemon := range daemons {
		first := c.FirstLike(daemon.Workload)
		indices, known := poolsOf[first]
		for i := 0; i < len(pools) && !known; i++ {
			if c.excluded[first][pools[i].Name] == nil {
				indices = append(indices, i)
			}
		}
		poolsOf[first] = indices
		for _, i := range indices {
			byPool[i] = append(byPool[i], daemon)
		}
	}
	return byPool
}

// unshare gives a daemon exclusions of its own. Daemons that were alike may no longer be.
func (c *Cluster) unshare(daemon *workload.Workload) {
	c.excluded[daemon], c.firstLike = maps.Clone(c.excluded[daemon]), nil
}

func (c *Cluster) exceedAllocatable(daemons []sizedDaemon, allocatable corev1.ResourceList) bool {
	total := corev1.ResourceList{}
	for _, daemon := range daemons {
		for name, amount := range daemon.requests {
			sum := total[name]
			sum.Add(amount)
			if total[name] = sum; c.model.listed.Has(name) && sum.Cmp(allocatable[name]) > 0 {
				return true
			}
		}
	}
	return false
}
