package clusterapi_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// scenario is a base, the edits that make BEFORE of it, and those that make AFTER of BEFORE.
type scenario struct {
	name, base    string
	before, after []string
}

// toV1Beta1 rewrites the MachineDeployment of the base as v1beta1.
const toV1Beta1 = `$md/apiVersion = cluster.x-k8s.io/v1beta1` +
	` ; $machine/infrastructureRef/apiGroup ; $machine/infrastructureRef/apiVersion = $infrastructure/v1beta2` +
	` ; $machine/bootstrap/configRef/apiGroup ; $machine/bootstrap/configRef/apiVersion = bootstrap.cluster.x-k8s.io/v1beta2`

// editSet holds edits in which «a|b» is a random choice. The valid ones are also used to make BEFORE.
type editSet struct{ valid, others []string }

var anyVersion = editSet{
	valid: []string{
		`$md/spec/replicas = «1|2»`,
		`$machine/failureDomain = «a|b»`,
		`$md/spec/template/metadata/labels/«team|node-restriction.kubernetes.io~1team» = «a|b»`,
		`$md/spec/template/metadata/annotations/note = «a|b»`,
		`$md/metadata/«labels|annotations»/owner = a`,
		`$machine/taints = [{key: k, effect: NoSchedule, propagation: «Always|OnInitialization»}]`,
		`$machine/readinessGates = [{conditionType: «A|B»}]`,
		`GenericMachineTemplate/a > b ; GenericMachineTemplate/b/$spec/size = «small|large» ; $machine/infrastructureRef/name = b`,
		`KubeadmConfigTemplate/a > b ; KubeadmConfigTemplate/b/$spec/preKubeadmCommands = [«a|b»] ; $machine/bootstrap/configRef/name = b`,
		`$md/spec/paused = «true|false»`,
		`$md/$paused = ""`,
		`Cluster/c1/spec/paused = «true|false»`,
	},
	others: []string{
		`$machine/version = «v1.33.2|1.33.1|v1.33|v1.34.0|v1.32.5|v1.33.0»`,
		`$machine/version = «v1.33.2|v1.34.0|v1.32.5»`,
		`$machine/«version|failureDomain|taints|readinessGates|bootstrap|clusterName»`,
		`$machine/«infrastructureRef|bootstrap/configRef»/name = missing`,
		`$machine/bootstrap = {dataSecretName: data}`,
		`$machine/«taints|readinessGates» = []`,
		`$machine/taints = [{key: «k|node.kubernetes.io/k|a b», effect: «NoSchedule|Never»«, propagation: Always|»}]`,
		`$md/spec/template/metadata/labels/«pool|team» = «b|not valid»`,
		`$md/metadata/labels/owner = not valid`,
		`«$machine|$md/spec»/clusterName = c2`,
		`$machine/«verzion|replicas» = 1`,
		`GenericMachineTemplate/a/$spec/size = huge`,
		`KubeadmConfigTemplate/a/$spec/preKubeadmCommands = [c]`,
		`$md/«spec/paused|$paused|spec/replicas»`,
		`$md/spec/template/metadata/annotations = «{}|null»`,
		`$machine/readinessGates = [{conditionType: «a b|example.com/A»}]`,
		`KubeadmConfigTemplate/a > c ; $machine/bootstrap/configRef/name = c ; KubeadmConfigTemplate/c/$spec/files = ` +
			`[«|{path: /a, content: a}|{path: /a, content: a}, {path: /a, content: b}»]`,
	},
}

