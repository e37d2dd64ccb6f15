package scheduling

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Scheduler is a compiled [Cluster]. It never changes: each question starts
// from the cluster as it was given.
type Scheduler struct {
	// sites holds the pools, by priority and name, and then the existing nodes.
	sites []*site
	pools []*site
	// start has the site of each node that is there before any pod is placed.
	start []*site

	index      siteIndex
	dimensions map[dimensionKey]int
	// extended says, from dimension 1 on, which are devices.
	extended []bool
	storage  storage
	guards   []*guard
	// doubtfulGuards are those on a label that some pools cannot know.
	doubtfulGuards termIndex[*guard]
	// hostnames are the names that a simulated node must not take.
	hostnames sets.Set[string]

	namespaces      map[string]map[string]string
	runtimeClasses  map[string]*nodev1.RuntimeClass
	priorities      map[string]int32
	defaultPriority int32
}

// A site is a place that rules are evaluated against once: a pool, standing
// for all its simulated nodes, or one existing node.
type site struct {
	index  int
	name   string
	labels map[string]string
	taints []corev1.Taint
	// pool is the site's own pool, or the pool that an existing node is in.
	pool *Pool
	// object is nil for a pool.
	object *corev1.Node
	// size is the number of nodes that a pool starts with, and limit its maximum.
	size, limit int

	allocatable room
	// vacancy is what is left beside the residents.
	vacancy
	residents []*resident
	daemons   []*appsv1.DaemonSet
}

func (s *site) isPool() bool { return s.object == nil }

func (s *site) poolName() string {
	if s.pool == nil {
		return ""
	}
	return s.pool.Name
}

func (s *site) nodeName() string {
	if s.isPool() {
		return ""
	}
	return s.name
}

func (s *site) priority() int {
	if s.pool == nil {
		return 0
	}
	return s.pool.Priority
}

// A resident is a pod that is on a node before the batch: a bound pod or a daemon.
type resident struct {
	namespace   string
	labels      map[string]string
	terminating bool
}

// A guard is a required anti-affinity term of residents, with the site of each of them.
type guard struct {
	term  *podTerm
	sites []*site
}

// New compiles a cluster. It returns every fault in it, with paths such as
// pools[2].allocatable[cpu], and then no Scheduler.
func New(cluster Cluster) (*Scheduler, field.ErrorList) {
	if errs := validateCluster(&cluster); len(errs) > 0 {
		return nil, errs
	}
	s := &Scheduler{storage: newStorage(&cluster)}
	s.addClasses(&cluster)
	nodes := s.addSites(&cluster)
	s.index = newSiteIndex(s.sites)
	s.addResidents(nodes, cluster.DaemonSets)
	return s, nil
}

func (s *Scheduler) addClasses(cluster *Cluster) {
	s.namespaces = make(map[string]map[string]string, len(cluster.Namespaces))
	for _, namespace := range cluster.Namespaces {
		s.namespaces[namespace.Name] = namespace.Labels
	}
	s.runtimeClasses = make(map[string]*nodev1.RuntimeClass, len(cluster.RuntimeClasses))
	for _, class := range cluster.RuntimeClasses {
		s.runtimeClasses[class.Name] = class
	}
	// Every API server creates these two.
	s.priorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
	hasDefault := false
	for _, class := range cluster.PriorityClasses {
		s.priorities[class.Name] = class.Value
		if class.GlobalDefault && (!hasDefault || class.Value < s.defaultPriority) {
			s.defaultPriority, hasDefault = class.Value, true
		}
	}
}

// addSites returns the existing nodes in the order of their sites.
func (s *Scheduler) addSites(cluster *Cluster) []Node {
	pools := slices.Clone(cluster.Pools)
	slices.SortFunc(pools, func(a, b Pool) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	s.addDimensions(cluster)
	add := func(added *site, allocatable corev1.ResourceList, attachLimits map[string]int) {
		added.index = len(s.sites)
		added.allocatable = s.newRoom(allocatable, attachLimits)
		added.room = added.allocatable.clone()
		s.sites = append(s.sites, added)
	}

	byName := make(map[string]*site, len(pools))
	for i := range pools {
		pool := &pools[i]
		added := &site{name: pool.Name, labels: pool.Labels, taints: pool.Taints, pool: pool, limit: unlimited}
		if _, ok := pool.Labels[corev1.LabelHostname]; ok {
			added.labels = maps.Clone(pool.Labels)
			delete(added.labels, corev1.LabelHostname)
		}
		if pool.MaxNodes != nil {
			added.limit = *pool.MaxNodes
		}
		byName[pool.Name] = added
		add(added, pool.Allocatable, pool.AttachLimits)
	}
	s.pools = slices.Clip(s.sites)

	priority := func(node Node) int {
		if owner := byName[node.Pool]; owner != nil {
			return owner.priority()
		}
		return 0
	}
	nodes := slices.Clone(cluster.Nodes)
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(priority(b), priority(a)), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	s.hostnames = sets.New[string]()
	for _, node := range nodes {
		object := node.Object
		added := &site{name: object.Name, labels: object.Labels, taints: object.Spec.Taints, object: object}
		if owner := byName[node.Pool]; owner != nil {
			added.pool = owner.pool
			owner.size++
		}
		add(added, object.Status.Allocatable, node.AttachLimits)
		s.start = append(s.start, added)
		s.hostnames.Insert(object.Name, object.Labels[corev1.LabelHostname])
	}
	for _, pool := range s.pools {
		for ; pool.size < pool.pool.MinNodes; pool.size++ {
			s.start = append(s.start, pool)
		}
	}
	return nodes
}

func (s *Scheduler) addResidents(nodes []Node, daemonSets []*appsv1.DaemonSet) {
	guards := map[string]*guard{}
	// settle compiles a pod and returns the function that puts it on a site.
	settle := func(pod *corev1.Pod) func(*site) {
		r := &resident{namespace: namespaceOf(pod), labels: pod.Labels, terminating: pod.DeletionTimestamp != nil}
		need := s.newDemand(pod, true, func(string) bool { return true })
		terms := requiredAntiAffinity(pod)
		return func(at *site) {
			at.take(need, 1)
			at.residents = append(at.residents, r)
			for _, term := range terms {
				if guards[term.id] == nil {
					guards[term.id] = &guard{term: term}
				}
				guards[term.id].sites = append(guards[term.id].sites, at)
			}
		}
	}

	type daemonAt struct {
		namespace, name string
		site            int
	}
	running := sets.New[daemonAt]()
	for i, node := range nodes {
		at := s.sites[len(s.pools)+i]
		for _, pod := range node.Pods {
			if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				continue
			}
			settle(pod)(at)
			for _, owner := range pod.OwnerReferences {
				if owner.Kind == "DaemonSet" {
					running.Insert(daemonAt{namespaceOf(pod), owner.Name, at.index})
				}
			}
		}
	}

	daemonSets = slices.Clone(daemonSets)
	slices.SortStableFunc(daemonSets, func(a, b *appsv1.DaemonSet) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, daemonSet := range daemonSets {
		pod := daemonPod(daemonSet)
		put := settle(pod)
		for i := range s.daemonRules(pod).allowed.all() {
			if !running.Has(daemonAt{pod.Namespace, daemonSet.Name, i}) {
				put(s.sites[i])
				s.sites[i].daemons = append(s.sites[i].daemons, daemonSet)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(guards)) {
		s.guards = append(s.guards, guards[id])
		if s.index.unknownAt(guards[id].term.key) != nil {
			s.doubtfulGuards.add(guards[id].term, guards[id])
		}
	}
}

func namespaceOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Namespace, corev1.NamespaceDefault)
}
