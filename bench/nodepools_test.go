package main

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/source/karpenter"
)

// This file generates NodePools, and hands the same JSON to Karpenter and to nodekit.

// generationLabel is one of the provider's, which some instance types lack.
const generationLabel = "karpenter.test.sh/generation"

func TestMain(m *testing.M) {
	karpv1.WellKnownLabels.Insert(generationLabel)
	log.SetLogger(logr.Discard())
	m.Run()
}

type object = map[string]any

var (
	now = time.Date(2026, time.March, 4, 12, 30, 0, 0, time.UTC)

	// namedValues are what requirements and labels name, by key.
	namedValues = map[string][]string{
		corev1.LabelTopologyZone:          {"a", "b", "c"},
		corev1.LabelFailureDomainBetaZone: {"a", "b", "c"},
		corev1.LabelArchStable:            {"amd64", "arm64"},
		karpv1.CapacityTypeLabelKey:       {"on-demand", "spot"},
		generationLabel:                   {"1", "2", "3", "x"},
		"team":                            {"1", "2", "3", "x"},
		"example.com/slot":                {"1", "2", "3", "x"},
	}
	labelKeys = slices.Sorted(maps.Keys(namedValues))
)

type generator struct{ *rand.Rand }

func newGenerator(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 0))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

// some returns at least one of the values, in any order.
func (g generator) some(values []string) (chosen []any) {
	for _, i := range g.Perm(len(values))[:1+g.IntN(len(values))] {
		chosen = append(chosen, values[i])
	}
	return chosen
}

// requirement uses the bounds, which are some of Gt, Lt, Gte and Lte, only on a key that has numbers.
func (g generator) requirement(key string, bounds ...string) object {
	operators := []string{"In", "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist"}
	if namedValues[key][0] == "1" {
		operators = append(operators, bounds...)
	}
	r := object{"key": key, "operator": pick(g, operators...)}
	switch r["operator"] {
	case "In", "NotIn":
		r["values"] = g.some(namedValues[key])
	case "Exists", "DoesNotExist":
	default:
		r["values"] = []any{strconv.Itoa(1 + g.IntN(4))}
	}
	return r
}

func (g generator) poolRequirement() any {
	return g.requirement(pick(g, labelKeys...), "Gt", "Lt", "Gte", "Lte")
}

func (g generator) taints(keys ...string) (taints []any) {
	taints = []any{}
	for _, i := range g.Perm(len(keys))[:g.IntN(len(keys)+1)] {
		taint := object{"key": keys[i], "effect": pick(g, "NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")}
		if g.IntN(3) == 0 {
			taint["value"] = pick(g, "", "v")
		}
		taints = append(taints, taint)
	}
	return taints
}

func (g generator) budget() any {
	budget := object{"nodes": pick(g, "0", "0%", "1", "5", "20%")}
	if g.IntN(2) == 0 {
		budget["reasons"] = pick(g, []any{}, []any{"Empty"}, []any{"Drifted"}, []any{"Underutilized", "Drifted"})
	}
	if g.IntN(2) == 0 {
		budget["schedule"] = pick(g, "@daily", "@hourly", "0 9 * * mon-fri", "30 12 * * *", "0 0 30 2 *", "*/20 * * * sat")
		budget["duration"] = pick(g, "10m", "30m", "3h30m", "8h", "13h")
	}
	return budget
}

// nodePool returns the spec of a NodePool.
func (g generator) nodePool() object {
	spec := object{"template": object{"metadata": object{}, "spec": object{
		"nodeClassRef": object{"group": "karpenter.test.sh", "kind": "TestNodeClass", "name": "default"}, "requirements": []any{},
	}}}
	for range g.IntN(9) {
		g.edit(spec)
	}
	return spec
}

