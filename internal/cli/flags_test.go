package cli_test

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

func TestFlagsOfPools(t *testing.T) {
	const claim = "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: disk}}}}]"
	clitest.InFolder(t, map[string]string{
		"a.yaml": "name: a\ninstanceType: big", "b.yaml": "name: a\ninstanceType: big\ndiskSize: 1Ti", "web.yaml": deployment("web", 1, ""),
		"tainted.yaml": sized("a", "taints: [{key: k, effect: NoSchedule}]"),
		"types.yaml":   "instanceTypes:\n- {name: big, capacity: {cpu: 8, memory: 32Gi}}", "bad.yaml": "instanceTypes:\n- {name: big, capacity: {cpu: 8}}",
		"rke2.yaml":    machines{kind: "RKE2ConfigTemplate", spec: "agentConfig: {nodeLabels: [a=b]}"}.String(),
		"infra.yaml":   machines{spec: joinWith("taints: [{key: node-role.kubernetes.io/infra, effect: NoSchedule}]")}.String(),
		"limited.yaml": sized("a", "attachLimits: {disk.example: 2}"),
		"db.yaml":      stream(deployment("db", 5, claim), "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example}"),
	})
	for command, want := range map[string]struct {
		code int
		says string
	}{
		"validate a.yaml --instance-types types.yaml -o json":                         {0, `"memory": "32Gi"`},
		"validate a.yaml -o json":                                                     {0, `"capacity": null`},
		"validate a.yaml --instance-types bad.yaml":                                   {2, "bad.yaml:2: instanceTypes[0].capacity: the capacity lacks cpu or memory"},
		"validate a.yaml --instance-types a.yaml":                                     {2, "a.yaml: this is not one document with a list of instanceTypes"},
		"validate a.yaml --instance-types=":                                           {2, "the path is empty"},
		"schedule --pools tainted.yaml --workloads web.yaml --startup-taint k":        {0, "1 pod placed"},
		"schedule --pools tainted.yaml --workloads web.yaml --startup-taint k:Effect": {2, `--startup-taint: Kubernetes rejects the key "k:Effect"`},
		"schedule --pools limited.yaml --workloads db.yaml":                           {0, "3 new nodes"},
		"plan a.yaml b.yaml --fail-on error,warning":                                  {0, "1 to replace"},
		"plan a.yaml b.yaml --fail-on warning,replace":                                {1, "1 to replace"},
		"plan a.yaml b.yaml --fail-on warning,replce":                                 {2, `"replce" is not one of`},
		"plan a.yaml b.yaml --fail-on never,error":                                    {2, "never goes with no other value"},
		"plan a.yaml b.yaml --workloads-before web.yaml":                              {2, "--workloads-before needs --workloads"},
		"plan a.yaml b.yaml --workloads web.yaml --workloads-before types.yaml":       {2, "types.yaml: there is no workload here"},
		"render rke2.yaml":            {1, "neither kubeadm's nor Talos'"},
		"render rke2.yaml --os talos": {0, `"a": "b"`},
		"render infra.yaml":           {0, "node-role.kubernetes.io/infra"},
	} {
		if got := clitest.Run(t, "", strings.Fields(command)...); got.Code != want.code || !strings.Contains(got.Stdout+got.Stderr, want.says) {
			t.Errorf("nodekit %s gave %+v, want %v", command, got, want)
		}
	}
}
