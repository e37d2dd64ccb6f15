package bootstraptest

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/rules"
)

// maxLabelBytes keeps the labels, joined as k=v,k=v, within what every backend
// can carry, with room for a base's own.
const maxLabelBytes = 800

// gpuLabel is the platform label of a generated pool with GPUs.
const gpuLabel = "gpu"

// nonStringNames are valid names that some YAML version reads as another type.
func nonStringNames() []string {
	return []string{
		"on", "off", "yes", "no", "y", "N", "true", "False", "null", "NULL",
		"0", "1", "010", "08", "0x1F", "0o17", "0b1", "1_000", "1.10", "1e3", "2001-12-14",
	}
}

func name() *rapid.Generator[string] {
	return rapid.OneOf(
		rapid.SampledFrom([]string{"team", "tier", "dedicated", "a", "a.b", "a-b", "A"}),
		rapid.SampledFrom(nonStringNames()),
		rapid.StringMatching(`[A-Za-z0-9]([-A-Za-z0-9_.]{0,12}[A-Za-z0-9])?`),
		rapid.StringMatching(`[a-z]{1,8}`),
		rapid.SampledFrom([]string{"gold", "ml", strings.Repeat("x", 63)}),
	)
}

func value() *rapid.Generator[string] { return rapid.OneOf(name(), rapid.Just(""), name()) }

// key generates keys that no policy refuses, and more with the given prefixes.
func key(prefixes ...string) *rapid.Generator[string] {
	longest := strings.Repeat(strings.Repeat("d", 49)+".", 5) + "com/"
	prefix := rapid.SampledFrom(append([]string{"", "example.com/", "", "a.example.com/", "notkubernetes.io/", longest, "x-k8s.io/"}, prefixes...))
	return rapid.Custom(func(t *rapid.T) string { return prefix.Draw(t, "prefix") + name().Draw(t, "name") })
}

// ValidPool generates pools that the default [bootstrap.Policy] accepts, the empty
// one included. They have labels for both routes, empty values, keys of the greatest
// length, taints that share a key, and names such as on, 010 and 1.10 that YAML
// misreads without quotes. Joined with commas, the labels take at most 800 bytes.
func ValidPool() *rapid.Generator[bootstrap.Pool] { return ValidPoolFor(bootstrap.Policy{}) }

// ValidPoolFor is [ValidPool] for a policy of your own. A policy does not list its
// keys, so name in keys those that it allows or syncs, and labels and taints use
// them too. A key that the policy refuses is left out.
func ValidPoolFor(policy bootstrap.Policy, keys ...string) *rapid.Generator[bootstrap.Pool] {
	return newPoolGenerator(policy, keys).pools()
}

// poolGenerator generates the parts of a pool. Its policy may refuse some of them.
type poolGenerator struct {
	policy             bootstrap.Policy
	labelKey, taintKey *rapid.Generator[string]
}

func newPoolGenerator(policy bootstrap.Policy, keys []string) poolGenerator {
	g := poolGenerator{
		policy: policy,
		labelKey: key("node-restriction.kubernetes.io/", "team.node-restriction.kubernetes.io/", "node.cluster.x-k8s.io/",
			"node.kubernetes.io/", "team.kubelet.kubernetes.io/"),
		taintKey: rapid.OneOf(rapid.SampledFrom([]string{"dedicated", "nvidia.com/gpu"}), key(), key()),
	}
	widen := func(usual *rapid.Generator[string], more []string, accepts func(string) bool) *rapid.Generator[string] {
		more = slices.DeleteFunc(more, func(key string) bool { return !accepts(key) })
		if len(more) == 0 {
			return usual
		}
		return rapid.OneOf(usual, rapid.SampledFrom(more), usual)
	}
	g.labelKey = widen(g.labelKey, slices.Concat(keys, ownedLabelKeys(), noRouteLabelKeys()), g.acceptsLabel)
	g.taintKey = widen(g.taintKey, slices.Concat(keys, reservedTaintKeys()), g.acceptsTaint)
	return g
}

func (g poolGenerator) acceptsRole(role string) bool {
	return len(g.policy.Labels.ValidateRoles([]string{role}, nil)) == 0
}

func (g poolGenerator) acceptsLabel(key string) bool {
	return key != gpuLabel && len(g.policy.Labels.Validate(map[string]string{key: ""}, nil)) == 0
}

func (g poolGenerator) acceptsTaint(key string) bool {
	return len(g.policy.Taints.Validate([]corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}, nil)) == 0
}

func (g poolGenerator) taint() *rapid.Generator[corev1.Taint] {
	values, effects := value(), rapid.SampledFrom(rules.Effects())
	return rapid.Custom(func(t *rapid.T) corev1.Taint {
		effect := corev1.TaintEffect(effects.Draw(t, "effect"))
		return corev1.Taint{Key: g.taintKey.Draw(t, "key"), Value: values.Draw(t, "value"), Effect: effect}
	})
}

// setLabel sets a label unless the policy refuses it or it does not fit.
func (g poolGenerator) setLabel(pool *bootstrap.Pool, key, value string) bool {
	size := len(gpuLabel+"=on,=") + len(key) + len(value)
	for otherKey, otherValue := range pool.Labels {
		if otherKey != key {
			size += len(otherKey) + len(otherValue) + len(",=")
		}
	}
	if size > maxLabelBytes || !g.acceptsLabel(key) {
		return false
	}
	pool.Labels[key] = value
	return true
}

// pools drops the entries that the policy refuses. Filtering whole pools instead would
// reject nearly every draw under a strict policy.
func (g poolGenerator) pools() *rapid.Generator[bootstrap.Pool] {
	type label struct{ key, value string }
	values := value()
	labels := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) label {
		return label{g.labelKey.Draw(t, "key"), values.Draw(t, "value")}
	}), 0, 10)
	taints := rapid.SliceOfNDistinct(g.taint(), 0, 5, func(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) })
	roles := rapid.SliceOfNDistinct(name(), 0, 3, rapid.ID)

	return rapid.Custom(func(t *rapid.T) bootstrap.Pool {
		pool := bootstrap.Pool{Labels: map[string]string{}}
		pool.Roles = slices.DeleteFunc(roles.Draw(t, "roles"), func(role string) bool { return !g.acceptsRole(role) })
		for _, label := range labels.Draw(t, "labels") {
			g.setLabel(&pool, label.key, label.value)
		}
		pool.Taints = slices.DeleteFunc(taints.Draw(t, "taints"), func(taint corev1.Taint) bool { return !g.acceptsTaint(taint.Key) })
		pool.GPUCount = rapid.SampledFrom([]int{0, 0, 0, 1, 8}).Draw(t, "gpus")
		if pool.GPUCount > 0 {
			pool.PlatformLabels = map[string]string{gpuLabel: "on"}
		}
		return pool
	})
}

// Registration generates the registrations of [ValidPool]'s pools.
func Registration() *rapid.Generator[bootstrap.Registration] {
	return rapid.Map(ValidPool(), register)
}
