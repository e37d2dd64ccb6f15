package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/resource"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodekit/nodekit/scheduling"
)

// checkPods requires that every pod is placed once, and within its rules. It
// knows the rules that the loads use: an anti-affinity is on the hostname, a
// spread is over all zones, and both select the pod's own workload.
func checkPods(nodes []node, p problem) error {
	placed := sets.New[string]()
	for _, n := range nodes {
		if err := checkNode(n); err != nil {
			return fmt.Errorf("a node of type %s: %w", n.Name, err)
		}
		for _, pod := range n.pods {
			if placed.Has(pod.Name) {
				return fmt.Errorf("%s is placed twice", pod.Name)
			}
			placed.Insert(pod.Name)
		}
	}
	if placed.Len() != p.size {
		return fmt.Errorf("%d pods were not placed", p.size-placed.Len())
	}
	return checkSpreads(nodes, p.pools)
}

func checkNode(n node) error {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(n.pool.Labels, n.Labels)}}
	isHard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	used := map[corev1.ResourceName]int64{corev1.ResourcePods: 1000 * int64(len(n.pods))}
	replicas := map[string]int{}
	for _, pod := range n.pods {
		replicas[pod.Labels["app"]]++
	}
	for _, pod := range n.pods {
		if ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(object); !ok {
			return fmt.Errorf("%s does not select it", pod.Name)
		}
		taint, found := helpers.FindMatchingUntoleratedTaint(logr.Discard(), n.pool.Taints, pod.Spec.Tolerations, isHard, false)
		if found {
			return fmt.Errorf("%s does not tolerate %s", pod.Name, taint.ToString())
		}
		if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil && replicas[pod.Labels["app"]] > 1 {
			return fmt.Errorf("%s is beside another replica", pod.Name)
		}
		for name, quantity := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
			used[name] += quantity.MilliValue()
		}
	}
	for name, milli := range used {
		if size := n.Allocatable[name]; milli > size.MilliValue() {
			return fmt.Errorf("its pods need more than its %s %s", &size, name)
		}
	}
	return nil
}

func checkSpreads(nodes []node, pools []scheduling.Pool) error {
	zones := map[string]int{}
	for _, pool := range pools {
		zones[pool.Labels[corev1.LabelTopologyZone]] = 0
	}
	counts, maxSkew := map[string]map[string]int{}, map[string]int{}
	for _, n := range nodes {
		for _, pod := range n.pods {
			for _, spread := range pod.Spec.TopologySpreadConstraints {
				app := pod.Labels["app"]
				if counts[app] == nil {
					counts[app], maxSkew[app] = maps.Clone(zones), int(spread.MaxSkew)
				}
				counts[app][n.pool.Labels[corev1.LabelTopologyZone]]++
			}
		}
	}
	for app, byZone := range counts {
		if sorted := slices.Sorted(maps.Values(byZone)); sorted[len(sorted)-1]-sorted[0] > maxSkew[app] {
			return fmt.Errorf("%s is spread as %v", app, byZone)
		}
	}
	return nil
}

func checkMaxNodes(nodes []node, pools []scheduling.Pool) error {
	sizes := map[string]int{}
	for _, n := range nodes {
		sizes[n.pool.Name]++
	}
	for _, pool := range pools {
		if pool.MaxNodes != nil && sizes[pool.Name] > *pool.MaxNodes {
			return fmt.Errorf("pool %s has %d nodes, and may have %d", pool.Name, sizes[pool.Name], *pool.MaxNodes)
		}
	}
	return nil
}
