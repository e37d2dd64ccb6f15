package clusterapi_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/source"
	"github.com/nodekit/nodekit/taints"
)

// nodeInput is a MachineDeployment's parts. Each template is "Kind spec", less the end of its kind.
type nodeInput struct{ annotations, bootstrap, machine, status, others string }

func (in nodeInput) read(t *testing.T, before *nodepool.Fleet) *nodepool.Pool {
	t.Helper()
	return in.load(t, before).Pools[0]
}

func (in nodeInput) load(t *testing.T, before *nodepool.Fleet) *nodepool.Fleet {
	t.Helper()
	bootstrapKind, bootstrap, _ := strings.Cut(cmp.Or(in.bootstrap, "Kubeadm"), " ")
	machineKind, machine, _ := strings.Cut(cmp.Or(in.machine, "AWS instanceType: m5.xlarge"), " ")
	prefixes := strings.NewReplacer("@", "capacity.cluster-autoscaler.kubernetes.io/", "%", "cluster.x-k8s.io/cluster-api-autoscaler-node-group-")
	documents, err := manifest.Parse("pool.yaml", fmt.Appendf(nil, `apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: md, annotations: {%s}}
spec: {clusterName: c, selector: {}, template: {spec: {clusterName: c,
  bootstrap: {configRef: {kind: %[2]sConfigTemplate, name: a}}, infrastructureRef: {kind: %[4]sMachineTemplate, name: a}}}}
---
{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: %[2]sConfigTemplate, metadata: {name: a}, spec: {template: {spec: {%[3]s}}}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: %[4]sMachineTemplate, metadata: {name: a}, spec: {template: {spec: {%[5]s}}}, status: {%[6]s}}
---
%[7]s`, prefixes.Replace(in.annotations), bootstrapKind, bootstrap, machineKind, machine, in.status, in.others))
	if err != nil {
		t.Fatal(err)
	}
	fleet, err := source.Load(nodepool.Input{Documents: documents, Nodes: source.Nodes(documents), Before: before})
	if err != nil {
		t.Fatal(err)
	}
	return fleet
}

// describeNode lists what is allocatable, the labels, the taints, and the rules of errors and warnings.
func describeNode(p *nodepool.Pool) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(p.Node.Allocatable)) {
		if amount := p.Node.Allocatable[name]; name != "pods" || amount.Value() != nodepool.DefaultMaxPods {
			words = append(words, amount.String())
		}
	}
	labels := p.Node.DistinctLabels()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		words = append(words, key+"="+labels[key])
	}
	for _, taint := range p.Node.Taints {
		words = append(words, taints.Format(taint))
	}
	for _, f := range p.Findings {
		if f.Severity != report.Note {
			words = append(words, string(f.Severity)+":"+f.Rule)
		}
	}
	return strings.Join(words, " ")
}

const ownNode = `{apiVersion: v1, kind: Node, status: {capacity: {cpu: 2, memory: 8Gi}, allocatable: {cpu: 1900m, memory: 7Gi}, nodeInfo: {architecture: arm64}},
  metadata: {name: n1, annotations: {cluster.x-k8s.io/owner-kind: MachineSet, cluster.x-k8s.io/owner-name: md-x7k2p}}}`