var v1beta2Only = editSet{
	valid: []string{
		`$md/spec/rollout/strategy = {type: «OnDelete|RollingUpdate»}`,
		`$md/spec/rollout/strategy = {type: RollingUpdate, rollingUpdate: {maxSurge: «1|2|50%», maxUnavailable: «0|1»}}`,
		`$md/spec/deletion/order = «Oldest|Newest»`,
		`$machine/deletion/«nodeDrainTimeoutSeconds|nodeDeletionTimeoutSeconds» = «0|300»`,
		`$machine/minReadySeconds = «0|1»`,
	},
	others: []string{
		`$md/spec/rollout/after = "«$now|2099-01-01T00:00:00Z»"`,
		`$md/spec/rollout/strategy = {type: «RollingUpdate|Recreate», rollingUpdate: {maxSurge: «0|0%|many»}}`,
		`$md/spec/«rollout|deletion|remediation|machineNaming» = {}`,
		`$md/spec/rollout`,
		`$md/spec/deletion/order = Largest`,
		`$md/spec/machineNaming/template = "«x-{{ .random }}|x»"`,
		`$machine/«deletion/nodeDrainTimeoutSeconds|minReadySeconds» = «-1|soon»`,
		`$machine/nodeDrainTimeout = 5m`,
		`$machine/failureDomain = ""`,
	},
}

var v1beta1Only = editSet{
	valid: []string{
		`$md/spec/strategy = {type: «OnDelete|RollingUpdate»}`,
		`$md/spec/strategy = {rollingUpdate: {maxSurge: «1|2», deletePolicy: «Oldest|Random»}}`,
		`$machine/nodeDrainTimeout = «5m|300s|1h»`,
		`$md/spec/«minReadySeconds|progressDeadlineSeconds|revisionHistoryLimit» = 1`,
	},
	others: []string{
		`$md/spec/rolloutAfter = "«$now|2099-01-01T00:00:00Z»"`,
		`$md/spec/strategy = {«type: Recreate|rollingUpdate: {maxSurge: 0}|rollingUpdate: {deletePolicy: Largest}|»}`,
		`$machine/infrastructureRef/«namespace = other|apiVersion = $infrastructure/v1beta1»`,
		`$machine/deletion/nodeDrainTimeoutSeconds = 5`,
		`$machine/nodeDrainTimeout = soon`,
	},
}

const readsBuiltin = `$class/patches/- = {name: builtin, $onGPU: [{op: add, path: /spec/template/spec/builtin, valueFrom: {template: '"{{ .builtin.` +
	`«machineDeployment.replicas|machineDeployment.name|machineDeployment.version|machineDeployment.metadata|cluster.metadata.labels.team|cluster.topology.classRef.name»` +
	` }}"'}}]}]}`

