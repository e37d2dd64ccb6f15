package embed

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/testenv"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

// object is decoded JSON: a chart's values, or a Kubernetes object.
type object = map[string]any

// options are the policy's options, as the charts take them.
type options struct {
	SyncLabels  []string `json:"syncLabels"`
	AllowKeys   []string `json:"allowKeys"`
	ReserveKeys []string `json:"reserveKeys"`
}

func (o options) policy(t testing.TB) bootstrap.Policy {
	t.Helper()
	forLabels, errs := labels.NewPolicy(labels.Options{SyncLabels: o.SyncLabels, AllowKeys: o.AllowKeys, ReserveKeys: o.ReserveKeys})
	forTaints, more := taints.NewPolicy(taints.Options{AllowKeys: o.AllowKeys, ReserveKeys: o.ReserveKeys})
	if len(errs)+len(more) > 0 {
		t.Fatal(errs, more)
	}
	return bootstrap.Policy{Labels: forLabels, Taints: forTaints}
}

// testPool is a chart's values, and the pool that they stand for.
type testPool struct {
	values object
	// pool is nil when a value has the wrong type, which is always refused.
	pool *bootstrap.Pool
}

func (p testPool) String() string {
	text, _ := json.Marshal(p.values)
	return fmt.Sprintf("%.2000s", text)
}

// batch is the pools to try under one policy.
type batch struct {
	name    string
	options options
	pools   []testPool
}

// batches returns, under each of three policies, every key of label-keys.tsv and of
// the rule tables, and generated pools: 1,200 in all, or RAPID_CHECKS if more.
func batches(t testing.TB) []batch {
	t.Helper()
	all := []batch{
		{name: "default"},
		{name: "wide", options: options{
			SyncLabels: []string{`^example\.com/`, `(?i)RACK$`, `k8s\.io/\w+`, `^gpu$`, "['\"\\n<$`]"},
			AllowKeys: []string{
				"kubernetes.io/*", "topology.kubernetes.io/zone", "node.kubernetes.io/*", "cluster.x-k8s.io/*", "gpu",
				"node-role.kubernetes.io/control-plane", "ToBeDeletedByClusterAutoscaler", "feature.node.kubernetes.io/*",
			},
		}},
		{name: "mixed", options: options{
			AllowKeys:   []string{"example.com/team", "nvidia.com/*", "node-role.kubernetes.io/worker", "node-role.kubernetes.io/on"},
			ReserveKeys: []string{"example.com/*", "workload", "nvidia.com/mig.config", "node-role.kubernetes.io/*", "kubernetes.io/os"},
		}},
	}
	seed := testenv.Seed(t)
	count, _ := strconv.Atoi(os.Getenv("RAPID_CHECKS"))
	keys := knownKeys(t)
	for i := range all {
		b := &all[i]
		for _, key := range keys {
			b.pools = append(b.pools,
				newTestPool(bootstrap.Pool{Labels: map[string]string{key: "v"}}, 0),
				newTestPool(bootstrap.Pool{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}}, 0))
		}
		g := generator{rand.New(rand.NewPCG(seed, uint64(i))), b.options.policy(t), keys}
		for range max(count, 1200) / len(all) {
			b.pools = append(b.pools, g.pool())
		}
		for _, fault := range typeFaults {
			pool := g.validPool()
			maps.Copy(pool.values, fault)
			b.pools = append(b.pools, testPool{values: pool.values})
		}
	}
	for _, size := range []int{rules.MaxEntries, rules.MaxEntries + 1} {
		full := fullPool(size, "example.org/")
		for _, pool := range []bootstrap.Pool{{Roles: full.Roles}, {Labels: full.Labels}, {Taints: full.Taints}, full} {
			all[0].pools = append(all[0].pools, newTestPool(pool, 1))
		}
	}
	all[0].pools = append(all[0].pools, labelsOfSize(1024), labelsOfSize(1025), trickyPool(), orderPool())
	return all
}

