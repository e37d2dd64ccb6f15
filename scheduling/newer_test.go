package scheduling_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// These rules are those of Kubernetes 1.36, which the differential test cannot run.

func TestAPodLevelResizeKeepsItsResourcesReserved(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": pool("", "cpu~"+amount).Allocatable["cpu"]}
	}
	infeasible := []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	for free, status := range map[string]corev1.PodStatus{
		"2":     {},
		"1":     {Resources: &corev1.ResourceRequirements{Requests: cpu("3")}},
		"500m":  {Resources: &corev1.ResourceRequirements{Requests: cpu("1")}, AllocatedResources: cpu("3500m")},
		"2500m": {Resources: &corev1.ResourceRequirements{Requests: cpu("1500m")}, Conditions: infeasible},
	} {
		resized := pod("resized", "1", `resources: {requests: {cpu: 2}}`)
		resized.Status = status
		e, _ := compile(t, scheduling.Cluster{Nodes: []scheduling.Node{nodeLike(pool("n"), resized)}}).ExplainNodes(pod("large", "4"))
		equal(t, texts(e.Rejected), []string{"node n has " + free + " of 4 cpu free, and the pod needs 4"})
	}
}

func TestNewerFieldsAreListedAsNotEvaluated(t *testing.T) {
	class := &resourcev1.DeviceClass{Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/fpga")}}
	s := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{pool("p")}, DeviceClasses: []*resourcev1.DeviceClass{class}})
	for spec, want := range map[string][]scheduling.CaveatKind{
		withResources(`{limits: {example.com/fpga: 1}}`):                                    {scheduling.CaveatResourceClaims},
		withResources(`{limits: {deviceclass.resource.kubernetes.io/gpu: 1}}`):              {scheduling.CaveatResourceClaims},
		`workloadRef: {name: train, podGroup: workers}`:                                     {scheduling.CaveatGang},
		`hostNetwork: true, hostUsers: false`:                                               {scheduling.CaveatDeclaredFeatures},
		`hostUsers: false`:                                                                  nil,
		`initContainers: [{name: i, restartPolicyRules: [{action: RestartAllContainers}]}]`: {scheduling.CaveatDeclaredFeatures},
		`initContainers: [{name: i, restartPolicyRules: [{action: Restart}]}]`:              nil,
	} {
		// The plain pod comes first, so the second would get its answer if their keys were equal.
		placement := solve(t, s, pod("a", "1"), pod("b", "1", spec)).Pods[1]
		var got []scheduling.CaveatKind
		for _, caveat := range placement.NotEvaluated {
			got = append(got, caveat.Kind)
		}
		equal(t, fmt.Sprint(spec, placement.Node != nil, got), fmt.Sprint(spec, true, want))
	}
	equal(t, len(explain(t, s, pod("b", "", withResources(`{limits: {example.com/gpu: 1}}`))).Feasible), 0)
}
