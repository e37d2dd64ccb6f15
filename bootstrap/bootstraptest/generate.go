package bootstraptest

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/rules"
)

// maxLabelBytes keeps the labels, joined as k=v,k=v, within what every backend
// can carry, with room for a base's own.
const maxLabelBytes = 800

// lookalikes are valid names that some YAML version reads as another type.
func lookalikes() []string {
	return []string{
		"on", "off", "yes", "no", "y", "N", "true", "False", "null", "NULL",
		"0", "1", "010", "08", "0x1F", "0o17", "0b1", "1_000", "1.10", "1e3", "2001-12-14",
	}
}

func name() *rapid.Generator[string] {
	return rapid.OneOf(
		rapid.SampledFrom([]string{"team", "tier", "dedicated", "a", "a.b", "a-b", "A"}),
		rapid.SampledFrom(lookalikes()),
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
func ValidPool() *rapid.Generator[bootstrap.Pool] {
	labelKey := key("node-restriction.kubernetes.io/", "team.node-restriction.kubernetes.io/", "node.cluster.x-k8s.io/",
		"node.kubernetes.io/", "team.kubelet.kubernetes.io/").Filter(func(key string) bool {
		_, owned := rules.OwnerOf(rules.LabelOwners(), key)
		return !owned && key != "gpu"
	})
	type label struct{ key, value string }
	labelValue, taintKey := value(), rapid.OneOf(rapid.SampledFrom([]string{"dedicated", "nvidia.com/gpu"}), key(), key())
	labels := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) label {
		return label{labelKey.Draw(t, "key"), labelValue.Draw(t, "value")}
	}), 0, 10)
	taints := rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) corev1.Taint {
		effect := rapid.SampledFrom(rules.Effects()).Draw(t, "effect")
		return corev1.Taint{Key: taintKey.Draw(t, "key"), Value: labelValue.Draw(t, "value"), Effect: corev1.TaintEffect(effect)}
	}), 0, 5, func(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) })
	roles := rapid.SliceOfNDistinct(name().Filter(func(role string) bool { return role != "control-plane" }), 0, 3, rapid.ID)

	return rapid.Custom(func(t *rapid.T) bootstrap.Pool {
		pool := bootstrap.Pool{Roles: roles.Draw(t, "roles"), Labels: map[string]string{}}
		size := len("gpu=on")
		for _, label := range labels.Draw(t, "labels") {
			if more := len(label.key) + len(label.value) + len(",="); size+more <= maxLabelBytes {
				pool.Labels[label.key], size = label.value, size+more
			}
		}
		pool.Taints = taints.Draw(t, "taints")
		if pool.GPUCount = rapid.SampledFrom([]int{0, 0, 0, 1, 8}).Draw(t, "gpus"); pool.GPUCount > 0 {
			pool.PlatformLabels = map[string]string{"gpu": "on"}
		}
		return pool
	})
}

// Registration generates the registrations of [ValidPool]'s pools.
func Registration() *rapid.Generator[bootstrap.Registration] {
	pools := ValidPool()
	return rapid.Custom(func(t *rapid.T) bootstrap.Registration {
		layout, errs := bootstrap.Policy{}.Resolve(pools.Draw(t, "pool"), nil)
		if len(errs) > 0 {
			t.Fatalf("the default policy refuses a generated pool: %v", errs)
		}
		return layout.Registration
	})
}

// InvalidPool generates pools that the default [bootstrap.Policy] refuses. Each is
// a valid pool with one fault added, in its roles, labels or taints.
func InvalidPool() *rapid.Generator[bootstrap.Pool] {
	pools := ValidPool()
	tooLong := strings.Repeat("x", 64)
	badName := rapid.SampledFrom([]string{"a b", " a", "a,b", "a=b", "a:b", "-a", "a.", "é", "a\n", `"a"`, "$a", tooLong})
	badValue := rapid.OneOf(badName, rapid.Just("ml/vision"))
	badKey := rapid.OneOf(badName, rapid.SampledFrom([]string{"", "/a", "example.com/", "a/b/c", "Example.com/a", "a..b/c", strings.Repeat("d", 254) + "/a"}))
	oneOf := func(t *rapid.T, texts ...string) string { return rapid.SampledFrom(texts).Draw(t, "text") }
	taint := func(pool *bootstrap.Pool, key, value, effect string) {
		pool.Taints = append(pool.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	const spare = "fault.example.com/key" // a valid key that no valid pool has
	faults := []string{
		rules.LabelKey, rules.LabelValue, rules.LabelRole, rules.LabelOwned, rules.LabelNoRoute, rules.RoleName, rules.RoleDuplicate,
		rules.TaintKey, rules.TaintValue, rules.TaintEffect, rules.TaintDuplicate, rules.TaintReserved, rules.TaintTimeAdded, rules.TooMany,
	}
	return rapid.Custom(func(t *rapid.T) bootstrap.Pool {
		fault := rapid.SampledFrom(faults).Draw(t, "fault")
		pool := pools.Draw(t, "pool")
		switch fault {
		case rules.LabelKey:
			pool.Labels[badKey.Draw(t, "key")] = "v"
		case rules.LabelValue:
			pool.Labels[spare] = badValue.Draw(t, "value")
		case rules.LabelRole:
			pool.Labels[rules.RolePrefix+name().Draw(t, "role")] = ""
		case rules.LabelOwned:
			pool.Labels[oneOf(t, "kubernetes.io/hostname", "topology.kubernetes.io/zone", "cluster.x-k8s.io/cluster-name",
				"extensions.talos.dev/schematic", "feature.node.kubernetes.io/pci-10de.present", "nvidia.com/gpu.present")] = "v"
		case rules.LabelNoRoute:
			pool.Labels[oneOf(t, "app.kubernetes.io/", "k8s.io/", "xnode.kubernetes.io/", "a.node-role.kubernetes.io/", "node.cluster.x.k8s.io/")+name().Draw(t, "name")] = "v"
		case rules.RoleName:
			pool.Roles = append(pool.Roles, rapid.OneOf(badValue, rapid.Just("")).Draw(t, "role"))
		case rules.RoleDuplicate:
			pool.Roles = append(pool.Roles, "listed-twice-by-mistake", "listed-twice-by-mistake")
		case rules.TaintKey:
			taint(&pool, badKey.Draw(t, "key"), "", "NoSchedule")
		case rules.TaintValue:
			taint(&pool, spare, badValue.Draw(t, "value"), "NoSchedule")
		case rules.TaintEffect:
			taint(&pool, spare, "", oneOf(t, "", "noschedule", "NoSchedule ", "Never"))
		case rules.TaintDuplicate:
			taint(&pool, spare, "a", "NoExecute")
			taint(&pool, spare, oneOf(t, "a", "b", ""), "NoExecute")
		case rules.TaintReserved:
			taint(&pool, oneOf(t, "node.kubernetes.io/not-ready", "node-role.kubernetes.io/control-plane", "k8s.io/a",
				"node.cluster.x-k8s.io/uninitialized", "ToBeDeletedByClusterAutoscaler"), "", "NoSchedule")
		case rules.TaintTimeAdded:
			pool.Taints = append(pool.Taints, corev1.Taint{Key: spare, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Unix(1e9, 0))})
		case rules.TooMany:
			for i := 0; len(pool.Labels) <= rules.MaxEntries; i++ {
				pool.Labels[spare+strconv.Itoa(i)] = ""
			}
		}
		return pool
	})
}