func TestNodeTemplate(t *testing.T) {
	const vm = "Kubevirt virtualMachineTemplate: {spec: "
	arguments := func(list string) string {
		return "Kubeadm joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [" + list + "]}}"
	}
	for in, want := range map[nodeInput]string{
		{machine: "AWS instanceType: g5g.xlarge"}:                                                              "4 8Gi 1 kubernetes.io/arch=arm64",
		{machine: "Azure vmSize: Standard_D2s_v3, osDisk: {osType: Windows}"}:                                  "2 8Gi kubernetes.io/os=windows",
		{machine: "GCP instanceType: n1-standard-4, guestAccelerators: [{type: nvidia-tesla-t4, count: 2}]"}:   "4 15Gi 2",
		{machine: "VSphere numCPUs: 2, memoryMiB: 8192, os: Linux, pciDevices: [{vendorId: 4318}]"}:            "2 8Gi 1",
		{machine: "VSphere memoryMiB: 8192"}:                                                                   "2 8Gi",
		{machine: "VSphere numCPUs: 1"}:                                                                        "2 2Gi",
		{machine: "Proxmox numSockets: 2, numCores: 4, memoryMiB: 2048"}:                                       "8 2Gi",
		{machine: "Nutanix vcpuSockets: 2, vcpusPerSocket: 3, memorySize: 4Gi"}:                                "6 4Gi",
		{machine: vm + "{template: {spec: {domain: {cpu: {cores: 2, threads: 2}, memory: {guest: 4Gi}}}}}}"}:   "4 4Gi",
		{machine: vm + "{template: {spec: {domain: {resources: {requests: {cpu: 1500m, memory: 4Gi}}}}}}}"}:    "2 4Gi",
		{machine: vm + "{instancetype: {name: u1.large}}}"}:                                                    "2 8Gi",
		{machine: "OpenStack flavor: m5.xlarge"}:                                                               "",
		{machine: "VSphere numCPUs: 2, memoryMiB: placeholder"}:                                                "",
		{machine: "Other", status: "capacity: {cpu: 3, memory: 5Gi}, nodeInfo: {architecture: arm64}"}:         "3 5Gi kubernetes.io/arch=arm64",
		{machine: "AWS instanceType: g5.xlarge", status: "capacity: {cpu: 4, memory: 15Gi}"}:                   "4 15Gi 1",
		{machine: "Other", others: ownNode}:                                                                    "1900m 7Gi kubernetes.io/arch=arm64",
		{machine: "Other", others: strings.Replace(ownNode, "md-x7k2p", "md-gpu-x7k2p", 1)}:                    "",
		{machine: "Other", annotations: `@cpu: "2", @memory: 4Gi, @maxPods: "0", @gpu-count: "", @gpu-type: `}: "2 4Gi",

		{annotations: `@cpu: 3500m, @memory: 16Gi, @maxPods: "20"`}:   "3500m 16Gi 20",
		{annotations: `@cpu: "8", @memory: 16Gi`}:                     "4 16Gi warning:annotation-mismatch",
		{annotations: `@gpu-count: "1", @gpu-type: nvidia.com/gpu`}:   "4 16Gi warning:annotation-mismatch",
		{annotations: `@labels: kubernetes.io/arch=arm64`}:            "4 16Gi kubernetes.io/arch=amd64 warning:annotation-mismatch",
		{annotations: `@maxPods: 1k`}:                                 "4 16Gi error:invalid-value",
		{annotations: `cluster.x-k8s.io/x: a, %min-size: "1"`}:        "4 16Gi error:invalid-value",
		{annotations: `cluster.x-k8s.io/x: a, %max-size: "1"`}:        "4 16Gi",
		{bootstrap: arguments("{name: max-pods, value: plenty}")}:     "4 16Gi error:invalid-value",
		{bootstrap: arguments("{name: reserved-cpus, value: '0-1'}")}: "2 16Gi",

		{bootstrap: arguments("{name: register-node, value: 'false'}")}:                   "4 16Gi warning:invalid-value",
		{bootstrap: "Nodeadm kubelet: {config: {registerNode: false}}"}:                   "4 16Gi warning:invalid-value",
		{bootstrap: "Nodeadm kubelet: {config: {registerNode: true}}"}:                    "4 16Gi",
		{machine: "Other", status: "capacity: {cpu: 3, memory: 5Gi, hugepages-1Gi: 2Gi}"}: "3 2Gi 3Gi",

		{bootstrap: arguments("{name: register_with_taints, value: 'a:NoSchedule'}, {name: node_labels, value: a=b}")}:                                                  "4 16Gi a=b a:NoSchedule",
		{bootstrap: arguments("{name: kube-reserved, value: 'cpu=500m,memory=1Gi'}, {name: eviction-hard, value: 'memory.available<25%'}")}:                             "3500m 11Gi",
		{bootstrap: `Kubeadm joinConfiguration: {patches: {directory: /p/}}, files: [{path: /p/kubeletconfiguration0.yaml, content: "systemReserved: {memory: 2Gi}"}]`}: "4 14Gi",
		{bootstrap: `Talos generateType: worker, strategicPatches: ["machine: {kubelet: {extraConfig: {maxPods: 50, kubeReserved: {cpu: '1'}}}}"]`}:                     "3 16Gi 50",
		{bootstrap: "RKE2 agentConfig: {nodeLabels: [a=b], nodeTaints: ['t=v:NoExecute'], kubelet: {extraArgs: [system-reserved=cpu=1]}}"}:                              "3 16Gi a=b t=v:NoExecute",
		{bootstrap: "RKE2 agentConfig: {nodeTaint: []}"}:                                                                                        "4 16Gi error:misspelt-field",
		{bootstrap: "KThrees agentConfig: {nodeLabels: [topology.kubernetes.io/zone=a], kubeletArgs: ['--max-pods=9']}"}:                        "4 16Gi 9 topology.kubernetes.io/zone=a warning:label-owned",
		{bootstrap: `K0sWorker args: ['--labels="a=b,c=d"', --taints, 't:NoSchedule', '--kubelet-extra-args="--v=2 --node-labels=e=f"']`}:       "4 16Gi a=b c=d e=f t:NoSchedule",
		{bootstrap: "EKS kubeletExtraArgs: {node-labels: a=b, register-with-taints: 't:NoSchedule'}"}:                                           "4 16Gi a=b t:NoSchedule",
		{bootstrap: `EKS kubeletExtraArgs: {node-labels: '"a=b,c=d"', register-with-taints: "'t:NoSchedule'"}`}:                                 "4 16Gi a=b c=d t:NoSchedule",
		{bootstrap: "Nodeadm kubelet: {flags: ['--node-labels=id={{ ds.id }},ip=$(hostname -i),a=b']}"}:                                         "4 16Gi a=b",
		{bootstrap: "Nodeadm kubelet: {flags: [--node-labels=a=b], config: {maxPods: 58, registerWithTaints: [{key: t, effect: NoSchedule}]}}"}: "4 16Gi 58 a=b t:NoSchedule",
	} {
		if got := describeNode(in.read(t, nil)); got != want {
			t.Errorf("%+v\ngot  %s\nwant %s", in, got, want)
		}
	}
}

func TestWhatRunsNowDoesNotSizeAnotherMachine(t *testing.T) {
	for _, in := range []nodeInput{{others: ownNode}, {status: "capacity: {cpu: 2, memory: 8Gi}"}} {
		in.machine = "OpenStack flavor: big, image: a"
		before := in.load(t, nil)
		in.machine = "OpenStack flavor: big, image: b"
		if in.read(t, before).Node.Unsized != nil {
			t.Errorf("with another image, %+v has no size", in)
		}
		in.machine = "OpenStack flavor: small, image: a"
		if after := in.read(t, before); after.Node.Unsized == nil {
			t.Errorf("with another flavor, %+v is %s", in, describeNode(after))
		}
	}
}
