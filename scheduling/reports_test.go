package scheduling_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// TestPublicReports has a case for each fault that users of other schedulers reported.
func TestPublicReports(t *testing.T) {
	for _, c := range []struct {
		name, link    string
		pools         []scheduling.Pool
		daemon        *corev1.Pod
		pods          []*corev1.Pod
		placed, nodes counts
	}{{
		name: "a PreferNoSchedule pool is used", link: "https://github.com/aws/karpenter-provider-aws/issues/1433",
		pools:  byPriority(pool("hard", "k:NoSchedule"), pool("soft", "k:PreferNoSchedule")),
		pods:   replicas(1, pod("web", "1")),
		placed: counts{"soft": 1}, nodes: counts{"soft": 1},
	}, {
		name: "the order of OR terms does not override priority", link: "https://github.com/aws/karpenter-provider-aws/issues/3569",
		pools:  byPriority(pool("first", "t=a"), pool("second", "t=b")),
		pods:   replicas(1, pod("web", "1", `affinity: {nodeAffinity: {REQUIRED: `+tBOrA+`}}`)),
		placed: counts{"first": 1}, nodes: counts{"first": 1},
	}, {
		name: "a preference for nodes outside the pools", link: "https://github.com/kubernetes-sigs/karpenter/issues/1265",
		pools:  byPriority(pool("only", "karpenter.sh/nodepool=only")),
		pods:   replicas(1, pod("web", "1", prefers(`{key: karpenter.sh/nodepool, operator: DoesNotExist}`))),
		placed: counts{"only": 1}, nodes: counts{"only": 1},
	}, {
		name: "a preference for the control plane", link: "https://github.com/kubernetes-sigs/karpenter/issues/1204",
		pools:  byPriority(pool("workers")),
		pods:   replicas(1, pod("web", "1", prefers(`{key: node-role.kubernetes.io/control-plane, operator: Exists}`))),
		placed: counts{"workers": 1}, nodes: counts{"workers": 1},
	}, {
		name: "spread leaves out pools that the pod cannot use", link: "https://github.com/kubernetes-sigs/karpenter/issues/2623",
		pools:  byPriority(pool("z0", "zone=z0", "t=a"), pool("z1", "zone=z1", "t=a"), pool("z2", "zone=z2", "t=b")),
		pods:   replicas(6, pod("web", "100m", `nodeSelector: {t: a}`, spreadWeb("zone", "DoNotSchedule", ""))),
		placed: counts{"z0": 3, "z1": 3}, nodes: counts{"z0": 1, "z1": 1},
	}, {
		name: "a daemon with OR terms counts on each pool", link: "https://github.com/kubernetes-sigs/karpenter/issues/1337",
		pools:  byPriority(pool("b", "t=b"), pool("a", "t=a")),
		daemon: pod("agent", "1", `affinity: {nodeAffinity: {REQUIRED: `+tAOrB+`}}`),
		pods:   replicas(2, pod("web", "2", `nodeSelector: {t: a}`)),
		placed: counts{"a": 2}, nodes: counts{"a": 2},
	}, {
		name: "a daemon with only a limit is not free", link: "https://github.com/aws/karpenter-provider-aws/issues/1573",
		pools:  byPriority(pool("small", "cpu~2"), pool("large")),
		daemon: pod("agent", "", `containers: [{name: c, resources: {limits: {cpu: 1}}}]`),
		pods:   replicas(1, pod("web", "1500m")),
		placed: counts{"large": 1}, nodes: counts{"large": 1},
	}, {
		name: "preferred anti-affinity adds no node", link: "https://github.com/kubernetes-sigs/karpenter/issues/1300",
		pools:  byPriority(pool("only")),
		pods:   replicas(10, pod("web", "100m", webSoftAntiAffinity)),
		placed: counts{"only": 10}, nodes: counts{"only": 1},
	}, {
		name: "attach limits hold on new nodes", link: "https://github.com/kubernetes-sigs/karpenter/issues/2891",
		pools:  byPriority(withAttachLimit(pool("only"), 2)),
		pods:   replicas(6, pod("web", "100m", ephemeralVolume)),
		placed: counts{"only": 6}, nodes: counts{"only": 3},
	}, {
		name: "the pool is chosen for the batch", link: "https://github.com/aws/karpenter-provider-aws/issues/5908",
		pools:  []scheduling.Pool{pool("a-small", "cpu~2"), pool("large", "cpu~16")},
		daemon: pod("agent", "1"),
		pods:   replicas(20, pod("web", "700m")),
		placed: counts{"large": 20}, nodes: counts{"large": 1},
	}, {
		name: "the pool is chosen for a batch with a spread", link: "https://github.com/aws/karpenter-provider-aws/issues/5908",
		pools:  []scheduling.Pool{pool("a-small", "cpu~2", "zone=a"), pool("large", "cpu~16", "zone=a")},
		daemon: pod("agent", "1"),
		pods:   replicas(20, pod("web", "700m", spreadWeb("zone", "DoNotSchedule", ""))),
		placed: counts{"large": 20}, nodes: counts{"large": 1},
	}, {
		name: "a preferred zone steers growth", link: "https://github.com/kubernetes/autoscaler/issues/7314",
		pools:  byPriority(pool("z0", "zone=z0"), pool("z1", "zone=z1")),
		pods:   replicas(1, pod("web", "1", prefers(`{key: zone, operator: In, values: [z1]}`))),
		placed: counts{"z1": 1}, nodes: counts{"z1": 1},
	}, {
		name: "a preferred zone that is unavailable", link: "https://github.com/kubernetes/autoscaler/issues/7314",
		pools:  byPriority(pool("z0", "zone=z0"), withMinMax(pool("z1", "zone=z1"), 0, 0)),
		pods:   replicas(1, pod("web", "1", prefers(`{key: zone, operator: In, values: [z1]}`))),
		placed: counts{"z0": 1}, nodes: counts{"z0": 1},
	}, {
		name: "pools at zero are in a spread", link: "https://github.com/Azure/AKS/issues/2389",
		pools:  byPriority(pool("z0", "zone=z0"), pool("z1", "zone=z1"), pool("z2", "zone=z2")),
		pods:   replicas(6, pod("web", "100m", spreadWeb("zone", "DoNotSchedule", ""))),
		placed: counts{"z0": 2, "z1": 2, "z2": 2}, nodes: counts{"z0": 1, "z1": 1, "z2": 1},
	}} {
		t.Run(c.name, func(t *testing.T) {
			t.Log(c.link)
			cluster := scheduling.Cluster{Pools: c.pools, StorageClasses: diskClass()}
			if c.daemon != nil {
				cluster.DaemonSets = []*appsv1.DaemonSet{daemonSet(c.daemon)}
			}
			solution := solve(t, compile(t, cluster), c.pods...)
			equal(t, placed(solution), c.placed)
			equal(t, solution.NewNodes, c.nodes)
		})
	}
}
