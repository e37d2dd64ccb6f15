package scheduling

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/schedgen"
	"github.com/nodekit/nodekit/scheduling"
)

// compareAdmission sends templates, most of them mutated, to the API server as dry runs.
func (r *realCluster) compareAdmission(t *testing.T, firstSeed, count int) {
	s, err := compile(&schedgen.Scenario{})
	must(t, err)
	refused := 0
	compare := func(name string, template *corev1.Pod) {
		fail := func(format string, args ...any) {
			t.Errorf("%s: "+format+"\n%s", slices.Concat([]any{name}, args, []any{&schedgen.Scenario{Pending: []*corev1.Pod{template}}})...)
		}
		admitted, err := r.client.CoreV1().Pods(template.Namespace).Create(t.Context(), template, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		faults := scheduling.Validate(template, nil)
		switch {
		case apierrors.IsInvalid(err):
			refused++
			if len(faults) == 0 {
				fail("Validate accepts what the API server refuses: %v", err)
			}
		case err != nil:
			fail("%v", err)
		case len(faults) > 0:
			fail("Validate refuses what the API server accepts: %v", faults)
		default:
			if diff := diffScheduling(admitted, s.Admit(template)); diff != "" {
				fail("Admit differs (-API server +Admit):\n%s", diff)
			}
			if diff := diffScheduling(admitted, s.Admit(admitted)); diff != "" {
				fail("Admit changes an admitted pod:\n%s", diff)
			}
			if faults := scheduling.Validate(admitted, nil); len(faults) > 0 {
				fail("Validate refuses the admitted pod: %v", faults)
			}
		}
	}
	for name, c := range recorded(t, "templates") {
		for _, template := range c.Pending {
			compare(name+"/"+template.Name, template)
		}
	}
	refused = 0
	for seed := firstSeed; seed < firstSeed+count; seed++ {
		template := schedgen.MutatedPods().Example(seed)
		compare(template.Name, template)
	}
	if refused < count/5 || refused > count*4/5 {
		t.Errorf("the API server refused %d of %d templates, which tests one side only", refused, count)
	}
	t.Logf("%d templates, %d of them refused", count, refused)
}

// ignoreRepeatedRequirements hides a repeated requirement, which selects the same pods.
var ignoreRepeatedRequirements = cmpopts.AcyclicTransformer("compact", func(s metav1.LabelSelector) metav1.LabelSelector {
	s.MatchExpressions = slices.CompactFunc(slices.Clone(s.MatchExpressions), func(a, b metav1.LabelSelectorRequirement) bool { return cmp.Equal(a, b) })
	return s
})

func diffScheduling(a, b *corev1.Pod) string {
	fields := func(pod *corev1.Pod) corev1.PodSpec {
		containers := func(list []corev1.Container) (out []corev1.Container) {
			for _, c := range list {
				ports := slices.Clone(c.Ports)
				each(ports, func(p *corev1.ContainerPort) {
					if p.Protocol == "" {
						p.Protocol = corev1.ProtocolTCP
					}
				})
				out = append(out, corev1.Container{Resources: c.Resources, Ports: ports, RestartPolicy: c.RestartPolicy})
			}
			return out
		}
		s := pod.Spec
		out := corev1.PodSpec{
			InitContainers: containers(s.InitContainers), Containers: containers(s.Containers), Overhead: s.Overhead,
			NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations,
			TopologySpreadConstraints: s.TopologySpreadConstraints, Priority: s.Priority,
		}
		// Pod-level limits mean nothing to the scheduler.
		out.Resources = &corev1.ResourceRequirements{}
		if s.Resources != nil {
			out.Resources.Requests = s.Resources.Requests
		}
		if s.Priority == nil {
			out.Priority = new(int32(0))
		}
		return out
	}
	return cmp.Diff(fields(a), fields(b), cmpopts.EquateEmpty(), ignoreRepeatedRequirements)
}
