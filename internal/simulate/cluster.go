package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// Cluster is one version of the pools. In its answers, a Node is the pool of its name.
type Cluster struct {
	model *Model
	pools []*nodepool.Pool
	// described are the pools as the engine sees them.
	described []scheduling.Pool
	// The same pools, compiled three times: with no pods, with the daemons, and in full, with the
	// starting nodes and bound pods too.
	withoutPods, daemonsOnly, full *scheduling.Scheduler
	// outages has, by pool, what pods cannot use there for want of a daemon.
	outages map[string][]*Outage
	// excluded and caveats have the verdicts on each of the model's daemons.
	excluded map[*workload.Workload]map[string]*scheduling.Exclusion
	caveats  map[*workload.Workload][]scheduling.Caveat
	// firstLike has the first daemon with the same pod, whose verdicts a daemon shares.
	firstLike map[*workload.Workload]*workload.Workload
	// crowdedOut has, by pool, the daemons that fit a node alone but not beside the others.
	crowdedOut map[string][]*workload.Workload
}

// Cluster compiles pools that have a size and have passed CheckPools.
func (m *Model) Cluster(pools []*nodepool.Pool) (*Cluster, error) {
	c := &Cluster{
		model: m, pools: pools, outages: map[string][]*Outage{}, crowdedOut: map[string][]*workload.Workload{},
		excluded: map[*workload.Workload]map[string]*scheduling.Exclusion{}, caveats: map[*workload.Workload][]scheduling.Caveat{},
	}
	described := make([]scheduling.Pool, len(pools))
	for i, p := range pools {
		described[i] = m.enginePool(p)
	}
	var err error
	if c.withoutPods, err = compile(m.describe(startingEmpty(described), nil)); err != nil {
		return nil, err
	}
	c.explainDaemons()
	// Which daemon is crowded out is partly chance, so no pool loses its GPUs for it.
	alone := startingEmpty(described)
	c.removeUnusableGPUs(described)
	c.blockUnmountableVolumes(described)
	c.keepStartupTaints(described)
	if err := c.crowdOut(alone); err != nil {
		return nil, err
	}
	c.described = described
	if c.daemonsOnly, err = compile(m.withDaemons(m.describe(startingEmpty(described), isDaemonPod))); err != nil {
		return nil, err
	}
	c.full, err = compile(m.withDaemons(m.describe(c.withPrices(described), func(*corev1.Pod) bool { return true })))
	return c, err
}

// Description returns the pools, the DaemonSets and what pods refer to, for a simulation of the caller's own.
func (c *Cluster) Description() scheduling.Cluster {
	return c.model.withDaemons(c.model.describe(c.model.withUniqueTypeNames(c.described), nil))
}

func compile(cluster scheduling.Cluster) (*scheduling.Scheduler, error) {
	if len(cluster.Nodes) == 0 {
		cluster.PersistentVolumes = withoutHosts(cluster.PersistentVolumes)
	}
	scheduler, errs := scheduling.New(cluster)
	if len(errs) > 0 {
		return nil, fmt.Errorf("simulating the pools: %w", errs.ToAggregate())
	}
	return scheduler, nil
}

func startingEmpty(pools []scheduling.Pool) []scheduling.Pool {
	pools = slices.Clone(pools)
	for i := range pools {
		pools[i].MinNodes = 0
	}
	return pools
}

func isDaemonPod(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" })
}

