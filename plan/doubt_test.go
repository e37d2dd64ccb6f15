package plan_test

import "testing"

func TestPoolsThatMayNotRunAPod(t *testing.T) {
	aws := func(fields string) list { return pools(pool{machine: "instanceType: " + fields}) }
	labelled := func(value string) list {
		return pools(pool{bootstrap: "joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: 'tier=" + value + "'}]}}"})
	}
	windows := pools(pool{name: "win", machineKind: "AzureMachineTemplate", machine: "vmSize: Standard_D4s_v3, osDisk: {osType: Windows}"})
	arm := pools(pool{name: "arm", machine: "instanceType: m7g.xlarge"})
	nutanix := pools(pool{name: "n", machineKind: "NutanixMachineTemplate", machine: "vcpuSockets: 8, memorySize: 8Gi, gpus: [{type: name, name: A40}]"})
	plain, web := pools(pool{}), list{deployment("")}
	asks := func(resources string) list { return list{deployment(asking(resources))} }
	agent := func(spec string) list { return list{workload("DaemonSet", "agent", 0, spec)} }
	const eitherArch = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
		"[{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]}]}}}"
	for name, tt := range map[string]planCase{
		"only Windows is left":     {before: append(plain, windows...), after: windows, workloads: web, want: list{unread}, says: "run Windows"},
		"for a pod that wants it":  {before: append(plain, windows...), after: windows, workloads: list{deployment("os: {name: windows}")}},
		"Windows is added":         {before: plain, after: append(plain, windows...), workloads: web},
		"another architecture":     {before: plain, after: aws("m7g.xlarge"), workloads: web, want: list{unread}, says: "built for arm64"},
		"that the pod allows":      {before: plain, after: aws("m7g.xlarge"), workloads: list{deployment(eitherArch)}},
		"that it could use before": {before: append(plain, arm...), after: arm, workloads: web},

		"a DaemonSet on Windows":              {before: plain, after: append(plain, windows...), workloads: agent(""), want: list{unread}, says: "may not run on win"},
		"a DaemonSet that selects Linux":      {before: plain, after: append(plain, windows...), workloads: agent("nodeSelector: {kubernetes.io/os: linux}")},
		"a DaemonSet on another architecture": {before: plain, after: append(plain, arm...), workloads: agent(""), want: list{unread}, says: "built for arm64"},
		"that it ran on before":               {before: append(plain, arm...), after: append(aws("m7g.xlarge"), arm...), workloads: agent("")},
		"a DaemonSet with all of the memory":  {before: aws("m5.2xlarge"), after: plain, workloads: agent(asking("memory: 15800Mi")), want: list{unread}, says: "nearly all"},

		"all of the memory": {before: aws("m5.2xlarge"), after: plain, workloads: asks("memory: 16Gi"), want: list{unread}, says: "nearly all"},
		"as it did before":  {before: plain, after: aws("m6i.xlarge"), workloads: asks("memory: 16Gi")},
		"a small disk": {
			before: aws("m5.large, rootVolume: {size: 200}"), after: aws("m5.large, rootVolume: {size: 20}"),
			workloads: asks("ephemeral-storage: 50Gi"), want: list{unread}, says: "root disk of 20Gi",
		},
		"a disk that will do": {
			before: aws("m5.large, rootVolume: {size: 200}"), after: aws("m5.large, rootVolume: {size: 100}"), workloads: asks("ephemeral-storage: 50Gi"),
		},
		"a label that is filled in at boot": {
			before: labelled("db"), after: labelled("{{ ds.tier }}"), workloads: list{deployment("nodeSelector: {tier: db}")}, want: list{unread},
		},

		"a size that annotations cap": {
			before: plain, after: pools(pool{annotations: `@cpu: "4", @memory: 8Gi`}), workloads: asks("memory: 12Gi"),
			want: list{stranded}, says: "assumed to have the size in the capacity annotations",
		},
		"GPUs of no known vendor": {before: append(aws("g5.xlarge"), nutanix...), after: nutanix, workloads: asks("nvidia.com/gpu: 1"), want: list{doubted}},
		"which give no memory":    {before: append(plain, nutanix...), after: nutanix, workloads: asks("memory: 12Gi"), want: list{stranded}},
	} {
		t.Run(name, tt.check)
	}
}

func TestBootstrapEditsThatAreNotWorkedOut(t *testing.T) {
	kubeadm := func(fields string) list { return pools(pool{bootstrap: fields}) }
	of := func(kind, fields string) list {
		return pools(pool{bootstrapKind: kind + "ConfigTemplate", bootstrap: fields})
	}
	patch := func(content string) list {
		return kubeadm("joinConfiguration: {patches: {directory: /p}}, files: [{path: /p/kubeletconfiguration.yaml, content: '" + content + "'}]")
	}
	const (
		taint  = `"echo KUBELET_EXTRA_ARGS=--register-with-taints=a:NoSchedule > /etc/default/kubelet"`
		secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: v}}"
	)
	plain, fromSecret := kubeadm(""), kubeadm("files: [{path: /a, contentFrom: {secret: {name: s, key: k}}}]")
	for name, tt := range map[string]planCase{
		"a kind that is not read": {before: of("Other", ""), after: of("Other", "taints: [a]"), want: list{unread}},
		"beside a machine that is not known": {
			before: of("Other", ""), after: pools(pool{bootstrapKind: "OtherConfigTemplate", bootstrap: "taints: [a]", machine: "instanceType: unknown"}),
			want: list{unread, unread}, says: "the machine changes",
		},
		"a command":             {before: plain, after: kubeadm("preKubeadmCommands: [" + taint + "]"), want: list{unread}},
		"another command":       {before: kubeadm("preKubeadmCommands: [" + taint + "]"), after: kubeadm("preKubeadmCommands: [date, " + taint + "]")},
		"a file":                {before: of("RKE2", ""), after: of("RKE2", "files: [{path: /a.yaml, content: 'node-taint: [a:NoSchedule]'}]"), want: list{unread}},
		"a JSON patch":          {before: plain, after: patch(`[{"op": "add", "path": "/maxPods", "value": 5}]`), want: list{unread}},
		"a patch that is read":  {before: plain, after: patch(`{"maxPods": 50}`)},
		"a Secret that is gone": {before: append(fromSecret, secret), after: fromSecret, want: list{unread}},
		"pods for each core": {
			before: plain, after: kubeadm(`joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: pods-per-core, value: "2"}]}}`),
			workloads: list{workload("Deployment", "web", 30, "")}, want: list{"warning replicas-unplaced"}, says: "24 of 30",
		},
	} {
		t.Run(name, tt.check)
	}
}
