package ssa_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/ssa"
)

func asDeployment(u *unstructured.Unstructured) *unstructured.Unstructured {
	u.SetAPIVersion("apps/v1")
	u.SetKind("Deployment")
	return u
}

func TestExplain(t *testing.T) {
	type found = map[ssa.Reason][]string
	for name, tc := range map[string]struct {
		live            *unstructured.Unstructured
		shared, unowned []string
		warnings        found
	}{
		"the two-manager layout": {
			live:    load("two-manager-layout"),
			unowned: []string{`spec.files[path="/a"].mode`, "spec.format"},
		},
		"before-first-apply": {
			live:     load("before-first-apply"),
			shared:   []string{"spec.image", "spec.verbosity"},
			warnings: found{ssa.ReasonStuck: {"spec.image", "spec.verbosity"}, ssa.ReasonAnonymousOwner: nil},
		},
		"two versions": {
			live:   load("mixed-api-versions"),
			shared: []string{`metadata.labels["cluster.x-k8s.io/cluster-name"]`, "metadata.labels.tier"},
			warnings: found{
				ssa.ReasonStuck:        {`metadata.labels["cluster.x-k8s.io/cluster-name"]`, "metadata.labels.tier"},
				ssa.ReasonOtherVersion: nil,
			},
		},
		"orphans in containers": {
			live: object(`{metadata: {annotations: {a: x}}, spec: {network: {subnet: s, address: a}, tags: [a, "b\e"], providerID: p}}`,
				applied("app", `{"f:spec":{"f:network":{"f:subnet":{}},"f:tags":{"v:\"a\"":{}}}}`)),
			unowned:  []string{"metadata.annotations.a", "spec.network.address", "spec.providerID", `spec.tags[="b\x1b"]`},
			warnings: found{ssa.ReasonOrphanAtRisk: {"metadata.annotations.a", "spec.network.address", `spec.tags[="b\x1b"]`}},
		},
		"the defaults of a Deployment": {
			live: asDeployment(object(`spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}},
				template: {spec: {hostname: h, dnsPolicy: ClusterFirst, securityContext: {}, schedulerName: mine}}}`,
				at("apps/v1", applied("app", `{"f:spec":{"f:template":{"f:spec":{"f:hostname":{}}}}}`)))),
			unowned: []string{
				"spec.strategy.rollingUpdate.maxSurge", "spec.strategy.type",
				"spec.template.spec.dnsPolicy", "spec.template.spec.schedulerName", "spec.template.spec.securityContext",
			},
			warnings: found{
				ssa.ReasonBlockingDefault: {"spec.strategy.rollingUpdate"},
				ssa.ReasonOrphanAtRisk:    {"spec.template.spec.schedulerName"},
			},
		},
		"a foreign mark, and a foreign field in an item": {
			live: object(`spec: {ntp: {server: s}, ports: [{port: 80, name: web}]}`,
				applied("app", `{"f:spec":{"f:ntp":{"f:server":{}},"f:ports":{"k:{\"port\":80}":{".":{},"f:port":{}}}}}`),
				updated("app", `{"f:spec":{"f:ntp":{},"f:ports":{"k:{\"port\":80}":{"f:name":{}}}}}`)),
			warnings: found{ssa.ReasonForeignMarker: {"spec.ntp"}, ssa.ReasonForeignInItem: {"spec.ports[port=80].name"}, ssa.ReasonSelfConflict: nil},
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := tc.live.DeepCopy()
			x := must(ssa.Explain(tc.live))
			same(t, "shared", x.Shared.Paths(), tc.shared)
			same(t, "unowned", x.Unowned.Paths(), tc.unowned)
			got := found{}
			for _, w := range x.Warnings {
				got[w.Reason] = append(got[w.Reason], w.Fields.Paths()...)
			}
			same(t, "warnings", got, tc.warnings)
			same(t, "the caller's object", tc.live, before)
		})
	}
}

func TestExplainListsEveryOwnedField(t *testing.T) {
	for _, file := range []string{"two-manager-layout", "legacy-with-provider-id", "ancient-changes", "created-by-apply"} {
		x := must(ssa.Explain(load(file)))
		got, want := map[string][]ssa.Owner{}, map[string][]ssa.Owner{}
		for _, f := range x.Fields {
			if len(f.Owners) > 0 {
				got[f.Path] = f.Owners
			}
		}
		for _, h := range x.Owners {
			for _, path := range h.Fields.Paths() {
				want[path] = append(want[path], h.Owner)
			}
		}
		same(t, file, got, want)
	}
}
