package plan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/plan"
)

const (
	stranded = "error workload-stranded"
	doubted  = "warning workload-stranded"
	unread   = "warning not-evaluated"

	sizedBy16Gi = `@cpu: "4", @memory: 16Gi`
	anyTaint    = "tolerations: [{operator: Exists}]"
)

func TestOtherMachines(t *testing.T) {
	aws := func(name string) pool { return pool{machine: "instanceType: " + name} }
	flavor := func(name, annotations string) pool {
		return pool{machineKind: "OpenStackMachineTemplate", machine: "flavor: " + name, annotations: annotations}
	}
	sized := func(name, memory string) plan.InstanceType {
		return plan.InstanceType{Name: name, Capacity: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse(memory)}}
	}
	windows := pool{name: "win", machineKind: "AzureMachineTemplate", machine: "vmSize: Standard_D4s_v3, osDisk: {osType: Windows}"}
	big, trainer := list{deployment(asking("memory: 12Gi"))}, list{deployment(asking("nvidia.com/gpu: 1"))}
	onARM := list{deployment("nodeSelector: {kubernetes.io/arch: arm64}")}
	const fromZero = sizedBy16Gi + `, cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "4"`
	for name, tt := range map[string]planCase{
		"less memory":   {before: pools(pool{}), after: pools(aws("t3.small")), workloads: big, want: list{stranded}, says: `"from":"m5.xlarge","to":"t3.small"`},
		"enough memory": {before: pools(pool{}), after: pools(aws("r6i.large")), workloads: big},
		"no GPU":        {before: pools(aws("g5.xlarge")), after: pools(pool{}), workloads: trainer, want: list{stranded}},
		"amd64":         {before: pools(aws("m7g.xlarge")), after: pools(pool{}), workloads: onARM, want: list{stranded}},
		"no Windows": {
			before: pools(pool{}, windows), after: pools(pool{}), workloads: list{deployment("nodeSelector: {kubernetes.io/os: windows}")},
			want: list{stranded}, says: "a is assumed to run linux",
		},
		"stale annotations": {
			before: pools(pool{annotations: sizedBy16Gi}), after: pools(pool{annotations: sizedBy16Gi, machine: "instanceType: c5.xlarge"}), workloads: big,
			want: list{stranded, "warning annotation-mismatch"}, says: "promises the autoscaler 16Gi of memory, and the machine has 8Gi",
		},
		"a reservation": {
			before: pools(pool{}), after: pools(pool{bootstrap: "joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: kube-reserved, value: memory=5Gi}]}}"}),
			workloads: big, want: list{stranded}, says: `"to":"memory=5Gi"`,
		},
		"at zero, the autoscaler takes it for amd64": {
			before: pools(aws("m7g.xlarge")), after: pools(pool{machine: "instanceType: m7g.xlarge", annotations: fromZero}), workloads: onARM,
			want: list{"warning scale-from-zero"}, says: "kubernetes.io/arch=arm64",
		},

		"an unknown size": {before: pools(flavor("small", "")), after: pools(flavor("tiny", "")), want: list{unread}, says: `"from":"small","to":"tiny"`},
		"told once":       {before: pools(flavor("small", "")), after: pools(flavor("tiny", "")), workloads: big, want: list{unread}, says: "node size not known"},
		"a size that only unchanged annotations give": {
			before: pools(flavor("small", sizedBy16Gi)), after: pools(flavor("tiny", sizedBy16Gi)), workloads: big, want: list{unread},
		},
		"a size from the catalogue": {
			before: pools(flavor("small", "")), after: pools(flavor("tiny", "")), workloads: big, want: list{stranded},
			opts: plan.Options{InstanceTypes: []plan.InstanceType{sized("small", "16Gi"), sized("tiny", "2Gi")}},
		},
		"an unknown machine may have a GPU": {before: pools(aws("g5.xlarge")), after: pools(aws("g99.xlarge")), workloads: trainer, want: list{unread, doubted}},
		"or be arm64":                       {before: pools(aws("m7g.xlarge")), after: pools(aws("x9g.large")), workloads: onARM, want: list{unread, doubted}, says: "assumed to run amd64"},
	} {
		t.Run(name, tt.check)
	}
}

func TestTaints(t *testing.T) {
	tainted := func(key string) list { return pools(pool{bootstrap: taints("{key: " + key + ", effect: NoSchedule}")}) }
	plain, web := pools(pool{}), deployment("")
	const (
		cilium = "node.cilium.io/agent-not-ready"
		class  = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example}"
		claim  = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: disk}}"
	)
	plugin := workload("DaemonSet", "csi", 0, `containers: [{name: c, image: registrar, args: ["--kubelet-registration-path=$(SOCKET)"],
		env: [{name: SOCKET, value: /var/lib/kubelet/plugins/disk.example/csi.sock}]}]`)
	mounting := func(volume string) string { return deployment(anyTaint + ", volumes: [{name: v, " + volume + "}]") }
	for name, tt := range map[string]planCase{
		"Cilium's":         {before: plain, after: tainted(cilium), workloads: list{web, workload("DaemonSet", "logs", 0, "")}},
		"a CSI driver's":   {before: plain, after: tainted("ebs.csi.aws.com/agent-not-ready"), workloads: list{web}},
		"the cloud's":      {before: plain, after: tainted("node.cloudprovider.kubernetes.io/uninitialized"), workloads: list{web}},
		"the autoscaler's": {before: plain, after: tainted("startup-taint.cluster-autoscaler.kubernetes.io/a"), workloads: list{web}},
		"the user's":       {before: plain, after: tainted("not-ready"), workloads: list{web}, opts: plan.Options{StartupTaintKeys: list{"not-ready"}}},
		"one not known":    {before: plain, after: tainted("not-ready"), workloads: list{web}, want: list{stranded}, says: "--startup-taint"},
		"a startup taint hides no other": {
			before: tainted(cilium), after: pools(pool{bootstrap: taints("{key: " + cilium + ", effect: NoSchedule}, {key: db, effect: NoSchedule}")}),
			workloads: list{web}, want: list{stranded},
		},
		"it stays if its agent does not tolerate it": {
			before: plain, after: tainted(cilium), workloads: list{web, workload("DaemonSet", "cilium", 0, "")}, want: list{stranded}, says: "keeps the startup taint",
		},
		"a reserved one that works":    {before: plain, after: tainted("node-role.kubernetes.io/infra"), workloads: list{web}, want: list{stranded, "warning taint-reserved"}},
		"a reserved one that does not": {before: plain, after: tainted("node.kubernetes.io/not-ready"), want: list{"error taint-reserved"}},

		"a claim needs its node plugin": {
			before: plain, after: tainted("db"), workloads: list{class, claim, plugin, mounting("persistentVolumeClaim: {claimName: data}")},
			want: list{stranded, "warning daemon-excluded"}, says: "a cannot mount volumes of disk.example without csi",
		},
		"so does an inline volume": {
			before: plain, after: tainted("db"), workloads: list{plugin, mounting("csi: {driver: disk.example}")}, want: list{stranded, "warning daemon-excluded"},
		},
		"another driver's does not": {
			before: plain, after: tainted("db"), workloads: list{plugin, mounting("csi: {driver: other.example}")}, want: list{"warning daemon-excluded"},
		},
	} {
		t.Run(name, tt.check)
	}
}
