package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clocktesting "k8s.io/utils/clock/testing"
	fakeclient "sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	fakecloud "sigs.k8s.io/karpenter/pkg/cloudprovider/fake"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/nodepool/hash"
	provisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	requirements "sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
)

var edits = flag.Int("edits", 300, "how many edits to NodePools Karpenter's controllers judge")

// absent stands for no label.
const absent = "(absent)"

// launchValues has, for each label, values that meet and that fail every generated requirement.
var launchValues = map[string][]string{
	corev1.LabelTopologyZone:    {"a", "b", "c", "other"},
	corev1.LabelArchStable:      {"amd64", "arm64"},
	karpv1.CapacityTypeLabelKey: {"on-demand", "spot", "reserved"},
	generationLabel:             {"0", "1", "2", "3", "4", "5", "x", "other", absent},
	"team":                      {"0", "1", "2", "3", "4", "5", "x", "other", absent, ""},
	"example.com/slot":          {"0", "1", "2", "3", "4", "5", "x", "other", absent},
}

// TestDrift has Karpenter's hash and drift controllers judge generated edits. Given the NodeClaims, nodekit
// must name exactly those that drift. Without them, it must say replace exactly if some node can drift.
func TestDrift(t *testing.T) {
	ctx := options.ToContext(t.Context(), &options.Options{})
	outcomes := map[string]int{}
	for seed, judged := 0, 0; judged < *edits; seed++ {
		g := newGenerator(seed)
		before := g.nodePool()
		after := runtime.DeepCopyJSON(before)
		for range 1 + g.IntN(2) {
			g.edit(after)
		}
		fail := func(format string, args ...any) {
			t.Helper()
			t.Fatalf("seed %d: %s\nbefore: %s\nafter:  %s", seed, fmt.Sprintf(format, args...), toJSON(t, before), toJSON(t, after))
		}
		old, edited, ours := forKarpenter(t, before), forKarpenter(t, after), forNodekit(t, after, nil).Pools[0]
		refusal := edited.RuntimeValidate(ctx)
		if ours.Valid() != (refusal == nil) {
			fail("Karpenter says %v, and nodekit %+v", refusal, ours.Findings)
		}
		if refusal != nil || old.RuntimeValidate(ctx) != nil {
			outcomes["refused"]++
			continue
		}
		claims := launch(g, old)
		if len(claims) == 0 || string(toJSON(t, before)) == string(toJSON(t, after)) {
			continue
		}
		judged++

		var listed []any
		var names []string
		for _, claim := range claims {
			listed, names = append(listed, claim.DeepCopy()), append(names, claim.Name)
		}
		drifted := driftedClaims(ctx, t, edited, claims)
		diff := ours.Definition.Diff(forNodekit(t, before, nil, listed...).Pools[0])
		if replaces(diff) && !diff.Partial {
			diff.Nodes = names
		}
		if !slices.Equal(diff.Nodes, drifted) {
			fail("Karpenter drifts %v, and nodekit %v, of %s", drifted, diff.Nodes, toJSON(t, listed))
		}
		diff = ours.Definition.Diff(forNodekit(t, before, nil).Pools[0])
		if replaces(diff) != (len(drifted) > 0) || replaces(diff) && !diff.Partial && len(drifted) < len(claims) {
			fail("Karpenter drifts %d of %d, and from the files alone nodekit says %+v", len(drifted), len(claims), diff)
		}
		held := len(drifted) > 0 && edited.MustGetAllowedDisruptions(clocktesting.NewFakeClock(now), len(claims), karpv1.DisruptionReasonDrifted) == 0
		if held != (diff.Held != "") {
			fail("Karpenter's budgets hold the drift: %v; nodekit says %q", held, diff.Held)
		}
		outcomes[cmp.Or(map[int]string{0: "none", len(claims): "all"}[len(drifted)], "some")]++
		if held {
			outcomes["held"]++
		}
	}
	t.Log(outcomes)
	for _, outcome := range []string{"none", "some", "all", "held", "refused"} {
		if outcomes[outcome] < *edits/50 {
			t.Errorf("too few edits have the outcome %q: %v", outcome, outcomes)
		}
	}
}

func replaces(diff nodepool.Diff) bool {
	return slices.ContainsFunc(diff.Changes, func(c report.Change) bool { return c.Effect == report.Replace })
}

// launch returns NodeClaims that between them have each value which the pool allows of each label.
// There are none if the pool can launch no node that meets its own requirements.
func launch(g generator, pool *karpv1.NodePool) (claims []*karpv1.NodeClaim) {
	required := provisioning.NewNodeClaimTemplate(pool).Requirements
	allowed, most := map[string][]string{}, 0
	for _, key := range slices.Sorted(maps.Keys(launchValues)) {
		values := slices.DeleteFunc(slices.Clone(launchValues[key]), func(value string) bool {
			operator := required.Get(key).Operator()
			switch {
			case !required.Has(key):
				return value != absent && !karpv1.WellKnownLabels.Has(key)
			case value == absent:
				return operator != corev1.NodeSelectorOpNotIn && operator != corev1.NodeSelectorOpDoesNotExist
			}
			return !required.Get(key).Has(value)
		})
		if len(values) == 0 {
			return nil
		}
		g.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
		allowed[key], most = values, max(most, len(values))
	}
	own := requirements.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	for key, value := range pool.Spec.Template.Labels {
		if label := requirements.NewRequirement(key, corev1.NodeSelectorOpIn, value); !own.Get(label.Key).Has(value) {
			return nil
		}
	}
	for i := range most {
		template := provisioning.NewNodeClaimTemplate(pool)
		template.IsStaticNodeClaim = true // so that it needs no instance types
		claim := template.ToNodeClaim()
		claim.APIVersion, claim.Kind, claim.Name, claim.CreationTimestamp = "karpenter.sh/v1", "NodeClaim", fmt.Sprint("claim-", i), metav1.NewTime(now)
		claim.Labels[corev1.LabelInstanceTypeStable] = "type"
		for key, values := range allowed {
			claim.Labels[key] = values[i%len(values)]
			if claim.Labels[key] == absent {
				delete(claim.Labels, key)
			}
		}
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
		claims = append(claims, claim)
	}
	return claims
}

// driftedClaims runs the two controllers once.
func driftedClaims(ctx context.Context, t *testing.T, pool *karpv1.NodePool, claims []*karpv1.NodeClaim) (drifted []string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// Without the version, the hash controller would overwrite the hashes of the claims.
	pool.Annotations = map[string]string{karpv1.NodePoolHashVersionAnnotationKey: karpv1.NodePoolHashVersion}
	pool.ResourceVersion = "1"
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	scheme.AddKnownTypes(version, &karpv1.NodePool{}, &karpv1.NodeClaim{})
	builder := fakeclient.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&karpv1.NodeClaim{}).WithObjects(pool.DeepCopy())
	for _, claim := range claims {
		claim.ResourceVersion = "1"
		builder.WithObjects(claim.DeepCopy())
	}
	client, cloud := builder.Build(), fakecloud.NewCloudProvider()
	_, err := hash.NewController(client, cloud).Reconcile(ctx, pool.DeepCopy())
	must(err)
	controller := disruption.NewController(clocktesting.NewFakeClock(now), client, cloud)
	for _, claim := range claims {
		_, err := controller.Reconcile(ctx, claim)
		must(err)
		if claim.StatusConditions().Get(karpv1.ConditionTypeDrifted).IsTrue() {
			drifted = append(drifted, claim.Name)
		}
	}
	return drifted
}
