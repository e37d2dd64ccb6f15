package bootstraptest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/rules"
)

// Subject is a backend under test.
type Subject struct {
	Backend bootstrap.OSBackend
	// Base is a whole config for Merge. It may have labels and taints of its own,
	// and should, so that the suite can see them survive. So should it have other
	// fields and, if the format allows one, a second document.
	Base []byte
	// Read returns the labels and taints that a node would register with, given a
	// fragment from Render or a whole config. It should use the operating system's
	// own parser, and must return a taint that is listed twice, twice.
	Read func(config []byte) (map[string]string, []corev1.Taint, error)
	// ReadRest is optional. It returns everything in a whole config but the labels
	// and taints, which Merge must leave equal by [reflect.DeepEqual].
	//
	// Without it, the suite checks that no other field of a YAML or JSON base is
	// removed. It then sees no changed value, and nothing of another format.
	ReadRest func(config []byte) (any, error)
}

// Run fails t if the backend breaks the contract of [bootstrap.OSBackend], on fixed
// edge cases and then on generated ones. It checks that:
//
//   - Render gives nil for an empty registration, and else a fragment that reads
//     back as exactly its labels and taints;
//   - Merge keeps the base's labels and taints and adds the pool's, and a pool's
//     label replaces the base's value, even with an empty one;
//   - Merge keeps the base's other fields and documents, as far as [Subject] tells;
//   - when a YAML base's labels or taints are moved behind an alias or a merge key,
//     Merge keeps them or fails;
//   - Merge returns a base that holds everything byte for byte, so merging twice
//     equals merging once;
//   - Merge refuses a base with a taint of the same key and effect and another value;
//   - the order of a pool's entries, earlier calls and concurrent calls change no byte;
//   - the base is not edited;
//   - with the largest pool, the backend fails or writes all of it.
func Run(t testing.TB, s Subject) {
	t.Helper()
	if s.Backend == nil || s.Read == nil {
		t.Fatal("bootstraptest: the Subject needs a Backend and a Read function")
	}
	for _, pool := range edgeCasePools() {
		if err := s.check(pool, []corev1.Taint{{Key: "earlier", Effect: corev1.TaintEffectNoExecute}}); err != nil {
			t.Fatalf("%v\npool: %+v", err, pool)
		}
	}
	if err := s.checkLargest(largestPool()); err != nil {
		t.Fatal(err)
	}
	if err := s.checkAliases(); err != nil {
		t.Fatal(err)
	}
	pools := ValidPool()
	rapid.Check(t, func(t *rapid.T) {
		if err := s.check(pools.Draw(t, "pool"), pools.Draw(t, "earlier pool").Taints); err != nil {
			t.Fatal(err)
		}
	})
}

// edgeCasePools make the usual faults show on every run, whatever the seed.
func edgeCasePools() []bootstrap.Pool {
	pools := []bootstrap.Pool{
		{},
		{Roles: []string{"batch"}, Labels: map[string]string{"node-restriction.kubernetes.io/pool": "a"}},
		{PlatformLabels: map[string]string{"gpu": "on"}},
		{Labels: map[string]string{"empty": "", "example.com/team": "ml"}},
		{Taints: []corev1.Taint{{Key: "hold", Effect: corev1.TaintEffectNoSchedule}}},
		{Labels: map[string]string{"tier": "db"}, Taints: []corev1.Taint{
			{Key: "tier", Value: "db", Effect: corev1.TaintEffectNoSchedule},
			{Key: "tier", Value: "db", Effect: corev1.TaintEffectNoExecute},
			{Key: "example.com/spot", Effect: corev1.TaintEffectPreferNoSchedule},
		}},
	}
	for _, name := range nonStringNames() {
		pools = append(pools, bootstrap.Pool{
			Labels: map[string]string{name: name},
			Taints: []corev1.Taint{{Key: name, Value: name, Effect: corev1.TaintEffectNoSchedule}},
		})
	}
	return pools
}

func largestPool() bootstrap.Pool {
	pool := bootstrap.Pool{Labels: map[string]string{}}
	for i := range rules.MaxEntries {
		key, value := "example.com/key-"+strconv.Itoa(i), strings.Repeat("v", 63)
		pool.Labels[key] = value
		pool.Taints = append(pool.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule})
	}
	return pool
}

func reversed(pool bootstrap.Pool) bootstrap.Pool {
	pool = clonePool(pool)
	slices.Reverse(pool.Roles)
	slices.Reverse(pool.Taints)
	return pool
}

func clonePool(pool bootstrap.Pool) bootstrap.Pool {
	pool.Roles, pool.Taints = slices.Clone(pool.Roles), slices.Clone(pool.Taints)
	pool.Labels, pool.PlatformLabels = maps.Clone(pool.Labels), maps.Clone(pool.PlatformLabels)
	return pool
}
