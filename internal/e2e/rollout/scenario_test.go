package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// All scenarios share one Cluster. Each has a namespace for its pods, which select its nodes by scenarioLabel.
const (
	poolNamespace = "pools"
	scenarioLabel = "node-restriction.kubernetes.io/scenario"
	poolLabel     = "node-restriction.kubernetes.io/pool"
	// neverReady is the label of the pods that the stand-in kubelet runs, and never calls ready.
	neverReady = "never-ready"
)

type scenario struct {
	name  string
	pools []pool
	apps  []app
}

type pool struct {
	name string
	// With no replicas, the pool does not exist on that side.
	before, after      machines
	surge, unavailable string
	timeoutSeconds     int
	// bootSeconds is how long a new machine takes.
	bootSeconds int
}

type machines struct {
	replicas, cpu int
	zone, version string
}

func (p pool) isReplaced() bool {
	before, after := p.before, p.after
	before.replicas, after.replicas = 0, 0
	return before != after && p.after.replicas > 0
}

// hasUnreadyPods reports whether some pods never become ready, which only a dump of the cluster shows.
func (s *scenario) hasUnreadyPods() bool {
	return slices.ContainsFunc(s.apps, func(a app) bool { return a.unready })
}

// machines returns the most Machines that the scenario creates.
func (s *scenario) machines() (count int) {
	for _, p := range s.pools {
		count += p.before.replicas
		if p.isReplaced() {
			count += p.after.replicas
		}
	}
	return count
}

type app struct {
	name, kind         string
	replicas, milliCPU int
	// pool and zone narrow the nodes. volumeZone is the zone of each replica's volume.
	pool, zone, volumeZone string
	// antiAffinity and spread are topology keys.
	antiAffinity, spread string
	honorTaints          bool
	// budgets are the limits of the budgets that select it, each as a line of YAML.
	budgets []string
	// drainLabel is the value of Cluster API's label, and drainRule the drain field of a MachineDrainRule.
	drainLabel, drainRule string
	unready               bool
}

func documents(all []string) string { return strings.Join(all, "\n---\n") + "\n" }

func (s *scenario) poolsYAML(side func(pool) machines) string {
	var all []string
	for _, p := range s.pools {
		if m := side(p); m.replicas > 0 {
			all = append(all, s.poolYAML(p, m)...)
		}
	}
	for _, a := range s.apps {
		if a.drainRule != "" {
			all = append(all, fmt.Sprintf(`apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDrainRule
metadata: {name: %[1]s-%[2]s, namespace: %[3]s}
spec:
  drain: %[4]s
  pods:
  - selector: {matchLabels: {app: %[2]s}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}`, s.name, a.name, poolNamespace, a.drainRule))
		}
	}
	return documents(all)
}

func before(p pool) machines { return p.before }
func after(p pool) machines  { return p.after }

func (s *scenario) deploymentName(p pool) string { return s.name + "-" + p.name }

func (s *scenario) poolYAML(p pool, m machines) []string {
	name := s.deploymentName(p)
	template := fmt.Sprintf("%s-%d-%s", name, m.cpu, m.zone)
	return []string{fmt.Sprintf(`apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericMachineTemplate
metadata: {name: %s, namespace: %s}
spec: {template: {spec: {cpu: "%d", zone: %s, bootSeconds: %d}}}`, template, poolNamespace, m.cpu, m.zone, p.bootSeconds),
		fmt.Sprintf(`apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: %[1]s
  namespace: %[2]s
  annotations:
    capacity.cluster-autoscaler.kubernetes.io/cpu: "%[3]d"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
spec:
  clusterName: c1
  replicas: %[4]d
  rollout:
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: %[5]s, maxUnavailable: %[6]s}}
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: %[1]s}}
  template:
    metadata:
      labels: {cluster.x-k8s.io/deployment-name: %[1]s, %[7]s: %[8]s, %[9]s: %[10]s}
    spec:
      clusterName: c1
      version: %[11]s
      failureDomain: %[12]s
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: GenericMachineTemplate, name: %[13]s}
      deletion: {nodeDrainTimeoutSeconds: %[14]d}`,
			name, poolNamespace, m.cpu, m.replicas, cmp.Or(p.surge, "1"), cmp.Or(p.unavailable, "0"),
			scenarioLabel, s.name, poolLabel, p.name, m.version, m.zone, template, p.timeoutSeconds)}
}

func (s *scenario) workloadsYAML() string {
	var all []string
	for _, a := range s.apps {
		for i := 0; a.volumeZone != "" && i < a.replicas; i++ {
			all = append(all, s.volumeYAML(a, i)...)
		}
		all = append(all, s.appYAML(a))
		for i, limit := range a.budgets {
			all = append(all, fmt.Sprintf(`apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s-%[2]d, namespace: %[3]s}
spec: {selector: {matchLabels: {app: %[1]s}}, %[4]s}`, a.name, i, s.name, limit))
		}
	}
	return documents(all)
}

func (s *scenario) appYAML(a app) string {
	labels := "app: " + a.name
	if a.drainLabel != "" {
		labels += ", cluster.x-k8s.io/drain: " + a.drainLabel
	}
	if a.unready {
		labels += ", " + neverReady + `: "true"`
	}
	if a.kind == "Pod" {
		return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, namespace: %s, labels: {%s}}\nspec: %s", a.name, s.name, labels, s.podSpec(a))
	}
	text := fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: %s, namespace: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {%[5]s}}
    spec: %[6]s`, a.kind, a.name, s.name, a.replicas, labels, s.podSpec(a))
	if a.volumeZone != "" {
		text += "\n  volumeClaimTemplates: [{metadata: {name: data}, spec: {" + claimSpec + "}}]"
	}
	return text
}

func (s *scenario) podSpec(a app) string {
	selector := scenarioLabel + ": " + s.name
	if a.pool != "" {
		selector += ", " + poolLabel + ": " + a.pool
	}
	if a.zone != "" {
		selector += ", topology.kubernetes.io/zone: " + a.zone
	}
	spec := fmt.Sprintf("terminationGracePeriodSeconds: 0, nodeSelector: {%s}, containers: [{name: c, image: app, resources: {requests: {cpu: %dm}}}]",
		selector, a.milliCPU)
	own := "labelSelector: {matchLabels: {app: " + a.name + "}}"
	if a.antiAffinity != "" {
		spec += fmt.Sprintf(", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, %s}]}}", a.antiAffinity, own)
	}
	if a.spread != "" {
		if a.honorTaints {
			own += ", nodeTaintsPolicy: Honor"
		}
		spec += fmt.Sprintf(", topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: %s, %s}]", a.spread, own)
	}
	return "{" + spec + "}"
}

const claimSpec = `accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}`

func (s *scenario) volumeYAML(a app, ordinal int) []string {
	claim := fmt.Sprintf("data-%s-%d", a.name, ordinal)
	return []string{fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s-%[2]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disk.example, volumeHandle: %[1]s-%[2]s}
  claimRef: {namespace: %[1]s, name: %[2]s}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [%[3]s]}]}]}`,
		s.name, claim, a.volumeZone), fmt.Sprintf(`apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[2]s, namespace: %[1]s, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: %[1]s-%[2]s, %[3]s}`, s.name, claim, claimSpec)}
}