// edit sets or removes one field, which may leave it as it was.
func (g generator) edit(spec object) {
	metadata, template := spec["template"].(object)["metadata"].(object), spec["template"].(object)["spec"].(object)
	set := func(in object, name string, value any) {
		in[name] = value
		if g.IntN(4) == 0 {
			delete(in, name)
		}
	}
	requirements := template["requirements"].([]any)
	switch choice := g.IntN(24); {
	case choice == 0:
		key := pick(g, labelKeys...)
		set(metadata, "labels", pick(g, object{}, object{key: pick(g, namedValues[key]...)}, object{"team": ""}, object{"team": "1", "tier": "a"}))
	case choice == 1:
		set(metadata, "annotations", pick(g, object{}, object{"note": ""}, object{"note": "a"}))
	case choice == 2:
		set(template, "taints", g.taints("t1", "t2"))
	case choice == 3:
		set(template, "startupTaints", g.taints("s1", "s2"))
	case choice == 4:
		set(template, "expireAfter", pick(g, "720h", "43200m", "719h60m", "1h", "0s", "Never"))
	case choice == 5:
		set(template, "terminationGracePeriod", pick(g, "0s", "0h", "1h", "60m"))
	case choice == 6:
		template["nodeClassRef"].(object)["name"] = pick(g, "default", "other")
	case choice == 7:
		set(spec, "weight", int64(1+g.IntN(100)))
	case choice == 8:
		set(spec, "limits", object{"cpu": pick(g, "1000", "1k", "2000")})
	case choice <= 11:
		set(spec, "disruption", object{"consolidateAfter": pick(g, "0s", "1m", "Never"), "budgets": []any{g.budget(), g.budget()}[:g.IntN(3)]})
	case choice == 12:
		taints, _ := template["taints"].([]any)
		slices.Reverse(taints)
		slices.Reverse(requirements)
	case choice == 13 && g.IntN(2) == 0: // Karpenter refuses these
		template["requirements"] = append(requirements, pick(g,
			object{"key": "team", "operator": "In"}, object{"key": "team", "operator": "Gt", "values": []any{"x"}},
			object{"key": "team", "operator": "Equals"}, object{"key": corev1.LabelHostname, "operator": "Exists"},
			object{"key": "karpenter.sh/team", "operator": "Exists"}, object{"key": "a b", "operator": "Exists"},
			object{"key": "team", "operator": "In", "values": []any{"1"}, "minValues": int64(2)},
			object{"key": karpv1.CapacityTypeLabelKey, "operator": "In", "values": []any{"cheap"}}))
	case choice <= 18 || len(requirements) == 0:
		template["requirements"] = append(requirements, g.poolRequirement())
	case choice <= 22:
		i := g.IntN(len(requirements))
		if key := requirements[i].(object)["key"].(string); namedValues[key] != nil {
			requirements[i] = g.requirement(key, "Gt", "Lt", "Gte", "Lte")
		}
	default:
		template["requirements"] = requirements[1:]
	}
}

func wrap(spec object) object {
	return object{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": object{"name": "pool"}, "spec": spec}
}

func toJSON(t *testing.T, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// forKarpenter decodes a NodePool as its controllers do, after the CRD's defaults.
func forKarpenter(t *testing.T, spec object) *karpv1.NodePool {
	t.Helper()
	spec = runtime.DeepCopyJSON(spec)
	if template := spec["template"].(object)["spec"].(object); template["expireAfter"] == nil {
		template["expireAfter"] = "720h"
	}
	if spec["disruption"] == nil {
		spec["disruption"] = object{"consolidateAfter": "0s", "budgets": []any{object{"nodes": "10%"}}}
	}
	pool := &karpv1.NodePool{}
	if err := json.Unmarshal(toJSON(t, wrap(spec)), pool); err != nil {
		t.Fatal(err)
	}
	return pool
}

func parse(t *testing.T, objects ...any) []*manifest.Document {
	t.Helper()
	documents, err := manifest.Parse("input.json", toJSON(t, object{"apiVersion": "v1", "kind": "List", "items": objects}))
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func forNodekit(t *testing.T, spec object, types instancetype.Catalog, claims ...any) *nodepool.Fleet {
	t.Helper()
	documents := parse(t, append([]any{wrap(spec)}, claims...)...)
	in := &nodepool.Input{
		Options:   nodepool.Options{Now: now, InstanceTypes: types},
		Documents: documents, Objects: manifest.NewIndex(documents), Used: sets.New[*manifest.Document](),
	}
	fleet := &nodepool.Fleet{}
	if err := (karpenter.Source{}).Read(in, fleet); err != nil {
		t.Fatal(err)
	}
	return fleet
}
