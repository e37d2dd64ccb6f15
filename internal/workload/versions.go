package workload

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// listVersions returns each distinct, complete version of each name. The first is the
// one that is listed, and the others are alternatives. What is less complete is a patch.
func (r *reader) listVersions(found []*Workload) (kept []*Workload) {
	best := make(map[reference]int, len(found))
	for _, w := range found {
		for _, name := range []reference{w.reference(), {w.Kind, "", w.Name}} {
			best[name] = max(best[name], w.completeness())
		}
	}
	versions := map[reference][]*Workload{}
	for _, w := range found {
		name := w.reference()
		first := r.listed[name]
		// A patch may leave the namespace to its base.
		isPatch := w.completeness() < best[name] || w.Document.Namespace == "" && w.completeness() < best[reference{w.Kind, "", w.Name}]
		if (isPatch || w.completeness() == 0) && w.setsPlacement() {
			r.Patches = append(r.Patches, w)
		}
		switch {
		case w.Document.Name == "": // each use of generateName makes another object
		case isPatch:
			continue
		case first == nil:
			r.listed[name] = w
		case w.equal(first) || slices.ContainsFunc(versions[name], w.equal):
			continue
		default:
			w.Alternative, versions[name] = true, append(versions[name], w)
			r.Findings = append(r.Findings, w.Finding(report.Warning, rules.DuplicateWorkload, "",
				fmt.Sprintf("this differs from the same object at %s, which is the one that takes room", first.Document.Location("")),
				"give one version of it, such as the output of kustomize build"))
		}
		kept = append(kept, w)
	}
	return kept
}

// completeness counts the parts that a whole object has, and a patch may lack.
func (w *Workload) completeness() (parts int) {
	containers := w.Pod.Spec.Containers
	if len(containers) == 0 && w.Kind != KindClusterPolicy && w.workloadRef() == nil {
		return 0
	}
	for _, has := range []bool{
		true,
		!slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Image == "" }),
		w.Document.Root.Get("spec", "selector") != nil || w.Kind == kindPod || w.Kind == kindJob || w.Kind == kindCronJob,
	} {
		if has {
			parts++
		}
	}
	return parts
}

func (w *Workload) equal(other *Workload) bool {
	return w.Replicas == other.Replicas && equality.Semantic.DeepEqual(w.Pod.Labels, other.Pod.Labels) && equality.Semantic.DeepEqual(&w.Pod.Spec, &other.Pod.Spec)
}

// setsPlacement reports whether the object has a field that decides where its pods fit, or how many they are.
func (w *Workload) setsPlacement() bool {
	spec := w.Document.Root.Get("spec")
	return spec.Get("replicas") != nil || hasKey(spec, append([]string{"resources", "volumes", "volumeClaimTemplates"}, placementFields...))
}
