package rollout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/plan"
)

// A document is YAML, which a test makes from a base by small edits.
type document string

// with replaces each text by the one after it.
func (d document) with(pairs ...string) document {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(string(d), pair[0]) {
			panic("there is no " + pair[0] + " in\n" + string(d))
		}
		d = document(strings.ReplaceAll(string(d), pair[0], pair[1]))
	}
	return d
}

func join(documents ...document) (all document) {
	for _, d := range documents {
		all += "---\n" + d + "\n"
	}
	return all
}

// pool is a MachineDeployment of nodes with 4 CPUs, in zone a.
func pool(name string, replicas int) document {
	return document(fmt.Sprintf(`apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: %[1]s
  annotations: {capacity.cluster-autoscaler.kubernetes.io/cpu: "4", capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi}
spec:
  clusterName: c
  replicas: %[2]d
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: %[1]s}}
  template:
    metadata:
      labels: {cluster.x-k8s.io/deployment-name: %[1]s, node-restriction.kubernetes.io/pool: %[1]s}
    spec:
      clusterName: c
      version: v1.34.1
      failureDomain: a
      bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: %[1]s}}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DockerMachineTemplate, name: %[1]s}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: %[1]s}
spec: {template: {spec: {}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata: {name: %[1]s}
spec: {template: {spec: {}}}`, name, replicas))
}

func (d document) upgraded() document { return d.with("v1.34.1", "v1.34.2") }

func (d document) paced(surge, unavailable string) document {
	return d.with("maxSurge: 1, maxUnavailable: 0", "maxSurge: "+surge+", maxUnavailable: "+unavailable)
}

func (d document) autoscaled(least, most int) document {
	const prefix = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
	return d.with("annotations: {", fmt.Sprintf(`annotations: {%smin-size: "%d", %smax-size: "%d", `, prefix, least, prefix, most))
}

const cozystackPool document = `apiVersion: apps.cozystack.io/v1alpha1
kind: KubernetesNodes
metadata: {name: c-md0, namespace: tenant-a}
spec: {cluster: c, minReplicas: 2, maxReplicas: 4, instanceType: u1.xlarge, version: v1.34}`

const container = "containers: [{name: c, image: app, resources: {requests: {cpu: 100m}}}]"

// deployment has further fields of its pods' spec.
func deployment(name string, replicas int, fields ...string) document {
	return document(fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {%[3]s}`, name, replicas, strings.Join(append(fields, container), ", ")))
}

func onPool(name string) string {
	return "nodeSelector: {node-restriction.kubernetes.io/pool: " + name + "}"
}

const (
	ownPods    = "topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}"
	onePerNode = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + ownPods + "}]}}"
	spread     = "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + ownPods + "}]"
)

func budget(app, limit string) document {
	return document(fmt.Sprintf(`apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  %[2]s`, app, limit))
}

const barePod document = "apiVersion: v1\nkind: Pod\nmetadata: {name: web, labels: {app: web}}\nspec: {" + container + "}"

// node is named <pool>-set-<index>, as Cluster API would.
func node(pool string, index int) document {
	return document(fmt.Sprintf(`apiVersion: v1
kind: Node
metadata:
  name: %[1]s-set-%[2]d
  labels: {kubernetes.io/hostname: %[1]s-set-%[2]d, node-restriction.kubernetes.io/pool: %[1]s, topology.kubernetes.io/zone: a}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}`, pool, index))
}

// running is a ready pod of a Deployment.
func running(app string, index int, node string, fields ...string) document {
	return document(fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  name: %[1]s-h-%[2]d
  labels: {app: %[1]s, pod-template-hash: h}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s-h, uid: u, controller: true}]
spec: {nodeName: %[3]s, %[4]s}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, app, index, node, strings.Join(append(fields, container), ", ")))
}

func (d document) unready() document { return d.with(`"True"`, `"False"`) }

func (d document) waiting(reason string) document {
	return d.with(`phase: Running, conditions: [{type: Ready, status: "True"}]`,
		"phase: Pending, containerStatuses: [{name: c, state: {waiting: {reason: "+reason+"}}}]")
}

// job has a pod with the labels of the Deployment web.
const job document = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: web}\n" +
	"spec: {template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, " + container + "}}}"

// statefulSet has one replica, whose claim is data-db-0.
func statefulSet(fields ...string) document {
	return deployment("db", 1, fields...).with("Deployment", "StatefulSet") +
		"\n  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk}}]"
}

func volume(source, key, value string) document {
	return document(fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: pv}
spec:
  %s
  claimRef: {namespace: default, name: data-db-0}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}`, source, key, value))
}

const csi = "csi: {driver: disk.example, volumeHandle: v}"

func localVolume(node string) document {
	return volume("local: {path: /mnt}", "kubernetes.io/hostname", node)
}

func write(t testing.TB, name string, d document) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(d), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// analyze gives each of the workloads a file of its own.
func analyze(t *testing.T, before, after document, workloads ...document) plan.Report {
	t.Helper()
	var opts plan.Options
	var paths []string
	for _, d := range workloads {
		paths = append(paths, write(t, "workloads.yaml", d))
		opts.Workloads = plan.Files(paths...)
	}
	report, err := plan.Analyze(t.Context(), plan.Files(write(t, "before.yaml", before)), plan.Files(write(t, "after.yaml", after)), opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}
