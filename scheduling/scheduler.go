package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/disruption"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Scheduler is a compiled [Cluster]. It never changes: each question starts
// from the cluster as it was given.
type Scheduler struct {
	_       [0]func() // not comparable
	cluster *filter.Cluster

	budgets     []*policyv1.PodDisruptionBudget
	controllers []disruption.Controller
}

// New compiles a cluster. It returns every fault in it, with paths such as
// pools[2].allocatable[cpu], and then no Scheduler. To go on despite an invalid
// DaemonSet, use [Cluster.WithoutInvalidDaemonSets].
func New(cluster Cluster) (*Scheduler, field.ErrorList) {
	if errs := validateCluster(&cluster); len(errs) > 0 {
		return nil, errs
	}
	in := filter.Input{
		DaemonSets:      cluster.DaemonSets,
		DeviceResources: sets.New[corev1.ResourceName](),
		Namespaces:      cluster.Namespaces,
		Admission:       podspec.NewAdmission(cluster.PriorityClasses, cluster.RuntimeClasses),
		Storage:         podspec.NewStorage(cluster.PersistentVolumeClaims, cluster.PersistentVolumes, cluster.StorageClasses),
	}
	for _, class := range cluster.DeviceClasses {
		if name := class.Spec.ExtendedResourceName; name != nil {
			in.DeviceResources.Insert(corev1.ResourceName(*name))
		}
	}
	pools := make(map[string]*Pool, len(cluster.Pools))
	for i := range cluster.Pools {
		pools[cluster.Pools[i].Name] = &cluster.Pools[i]
		in.Pools = append(in.Pools, newPool(&cluster.Pools[i]))
	}
	for _, n := range cluster.Nodes {
		if pool := pools[n.Pool]; n.isStarting(pool) {
			n = n.onceReady(pool)
		}
		in.Nodes = append(in.Nodes, filter.ExistingNode{
			Object: n.Object, Pool: n.Pool, Pods: n.Pods, AttachLimits: n.AttachLimits, Starting: n.Starting,
		})
	}
	s := &Scheduler{cluster: filter.NewCluster(in), budgets: slices.Clone(cluster.PodDisruptionBudgets)}
	for _, c := range cluster.Controllers {
		s.controllers = append(s.controllers, disruption.Controller(c))
	}
	return s, nil
}

func newPool(p *Pool) *filter.Pool {
	pool := &filter.Pool{
		Name: p.Name, Labels: p.Labels, UnknownLabels: p.UnknownLabels, Taints: p.Taints, AttachLimits: p.AttachLimits,
		Priority: p.Priority, MinNodes: p.MinNodes, MaxNodes: filter.Unlimited, Limits: p.Limits,
		InstanceTypes: make([]filter.InstanceType, max(len(p.InstanceTypes), 1)),
	}
	if p.MaxNodes != nil {
		pool.MaxNodes = min(*p.MaxNodes, filter.Unlimited)
	}
	for i, t := range p.sizes() {
		pool.InstanceTypes[i] = filter.InstanceType{Name: t.Name, Labels: t.Labels, Allocatable: t.Allocatable, Price: t.Price}
	}
	return pool
}

// compile takes a valid pod.
func (s *Scheduler) compile(pod *corev1.Pod) *filter.Pod {
	spec := s.cluster.Compiler.Compile(pod)
	return s.cluster.NewPod(spec, s.cluster.NewNodeRules(spec.NodeRules))
}
