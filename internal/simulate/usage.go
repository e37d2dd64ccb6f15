package simulate

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/report"
)

// amounts are of CPU, memory and GPUs.
type amounts [3]float64

func amountsOf(resources corev1.ResourceList) amounts {
	a := amounts{resources.Cpu().AsApproximateFloat64(), resources.Memory().AsApproximateFloat64()}
	for name, amount := range resources {
		if strings.HasSuffix(string(name), "/gpu") {
			a[2] += amount.AsApproximateFloat64()
		}
	}
	return a
}

func (s *scheduler) requests(pod *corev1.Pod) amounts {
	requests := resourcehelper.PodRequests(s.full.Admit(pod), resourcehelper.PodResourcesOptions{})
	a, shares := amountsOf(requests), requests[gpu.Share]
	a[2] += shares.AsApproximateFloat64() / gpu.SharesPerGPU
	return a
}

// addUsage says how full each pool ends up, its daemons and bound pods included.
func (s *scheduler) addUsage() {
	pools := make(map[string]*report.ScheduledPool, len(s.result.Pools))
	for i := range s.result.Pools {
		pools[s.result.Pools[i].Name] = &s.result.Pools[i]
	}
	add := func(pool, node string, requested, allocatable amounts) {
		p := pools[cmp.Or(pool, node)]
		for i, usage := range []*report.Usage{&p.CPU, &p.Memory, &p.GPUs} {
			usage.Requested += requested[i]
			usage.Allocatable += allocatable[i]
		}
	}
	for i, w := range s.model.Workloads {
		placements := s.solution.Placements(i)
		if len(placements) == 0 {
			continue
		}
		requests := s.requests(w.Pod)
		for _, placement := range placements {
			if node := placement.Node; node != nil {
				add(node.Pool, node.Name, requests, amounts{})
			}
		}
	}
	ofDaemon := map[*appsv1.DaemonSet]amounts{}
	for _, daemon := range s.model.Daemons {
		ofDaemon[daemon.DaemonSet] = s.requests(daemon.Pod)
	}
	for i := range s.solution.Nodes {
		node := &s.solution.Nodes[i]
		add(node.Pool, node.Name, amounts{}, amountsOf(node.Object().Status.Allocatable))
		for _, daemon := range node.DaemonSets {
			add(node.Pool, node.Name, ofDaemon[daemon], amounts{})
		}
		for _, pod := range s.model.set.Bound[node.Name] {
			add(node.Pool, node.Name, s.requests(pod), amounts{})
		}
	}
	for _, p := range s.pools {
		if own := pools[p.Name]; p.Node.Unsized != nil {
			own.CPU, own.Memory, own.GPUs = report.Usage{}, report.Usage{}, report.Usage{}
		}
	}
}