// describe puts on each node the bound pods that pass keep, which may be nil for none.
func (m *Model) describe(pools []scheduling.Pool, keep func(*corev1.Pod) bool) scheduling.Cluster {
	cluster := m.set.Cluster
	cluster.Pools = pools
	for _, node := range m.nodes {
		for _, pod := range m.set.Bound[node.Object.Name] {
			if keep != nil && keep(pod) {
				node.Pods = append(node.Pods, pod)
			}
		}
		if gpus := node.Object.Status.Allocatable[gpu.NVIDIAResource]; !gpus.IsZero() && len(m.assumed) > 0 {
			node.Object = node.Object.DeepCopy()
			for name := range m.assumed {
				node.Object.Status.Allocatable[name] = unlimitedQuantity()
			}
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	return cluster
}

func (m *Model) withDaemons(cluster scheduling.Cluster) scheduling.Cluster {
	for _, daemon := range m.Daemons {
		if takesRoom(daemon) {
			cluster.DaemonSets = append(cluster.DaemonSets, daemon.DaemonSet)
		}
	}
	return cluster
}

// takesRoom leaves out the GPU operator's policy, which does not say how many pods it has, or how large.
func takesRoom(daemon *workload.Workload) bool {
	return daemon.Kind != workload.KindClusterPolicy && !daemon.Alternative
}

// Exclusions returns, by pool, why one of the model's daemons does not run there.
// Beyond the DaemonSet controller's reasons, its pod may find no room on a node.
func (c *Cluster) Exclusions(daemon *workload.Workload) (map[string]*scheduling.Exclusion, []scheduling.Caveat) {
	return c.excluded[daemon], c.caveats[daemon]
}

// FirstLike returns the first daemon that has the same Exclusions, which may be the daemon itself.
func (c *Cluster) FirstLike(daemon *workload.Workload) *workload.Workload {
	return cmp.Or(c.firstLike[daemon], daemon)
}

// explainDaemons asks once for equal pods, since each answer is as long as the list of pools.
func (c *Cluster) explainDaemons() {
	c.firstLike = make(map[*workload.Workload]*workload.Workload, len(c.model.Daemons))
	bySpec := map[string]*workload.Workload{}
	for _, daemon := range c.model.Daemons {
		spec, err := daemon.Pod.Spec.Marshal()
		key := daemon.Kind + "/" + daemon.Namespace + "/" + string(spec)
		if first := bySpec[key]; first != nil && err == nil {
			c.firstLike[daemon], c.excluded[daemon], c.caveats[daemon] = first, c.excluded[first], c.caveats[first]
			continue
		}
		bySpec[key] = daemon
		c.excluded[daemon], c.caveats[daemon] = c.exclusionsAlone(daemon)
	}
}

func (c *Cluster) exclusionsAlone(daemon *workload.Workload) (map[string]*scheduling.Exclusion, []scheduling.Caveat) {
	explanation, _ := c.withoutPods.ExplainDaemonSet(daemon.DaemonSet) // the model's daemons are valid
	excluded := make(map[string]*scheduling.Exclusion, len(explanation.Excluded))
	for i := range explanation.Excluded {
		e := &explanation.Excluded[i]
		e.Pool = cmp.Or(e.Pool, e.Node)
		excluded[e.Pool] = e
	}
	if daemon.Kind == workload.KindClusterPolicy {
		return excluded, nil
	}
	if c.model.asksForUnlisted(daemon.Pod) {
		return excluded, explanation.NotEvaluated
	}
	for _, rejection := range c.explain(c.withoutPods, daemon.Pod).Rejected {
		if rejection.Reason == scheduling.ReasonResources && excluded[rejection.Pool] == nil {
			excluded[rejection.Pool] = &scheduling.Exclusion{Rejection: rejection}
		}
	}
	return excluded, explanation.NotEvaluated
}

// Explain says where a valid pod would fit on a node that holds only its daemons.
func (c *Cluster) Explain(pod *corev1.Pod) scheduling.Explanation {
	return c.requireCSIPlugins(pod, c.explain(c.daemonsOnly, pod))
}

func (c *Cluster) explain(scheduler *scheduling.Scheduler, pod *corev1.Pod) scheduling.Explanation {
	explanation, _ := scheduler.Explain(pod)
	if len(c.model.nodes) == 0 {
		return explanation
	}
	onNodes, _ := scheduler.ExplainNodes(pod)
	for _, fit := range onNodes.Feasible {
		fit.Pool = fit.Node
		explanation.Feasible = append(explanation.Feasible, fit)
	}
	for _, rejection := range onNodes.Rejected {
		rejection.Pool = rejection.Node
		explanation.Rejected = append(explanation.Rejected, rejection)
	}
	return explanation
}

// Why words a pod's rejection, to follow the name of the pool.
func (c *Cluster) Why(pod *corev1.Pod, rejection scheduling.Rejection) string {
	if outage := c.OutageBehind(pod, rejection); outage != nil {
		return outage.Effect + " without " + outage.Missing[0].Name
	}
	return strings.TrimPrefix(rejection.Message(), subject(rejection))
}

// subject is how the engine starts a rejection's message.
func subject(rejection scheduling.Rejection) string {
	if rejection.Node != "" {
		return "node " + rejection.Node + " "
	}
	return "pool " + rejection.Pool + " "
}

// Solution says where the pods go.
type Solution struct {
	*scheduling.Solution
	// starts has the index in the batch of each workload's first pod, and then the batch's size.
	starts []int
}

// Solve places the replicas that need a node. The only error is the context's.
func (c *Cluster) Solve(ctx context.Context) (*Solution, error) { return c.SolveWith(ctx, nil) }

// SolveWith is Solve with other pods for some of the model's workloads, by their indices.
func (c *Cluster) SolveWith(ctx context.Context, other map[int]*corev1.Pod) (*Solution, error) {
	return c.solve(ctx, other, nil)
}

// SolveWithout is Solve with so many fewer pods of some workloads, by their Object.
func (c *Cluster) SolveWithout(ctx context.Context, fewer map[string]int) (*Solution, error) {
	return c.solve(ctx, nil, fewer)
}

func (c *Cluster) solve(ctx context.Context, other map[int]*corev1.Pod, fewer map[string]int) (*Solution, error) {
	var pods []*corev1.Pod
	starts := []int{0}
	for index, w := range c.model.Workloads {
		count := w.Pending() - fewer[w.Object()]
		for i := 0; i < count && !w.Invalid; i++ {
			pods = append(pods, w.Replica(cmp.Or(other[index], w.Pod), i))
		}
		starts = append(starts, len(pods))
	}
	solution, err := c.full.Solve(ctx, pods)
	if err != nil {
		return nil, err
	}
	return &Solution{solution, starts}, nil
}

// Placements returns those of the model's workload at an index.
func (s *Solution) Placements(index int) []scheduling.Placement {
	return s.Pods[s.starts[index]:s.starts[index+1]]
}

// Unplaced counts the pods of a workload that found no node, and returns one of them.
// A nil Solution has none.
func (s *Solution) Unplaced(index int) (count int, example scheduling.Placement) {
	if s == nil {
		return 0, example
	}
	for _, placement := range s.Placements(index) {
		if placement.Node == nil {
			count, example = count+1, placement
		}
	}
	return count, example
}

// AtZero returns a scheduler for the pools that scale from zero, as the autoscaler
// expects their nodes to be. It is nil if there is no such pool.
func (c *Cluster) AtZero() (*scheduling.Scheduler, error) {
	cluster := c.model.withDaemons(c.model.set.Cluster)
	for _, p := range c.pools {
		if p.ScalesFromZero() {
			expected := nodepool.NodeTemplate{Labels: p.Advertised.Labels}
			cluster.Pools = append(cluster.Pools, scheduling.Pool{
				Name: p.Name, Labels: expected.AllLabels(), Taints: nodepool.ValidTaints(p.Advertised.Taints), Allocatable: p.Advertised.Allocatable,
			})
		}
	}
	if len(cluster.Pools) == 0 {
		return nil, nil
	}
	return compile(cluster)
}
