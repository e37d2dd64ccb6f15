package repository_test

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

const twoClusters = `version: 1
against: main
clusters:
- name: prod
  pools: [pools/a.yaml]
  workloads: [apps]
- name: lab
  pools: [lab]
  allowKeys: [topology.kubernetes.io/zone]
`

func TestConfig(t *testing.T) {
	zoned := pool + "labels: {topology.kubernetes.io/zone: a}\n"
	waiver := "ignore:\n- {rule: workload-stranded, object: Deployment/default/web, reason: it moves next week}\n"
	branch(t, map[string]string{"nodekit.yaml": twoClusters, "apps/web.yaml": web, "lab/a.yaml": zoned}, map[string]string{
		"pools/a.yaml": tainted, "waived.yaml": twoClusters + waiver + "- {rule: workload-stranded, object: Deployment/default/api, reason: gone}\n",
		"ci/moved.yaml":  "version: 1\nfailOn: replace\nclusters: [{name: prod, before: [../pools/b.yaml], pools: [../pools/a.yaml]}]",
		"ci/no-ref.yaml": "version: 1\nclusters: [{name: prod, pools: [../pools]}]",
		"ci/less.yaml":   "version: 1\nclusters: [{name: prod, pools: [../pools], exclude: [../pools/a.yaml]}]", "ci/waivers.yaml": "version: 1\n" + waiver,
	})
	const stranded = " [workload-stranded apps/web.yaml:2]"
	expect(t, map[string]string{
		"plan":                                        "1 a:replace a:none" + stranded,
		"plan --cluster lab":                          "0 a:none",
		"plan --cluster labs":                         `2 has no cluster "labs"; it has prod, lab`,
		"plan --against HEAD --cluster lab":           "0 a:none",
		"plan --against main pools/a.yaml":            "0 a:replace",
		"plan --config waived.yaml":                   "0 a:replace a:none [waiver-unused waived.yaml:12] (1 finding, waived)",
		"plan --config waived.yaml --cluster lab":     "0 a:none",
		"plan --config ci/moved.yaml":                 "1 a:replace",
		"plan --config ci/moved.yaml --fail-on never": "0 a:replace",
		"plan --config ci/no-ref.yaml":                "2 give --against",
		"plan --config ci/waivers.yaml":               "2 this lists no cluster",
		"plan --config gone.yaml":                     "2 gone.yaml: no such file",
		"validate":                                    "0 a a",
		"validate --config ci/less.yaml":              "0 b (1 file, excluded)",
		"validate lab":                                "1 a [label-owned lab/a.yaml:3]",
		"schedule":                                    "2 choose one with --cluster",
		"schedule --cluster prod":                     "1 a",

		"plan --config ci/waivers.yaml pools/b.yaml pools/a.yaml --workloads apps": "0 a:replace (1 finding, waived)",
	})

	text := clitest.Run(t, "", "plan").Stdout
	if !strings.Contains(text, "prod/a has its nodes replaced") || !strings.Contains(text, "in prod: ") || !strings.Contains(text, "checked 2 pools and 1 workload") {
		t.Errorf("got\n%s", text)
	}
	type cluster struct {
		Name string
		clitest.Plan
	}
	parts := clitest.JSON[struct{ Clusters []cluster }](t, clitest.Run(t, "", "plan", "-o", "json")).Clusters
	if len(parts) != 2 || parts[0].Name != "prod" || len(parts[0].Findings) != 1 || len(parts[1].Findings) != 0 || len(parts[1].Pools) != 1 {
		t.Errorf("got %+v", parts)
	}

	first, _, _ := strings.Cut(twoClusters, "- name: lab")
	write(t, map[string]string{"nodekit.yaml": first, "lab": "", "pools/a.yaml": pool})
	expect(t, map[string]string{"plan": "0 a:none [not-evaluated nodekit.yaml]"})
}

func TestConfigFaultsHaveTheirLine(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{"version: 1", "version: 2"}:                                ":1: version: this nodekit reads only version 1",
		{"version: 1\n", ""}:                                        ":1: version:",
		{"workloads:", "worklods:"}:                                 ":6: clusters[0].worklods: there is no such key; write workloads",
		{"against: main", "kubeconfig: x"}:                          ":2: kubeconfig: there is no such key",
		{"against: main", "failOn: often"}:                          `:2: failOn: "often" is not one of`,
		{"against: main", "exclude: ['[']"}:                         ":2: exclude[0]:",
		{"against: main", "ignore: [{rule: a}]"}:                    ":2: ignore[0]: this needs reason",
		{"against: main", "ignore: [{rule: a, reason: ' '}]"}:       ":2: ignore[0].reason: this is empty",
		{"against: main", "ignore: [{rule: a, reason: b, pool: }]"}: ":2: ignore[0].pool: this is empty",
		{"against: main", "clusters: []"}:                           ":3: the key \"clusters\" is repeated",
		{"name: lab", "name: prod"}:                                 ":7: clusters[1].name: the cluster on line 4",
		{"[lab]", "lab"}:                                            ":8: clusters[1].pools: this is a string, not a list",
		{"[lab]", "[]"}:                                             ":7: clusters[1]: this needs pools",
		{"[lab]", "['-']"}:                                          ":8: clusters[1].pools[0]: a configuration cannot name standard input",
		{"topology.kubernetes.io/zone", "a b"}:                      ":9: clusters[1].allowKeys[0]:",
	} {
		clitest.InFolder(t, map[string]string{"nodekit.yaml": strings.Replace(twoClusters, edit[0], edit[1], 1)})
		expect(t, map[string]string{"validate": "2 nodekit.yaml" + want})
	}
}
