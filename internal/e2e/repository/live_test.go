package repository_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/testenv"
)

const machineDeployment = `apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: work}
spec:
  clusterName: prod
  replicas: 6
  selector: {matchLabels: {pool: work}}
  template:
    metadata: {labels: {pool: work}}
    spec:
      clusterName: prod
      version: v1.33.4
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: work-1}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: work}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: work-1}
spec:
  template:
    spec:
      files: [{path: /a, contentFrom: {secret: {name: token, key: a}}}]
      joinConfiguration: {nodeRegistration: {name: node}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: work}
spec:
  template:
    spec:
      instanceType: m5.xlarge
      credentials: {apiVersion: v1, kind: Secret, name: token}
`

func schemalessCRD(group, version, kind, plural string) string {
	return fmt.Sprintf(`# Without this line, it would be taken for JSON.
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s}, versions: [{name: %[2]s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, version, kind, plural)
}

// documentedRole returns the ClusterRole in the manual.
func documentedRole(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs/inputs.md"))
	role := regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```").FindSubmatch(page)
	if err != nil || role == nil {
		t.Fatalf("no role in the manual: %v", err)
	}
	return string(role[1])
}

func TestLiveCluster(t *testing.T) {
	kubectlPath, role, folder := testenv.Binary(t, "kubectl"), documentedRole(t), t.TempDir()
	write(t, map[string]string{
		folder + "/audit.yaml":      "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, users: [reader]}]",
		folder + "/crds/aws.yaml":   schemalessCRD("infrastructure.cluster.x-k8s.io", "v1beta2", "AWSMachineTemplate", "awsmachinetemplates"),
		folder + "/crds/nodes.yaml": schemalessCRD("apps.cozystack.io", "v1alpha1", "KubernetesNodes", "kubernetesnodeses"),
		folder + "/same.yaml":       machineDeployment,
		folder + "/tainted.yaml":    strings.NewReplacer("work-1", "work-2", "name: node}", "name: node, taints: [{key: a, effect: NoSchedule}]}").Replace(machineDeployment),
		folder + "/nodes.yaml":      nodes,
	})
	cluster := testenv.Start(t, testenv.Options{
		CRDs:           append(testenv.ClusterAPICRDs(t), filepath.Join(folder, "crds")),
		APIServerFlags: map[string]string{"audit-policy-file": filepath.Join(folder, "audit.yaml"), "audit-log-path": filepath.Join(folder, "audit.log")},
	})
	_, reader := cluster.User(t, "reader")
	_, tenant := cluster.User(t, "tenant")
	t.Chdir(folder)
	kubectl := func(stdin, args string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), kubectlPath, append(strings.Fields(args), "--kubeconfig", cluster.Kubeconfig, "--cache-dir", "cache")...)
		var stderr bytes.Buffer
		cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, &stderr)
		}
		return string(out)
	}
	binding := "{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: a, namespace: tenant}, roleRef: {kind: ClusterRole, name: nodekit}, subjects: [{kind: User, name: %s}]}"
	kubectl(strings.Join([]string{
		"# The objects.", "{apiVersion: v1, kind: Namespace, metadata: {name: tenant}}", role, web,
		"{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: tenant}}",
		fmt.Sprintf(binding, "ClusterRoleBinding", "reader"), fmt.Sprintf(binding, "RoleBinding", "tenant"),
	}, "\n---\n"), "create -f -")
	kubectl(machineDeployment, "create -n tenant -f -")
	const pods = 520 // more than a page
	client := kubernetes.NewForConfigOrDie(cluster.Config)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range pods {
		group.Go(func() error {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "c"}}}}
			_, err := client.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	// The server learns of a binding a moment after it is made.
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return outline(t, "validate cluster: --kubeconfig "+reader) == "0 work" && strings.HasPrefix(outline(t, "validate cluster: -n tenant --kubeconfig "+tenant), "0"), nil
	})
	if err != nil {
		t.Fatalf("waiting for the role bindings: %v", err)
	}

	t.Run("a live read gives the plan of its dump", func(t *testing.T) {
		write(t, map[string]string{
			"pools.json": kubectl("", "get machinedeployments,kubeadmconfigtemplates,awsmachinetemplates -A -o json"),
			"apps.yaml":  kubectl("", "get namespaces,pods,deployments,priorityclasses -A -o yaml --show-managed-fields"),
		})
		plan := func(args string) clitest.Plan {
			result := clitest.JSON[clitest.Plan](t, clitest.Run(t, "", strings.Fields("plan -n tenant -o json --kubeconfig "+reader+" "+args)...))
			for i := range result.Findings {
				result.Findings[i].File, result.Findings[i].Line = "", 0
			}
			result.Findings = result.Findings.Sorted()
			return result
		}
		live, dumped := plan("cluster: tainted.yaml --workloads cluster:"), plan("pools.json tainted.yaml --workloads apps.yaml")
		if !reflect.DeepEqual(live, dumped) || live.Coverage.Workloads != pods+1 || len(live.Findings) <= pods || live.Pools[0].Action != "replace" {
			t.Errorf("got %.2000s\nwant %.2000s", fmt.Sprint(live.Coverage, live.Pools, live.Findings), fmt.Sprint(dumped.Coverage, dumped.Pools, dumped.Findings))
		}
	})

	t.Run("paths", func(t *testing.T) {
		write(t, map[string]string{"cluster:file": pool})
		expect(t, map[string]string{
			"plan cluster: same.yaml -n tenant --kubeconfig " + reader: "0 work:none",
			"validate cluster:other --kubeconfig " + reader:            "2 cluster:other: ",
			"validate cluster:file --kubeconfig " + reader:             "0 cluster:file",
		})
		got := outline(t, "plan cluster: same.yaml -n tenant --kubeconfig "+tenant)
		if !strings.HasPrefix(got, "0 work:none [not-evaluated cluster:]") || !strings.Contains(got, "(1 MachineDeployment, forbidden in cluster: outside the namespace tenant)") {
			t.Errorf("as a tenant: %s", got)
		}
	})

	t.Run("what a chart made of a pool is not another pool", func(t *testing.T) {
		kubectl(nodes, "create -n tenant -f -")
		kubectl("", "annotate -n tenant machinedeployment work meta.helm.sh/release-name=kubernetes-nodes-prod-md0")
		expect(t, map[string]string{"plan cluster: nodes.yaml -n tenant --kubeconfig " + reader: "0 prod-md0:none"})
		write(t, map[string]string{"md0.yaml": "{cluster: prod, version: v1.34}"})
		expect(t, map[string]string{"plan cluster: md0.yaml -n tenant --kubeconfig " + reader: "0 md0:replace"})
	})

	log, err := os.ReadFile("audit.log")
	if err != nil || !bytes.Contains(log, []byte("/pods?continue=")) {
		t.Fatalf("no second page in the audit log: %v", err)
	}
	for line := range bytes.Lines(log) {
		var event struct{ Verb, RequestURI string }
		if err := json.Unmarshal(line, &event); err != nil || event.Verb != "get" && event.Verb != "list" || strings.Contains(event.RequestURI, "secret") {
			t.Errorf("the server was sent %+v; %v", event, err)
		}
	}
}