// labelsOfSize returns a pool whose node-labels has a length from 1,003 to 1,066 bytes.
func labelsOfSize(size int) testPool {
	labels := map[string]string{"zz": strings.Repeat("v", size-1003)}
	for i := range 20 {
		labels[fmt.Sprintf("key-%02d", i)] = strings.Repeat("v", 42)
	}
	return newTestPool(bootstrap.Pool{Labels: labels}, 0)
}

// knownKeys returns the keys of label-keys.tsv, and those at the edges of each rule.
func knownKeys(t testing.TB) []string {
	t.Helper()
	text := readFile(t, "../../../labels/testdata/label-keys.tsv")
	keys := []string{
		"", "/", "/a", "a/", "a..b/c", "a\n", "a\nb", "$(id)", "`id`", `a\b`, `a"b`, "a: b", "{{a}}", "%s", "a/*",
		"on", "null", "010", "1e3", "a", "a.b", "a-b", "a/b", "A", strings.Repeat("n", 63),
		strings.Repeat("d", 253) + "/" + strings.Repeat("n", 63), strings.Repeat("d", 254) + "/n", "d/" + strings.Repeat("n", 64),
	}
	for _, row := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		key, _, _ := strings.Cut(row, "\t")
		keys = append(keys, key)
	}
	domains := rules.SyncedDomains()
	for _, owner := range slices.Concat(rules.LabelOwners(), rules.TaintOwners()) {
		keys = append(keys, owner.Keys...)
		for _, prefix := range owner.Prefixes {
			keys = append(keys, prefix+"a", "x"+prefix+"a", "x."+prefix+"a")
		}
		domains = append(domains, owner.Domains...)
	}
	for _, domain := range domains {
		keys = append(keys, domain, domain+"/a", "x."+domain+"/a", "x"+domain+"/a", domain+".x/a", "x/"+domain)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// fullPool has n roles, n labels and n taints, whose keys start with prefix.
func fullPool(n int, prefix string) bootstrap.Pool {
	pool := bootstrap.Pool{Labels: map[string]string{}}
	for i := range n {
		name := fmt.Sprintf("name-%03d", i)
		pool.Roles = append(pool.Roles, name)
		pool.Labels[prefix+name] = name
		pool.Taints = append(pool.Taints, corev1.Taint{Key: prefix + name, Value: name, Effect: corev1.TaintEffectPreferNoSchedule})
	}
	return pool
}

// newTestPool writes a pool as values, with a number of entries in gpus.
func newTestPool(pool bootstrap.Pool, gpus int) testPool {
	values := object{}
	if len(pool.Roles) > 0 {
		values["roles"] = pool.Roles
	}
	if len(pool.Labels) > 0 {
		values["labels"] = pool.Labels
	}
	var list []object
	for i, taint := range pool.Taints {
		item := object{"key": taint.Key, "value": taint.Value, "effect": taint.Effect}
		if i%2 == 0 { // an empty field may be written or left out
			maps.DeleteFunc(item, func(_ string, value any) bool { return fmt.Sprint(value) == "" })
		}
		list = append(list, item)
	}
	if len(list) > 0 {
		values["taints"] = list
	}
	if gpus > 0 {
		values["gpus"] = slices.Repeat([]object{{"name": "nvidia.com/AD102GL_L40S"}}, gpus)
		pool.PlatformLabels, pool.GPUCount = map[string]string{"gpu": "on"}, gpus
	}
	return testPool{values, &pool}
}

var (
	// Most of the good names are something else to YAML when they lose their quotes.
	goodNames = []string{
		"a", "worker", "Z_9.x-y", "on", "No", "y", "true", "null", "010", "0o17", "0x1F", "1.10", "1e3", "1_000",
		"2001-01-01", "12345678901234567890", "EOF", strings.Repeat("v", 63),
	}
	badNames = []string{
		" a", "a ", "a\n", "-a", "a.", "a,b=c", "a/b", "a:b", "é", "$HOME", "`id`", `\`, "~", "%d", strings.Repeat("v", 64),
		strings.Repeat("é", 400),
	}
	typeFaults = []object{
		{"roles": "edge"}, {"roles": object{"edge": ""}}, {"roles": false}, {"roles": 0},
		{"roles": []any{1}}, {"roles": []any{"a", true}}, {"roles": []any{nil}}, {"roles": []any{[]any{"a"}}},
		{"labels": []any{"a=b"}}, {"labels": "a=b"}, {"labels": false},
		{"labels": object{"a": true}}, {"labels": object{"a": false}}, {"labels": object{"a": 1.1}}, {"labels": object{"a": 0}},
		{"labels": object{"a": nil}}, {"labels": object{"a": object{}}}, {"labels": object{"a": []any{}}},
		{"taints": "a:NoSchedule"}, {"taints": object{"a": "NoSchedule"}}, {"taints": 0},
		{"taints": []any{"a=b:NoSchedule"}}, {"taints": []any{nil}}, {"taints": []any{[]any{}}},
		{"taints": []any{object{"key": 1, "effect": "NoSchedule"}}},
		{"taints": []any{object{"key": nil, "effect": "NoSchedule"}}},
		{"taints": []any{object{"key": "a", "value": true, "effect": "NoSchedule"}}},
		{"taints": []any{object{"key": "a", "value": false, "effect": "NoSchedule"}}},
		{"taints": []any{object{"key": "a", "value": 0, "effect": "NoSchedule"}}},
		{"taints": []any{object{"key": "a", "value": nil, "effect": "NoSchedule"}}},
		{"taints": []any{object{"key": "a", "effect": nil}}},
		{"taints": []any{object{"key": "a", "effect": []any{"NoSchedule"}}}},
		{"taints": []any{object{"key": "a", "effect": "NoSchedule", "operator": "Equal"}}},
		{"taints": []any{object{"key": "a", "effect": "NoSchedule", "Value": "b"}}},
		{"taints": []any{object{"key": "a", "effect": "NoSchedule", "timeAdded": nil}}},
		{"gpus": 1}, {"gpus": "l40s"}, {"gpus": object{"name": "l40s"}},
	}
)

type generator struct {
	*rand.Rand
	policy bootstrap.Policy
	keys   []string
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) key() string {
	if g.IntN(2) == 0 {
		return pick(g, g.keys...)
	}
	return pick(g, "", "", "a/", "example.com/", "node-restriction.kubernetes.io/") + pick(g, goodNames...)
}

// addEntry adds one entry to a copy of pool, with no regard for the policy.
func (g generator) addEntry(pool bootstrap.Pool, names, effects []string) bootstrap.Pool {
	switch value := pick(g, "", pick(g, names...), pick(g, names...)); g.IntN(5) {
	case 0:
		pool.Roles = append(slices.Clone(pool.Roles), pick(g, value, value, "control-plane", "worker"))
	case 1, 2:
		larger := map[string]string{pick(g, g.key(), g.key(), g.key(), "gpu"): value}
		maps.Copy(larger, pool.Labels)
		pool.Labels = larger
	default:
		taint := corev1.Taint{Key: g.key(), Value: value, Effect: corev1.TaintEffect(pick(g, effects...))}
		if len(pool.Taints) > 0 && g.IntN(3) == 0 {
			taint.Key = pick(g, pool.Taints...).Key
		}
		pool.Taints = append(slices.Clone(pool.Taints), taint)
	}
	return pool
}

// validPool returns a pool that the policy accepts.
func (g generator) validPool() testPool { return g.poolWith(0) }

// pool returns a valid pool, or one with a few more entries that may be bad: among
// many faults, one that a rule misses would go unnoticed.
func (g generator) pool() testPool { return g.poolWith(pick(g, 0, 0, 1, 1, 2, 4)) }

func (g generator) poolWith(unchecked int) testPool {
	var pool bootstrap.Pool
	gpus := pick(g, 0, 0, 1, 3)
	for range g.IntN(16) {
		larger := g.addEntry(pool, goodNames, rules.Effects())
		if _, errs := g.policy.Resolve(*newTestPool(larger, gpus).pool, nil); len(errs) == 0 {
			pool = larger
		}
	}
	for range unchecked {
		pool = g.addEntry(pool, pick(g, goodNames, badNames), pick(g, rules.Effects(), rules.Effects(), []string{"", "noschedule", "NoSchedule "}))
	}
	result := newTestPool(pool, gpus)
	for _, field := range []string{"roles", "labels", "taints", "gpus"} {
		if _, set := result.values[field]; !set && g.IntN(2) == 0 {
			var empty any = []any{}
			if field == "labels" {
				empty = object{}
			}
			result.values[field] = pick(g, nil, empty)
		}
	}
	sized := g.IntN(3) == 0
	if sized {
		result.values["resources"] = object{"cpu": 4, "memory": "16Gi"}
	} else if g.IntN(2) == 0 {
		result.values["resources"] = pick[any](g, nil, object{})
	}
	if g.IntN(2) == 0 {
		instanceType := pick(g, "u1.large", "gn1.xlarge")
		result.values["instanceType"] = instanceType
		if instanceType == "gn1.xlarge" && !sized {
			result.pool.GPUCount++
		}
	}
	return result
}

// The parity tests mean little unless the pools reach each rule and each route.
func TestPoolsCoverEveryRule(t *testing.T) {
	seen := map[string]int{}
	for _, b := range batches(t) {
		policy := b.options.policy(t)
		for _, p := range b.pools {
			seen["pools"]++
			if p.pool == nil {
				continue
			}
			layout, errs := policy.Resolve(*p.pool, nil)
			for _, err := range errs {
				seen[err.Origin]++
			}
			if len(errs) == 0 {
				seen["valid"]++
			}
			if len(layout.MachineLabels) > 0 && len(layout.Registration.Labels()) > 1 && len(layout.Registration.Taints()) > 1 {
				seen["every route"]++
			}
		}
	}
	t.Log(seen)
	for _, want := range []string{
		rules.LabelKey, rules.LabelValue, rules.LabelRole, rules.LabelOwned, rules.LabelReserved, rules.LabelNoRoute,
		rules.RoleName, rules.RoleDuplicate, rules.TaintKey, rules.TaintValue, rules.TaintEffect, rules.TaintDuplicate,
		rules.TaintReserved, rules.TooMany, "every route",
	} {
		if seen[want] == 0 {
			t.Errorf("no pool has %s", want)
		}
	}
	if invalid := seen["pools"] - seen["valid"]; min(seen["valid"], invalid) < 500 {
		t.Errorf("%d pools are valid and %d invalid; want 500 of each", seen["valid"], invalid)
	}
}

// trickyPool has text that YAML misreads without quotes, in each place that takes text.
func trickyPool() testPool {
	return newTestPool(bootstrap.Pool{
		Roles:  []string{"on"},
		Labels: map[string]string{"on": "010", "1.10": "", "EOF": "null", "node-restriction.kubernetes.io/rev": "1.10"},
		Taints: []corev1.Taint{{Key: "1e3", Value: "true", Effect: corev1.TaintEffectNoSchedule}, {Key: "n", Effect: corev1.TaintEffectNoExecute}},
	}, 1)
}

// orderPool has keys that start alike. Sorting by key and sorting the joined text
// put them in different orders, and so give different fingerprints.
func orderPool() testPool {
	pool := bootstrap.Pool{Labels: map[string]string{}}
	for _, key := range []string{"ab", "a_b", "aB", "a0", "a/b", "a.b", "a-b", "a", "A"} {
		pool.Labels[key] = "v"
		pool.Taints = append(pool.Taints,
			corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule},
			corev1.Taint{Key: key, Value: "a", Effect: corev1.TaintEffectNoSchedule},
			corev1.Taint{Key: key, Value: "z", Effect: corev1.TaintEffectNoExecute})
	}
	return newTestPool(pool, 0)
}