var topologyEdits = editSet{
	valid: []string{
		`$topology/variables = [{name: size, value: «small|medium|large»}]`,
		`$topology/variables = [{name: spot, value: «true|false»}, {name: unused, value: «x|z»}]`,
		`$topology/variables = [{name: node, value: {«labels: pool=b|labels: pool=a|note: hello»}}]`,
		`«$general|$gpu»/variables/overrides = [{name: «size, value: small|size, value: large|spot, value: true|node, value: {note: hello}»}]`,
		`«$general|$gpu»/replicas = «1|2»`,
		`«$general|$gpu|$gpuClass»/failureDomain = «a|b»`,
		`«$gpu|$gpuClass»/metadata/labels/node-restriction.kubernetes.io~1team = «a|b»`,
		`«$gpu|$gpuClass»/deletion/nodeDrainTimeoutSeconds = 60`,
		`«$gpu|$gpuClass»/rollout/strategy = {type: «OnDelete|RollingUpdate»}`,
		`«$gpu|$gpuClass»/taints = [{key: k, effect: NoSchedule, propagation: Always}]`,
		`«$general|$gpu»/«$defer|$hold» = ""`,
		`Cluster/c1/metadata/labels/team = «a|b»`,
		`GenericMachineTemplate/«general|gpu»/«$spec/image|$spec/size|metadata/labels/team|spec/template/metadata/labels/team» = «one|two»`,
		`KubeadmConfigTemplate/std/$spec/«preKubeadmCommands = [a]|format = cloud-config|joinConfiguration/nodeRegistration/taints = []»`,
		`KubeadmConfigTemplate/std/$spec/joinConfiguration/nodeRegistration/kubeletExtraArgs = ` +
			`[«{name: v, value: "1"}, {name: w, value: "1"}|{name: w, value: "1"}, {name: v, value: "1"}»]`,
		`$class/variables/«0/schema/openAPIV3Schema/default = large|1/schema/openAPIV3Schema/default = true»`,
		`$class/variables/2/schema/openAPIV3Schema/properties/labels/default = pool=c`,
		readsBuiltin,
	},
	others: []string{
		`$topology/version = «v1.33.2|v1.34.0|1.33.1|v1.33.0|v1.35.0»`,
		`$topology/version = v1.33.2 ; «$general|$gpu»/«$defer|$hold» = ""`,
		`$topology/variables«| = []»`,
		`$topology/variables = [{name: «size|undefined|spot», value: huge}]`,
		`«$general|$gpu»/«variables|metadata|rollout|failureDomain|replicas»`,
		`$gpu/«class = general|class = none|name = other»`,
		`$gpu/rollout/after = "«$now|2099-01-01T00:00:00Z»"`,
		`$gpu/rollout/strategy = {type: RollingUpdate, rollingUpdate: {maxSurge: 0«|, maxUnavailable: 0|, maxUnavailable: 1»}}`,
		`$topology/workers/machineDeployments/- = {class: gpu, name: «extra|gpu», replicas: 1}`,
		`Cluster/c1/spec/paused = true`,
		`GenericMachineTemplate/gpu > next ; GenericMachineTemplate/next/$spec/image = «one|three» ; $gpuClass/infrastructure/templateRef/name = next`,
		`«$gpuClass/infrastructure|$class/controlPlane»/templateRef/name = missing`,
		`$gpuClass/«class = other|naming/template = "x-{{ .random }}"|naming/template = "{{ .none }}"»`,
		`ClusterClass/std > next ; $topology/classRef/name = next«| ; ClusterClass/next/spec/patches/0| ; ClusterClass/next/spec/variables/0/schema/openAPIV3Schema/default = medium»`,
		`$class/patches/«0|1|2»`,
		`$class/patches/1/enabledIf = «'true'|'{{ not .spot }}'|'{{ .spot'»`,
		`$class/patches/- = {name: new, $onGPU: [{op: «add|replace», path: /spec/template/spec/«image|disk|no/such», value: «one|two»}]}]}`,
		`$class/patches/- = {name: bad, $onGPU: [{op: add, path: /spec/template/spec/x, valueFrom: {«variable: node.note|template: '{{ fail "no" }}'|variable: none»}}]}]}`,
		`$class/variables/- = {name: disk, required: «true|false», schema: {openAPIV3Schema: {type: integer«, default: 10|»}}}` +
			`«| ; $class/patches/- = {name: disk, $onGPU: [{op: add, path: /spec/template/spec/disk, valueFrom: {variable: disk}}]}]}»`,
		`$class/variables/«3|0/schema/openAPIV3Schema/enum = [small]»`,
	},
}

func generate(seed uint64) scenario {
	random := rand.New(rand.NewPCG(seed, 0))
	s, sets := scenario{name: fmt.Sprint("seed-", seed), base: "topology"}, []editSet{topologyEdits}
	switch seed % 5 {
	case 0, 2:
		s.base, sets = "deployment", []editSet{anyVersion, v1beta2Only}
	case 4:
		s.base, s.before, sets = "deployment", []string{toV1Beta1}, []editSet{anyVersion, v1beta1Only}
	}
	var valid, all []string
	for _, set := range sets {
		valid, all = append(valid, set.valid...), append(append(all, set.valid...), set.others...)
	}
	for _, i := range random.Perm(len(valid))[:random.IntN(4)] {
		s.before = append(s.before, choose(random, valid[i]))
	}
	for _, i := range random.Perm(len(all))[:1+random.IntN(3)] {
		s.after = append(s.after, choose(random, all[i]))
	}
	return s
}

func choose(random *rand.Rand, edit string) string {
	for {
		start, rest, found := strings.Cut(edit, "«")
		if !found {
			return edit
		}
		inner, end, _ := strings.Cut(rest, "»")
		options := strings.Split(inner, "|")
		edit = start + options[random.IntN(len(options))] + end
	}
}
