package bootstraptest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/rules"
)

// Invalid is a pool with one fault.
type Invalid struct {
	Pool bootstrap.Pool
	// Rule is the name of the rule that the pool breaks, such as label-owned.
	// It is the Origin of the one error from [bootstrap.Policy.Resolve].
	Rule string
}

// InvalidPool generates pools that the default [bootstrap.Policy] refuses. Each is
// a valid pool with one fault added, in its roles, labels or taints.
func InvalidPool() *rapid.Generator[bootstrap.Pool] {
	return rapid.Map(InvalidPoolFor(bootstrap.Policy{}), func(invalid Invalid) bootstrap.Pool { return invalid.Pool })
}

// InvalidPoolFor is [InvalidPool] for a policy of your own, and names the rule that
// each pool breaks. Name in keys those that the policy reserves, and some pools
// break the rule with them. The other keys are used as in [ValidPoolFor].
func InvalidPoolFor(policy bootstrap.Policy, keys ...string) *rapid.Generator[Invalid] {
	byRule := faults(keys)
	for rule, list := range byRule {
		// The policy may allow a key that the default refuses, or refuse it for a second reason.
		byRule[rule] = slices.DeleteFunc(list, func(fault bootstrap.Pool) bool { return !breaksOnly(policy, fault, rule) })
	}
	maps.DeleteFunc(byRule, func(_ string, list []bootstrap.Pool) bool { return len(list) == 0 })
	ruleNames, pools := rapid.SampledFrom(slices.Sorted(maps.Keys(byRule))), ValidPoolFor(policy, keys...)

	return rapid.Custom(func(t *rapid.T) Invalid {
		rule := ruleNames.Draw(t, "rule")
		fault := rapid.SampledFrom(byRule[rule]).Draw(t, "fault")
		pool := pools.Draw(t, "pool")
		pool.Roles = append(pool.Roles, fault.Roles...)
		for _, taint := range fault.Taints {
			pool.Taints = append(pool.Taints, *taint.DeepCopy())
		}
		for _, key := range slices.Sorted(maps.Keys(fault.Labels)) {
			if len(pool.Labels) <= rules.MaxEntries { // one past the limit is the hardest case
				pool.Labels[key] = fault.Labels[key]
			}
		}
		return Invalid{Pool: pool, Rule: rule}
	})
}

func breaksOnly(policy bootstrap.Policy, pool bootstrap.Pool, rule string) bool {
	_, errs := policy.Resolve(pool, nil)
	return len(errs) == 1 && errs[0].Origin == rule
}

func ownedLabelKeys() []string {
	return []string{
		"kubernetes.io/hostname", "topology.kubernetes.io/zone", "cluster.x-k8s.io/cluster-name",
		"extensions.talos.dev/schematic", "feature.node.kubernetes.io/pci-10de.present", "nvidia.com/gpu.present",
	}
}

func noRouteLabelKeys() []string {
	return []string{"app.kubernetes.io/name", "k8s.io/a", "xnode.kubernetes.io/on", "a.node-role.kubernetes.io/db", "node.cluster.x.k8s.io/010"}
}

func reservedTaintKeys() []string {
	return []string{
		"node.kubernetes.io/not-ready", "node-role.kubernetes.io/control-plane", "k8s.io/a",
		"node.cluster.x-k8s.io/uninitialized", "ToBeDeletedByClusterAutoscaler",
	}
}

// faults returns, by rule, pools that hold nothing but a fault. reserved are keys
// that a policy may reserve.
func faults(reserved []string) map[string][]bootstrap.Pool {
	const unused = "fault.example.com/key" // a valid key that no valid pool has
	badNames := []string{"a b", " a", "a,b", "a=b", "a:b", "-a", "a.", "é", "a\n", `"a"`, "$a", strings.Repeat("x", 64)}
	badValues := slices.Concat(badNames, []string{"ml/vision"})
	badKeys := slices.Concat(badNames, []string{"", "/a", "example.com/", "a/b/c", "Example.com/a", "a..b/c", strings.Repeat("d", 254) + "/a"})

	each := func(texts []string, fault func(string) bootstrap.Pool) []bootstrap.Pool {
		pools := make([]bootstrap.Pool, len(texts))
		for i, text := range texts {
			pools[i] = fault(text)
		}
		return pools
	}
	withTaints := func(list ...corev1.Taint) bootstrap.Pool { return bootstrap.Pool{Taints: list} }
	labelKey := func(key string) bootstrap.Pool { return bootstrap.Pool{Labels: map[string]string{key: "v"}} }
	taintKey := func(key string) bootstrap.Pool { return withTaints(corev1.Taint{Key: key, Effect: "NoSchedule"}) }
	tooMany := bootstrap.Pool{Labels: map[string]string{}}
	for i := range rules.MaxEntries + 1 {
		tooMany.Labels[unused+strconv.Itoa(i)] = ""
	}

	return map[string][]bootstrap.Pool{
		rules.LabelKey:      each(badKeys, labelKey),
		rules.LabelOwned:    each(ownedLabelKeys(), labelKey),
		rules.LabelReserved: each(reserved, labelKey),
		rules.LabelNoRoute:  each(noRouteLabelKeys(), labelKey),
		rules.LabelValue: each(badValues, func(value string) bootstrap.Pool {
			return bootstrap.Pool{Labels: map[string]string{unused: value}}
		}),
		rules.LabelRole: each([]string{"worker", "db", "on", "010"}, func(role string) bootstrap.Pool {
			return bootstrap.Pool{Labels: map[string]string{rules.RolePrefix + role: ""}}
		}),
		rules.RoleName: each(slices.Concat(badValues, []string{""}), func(role string) bootstrap.Pool {
			return bootstrap.Pool{Roles: []string{role}}
		}),
		rules.RoleDuplicate: {{Roles: []string{"listed-twice-by-mistake", "listed-twice-by-mistake"}}},
		rules.TaintKey:      each(badKeys, taintKey),
		rules.TaintReserved: each(slices.Concat(reservedTaintKeys(), reserved), taintKey),
		rules.TaintValue: each(badValues, func(value string) bootstrap.Pool {
			return withTaints(corev1.Taint{Key: unused, Value: value, Effect: "NoSchedule"})
		}),
		rules.TaintEffect: each([]string{"", "noschedule", "NoSchedule ", "Never"}, func(effect string) bootstrap.Pool {
			return withTaints(corev1.Taint{Key: unused, Effect: corev1.TaintEffect(effect)})
		}),
		rules.TaintDuplicate: each([]string{"a", "b", ""}, func(value string) bootstrap.Pool {
			return withTaints(corev1.Taint{Key: unused, Value: "a", Effect: "NoExecute"}, corev1.Taint{Key: unused, Value: value, Effect: "NoExecute"})
		}),
		rules.TaintTimeAdded: {withTaints(corev1.Taint{Key: unused, Effect: "NoExecute", TimeAdded: new(metav1.Unix(1e9, 0))})},
		rules.TooMany:        {tooMany},
	}
}
