package impact

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// The most of a machine's nominal memory and disk that a pod can count on. The kernel
// keeps some memory, and by default the kubelet keeps a tenth of the disk free.
const (
	usableMemory = 0.95
	usableDisk   = 0.9
)

// An uncertainty is a reason why a pod may not run on a pool, although the simulation says that it fits.
type uncertainty struct{ field, reason, fix string }

// judgeUncertainFit warns of a workload that certainly fitted some pool before, and now fits each only uncertainly.
func (j *judgement) judgeUncertainFit() {
	var names []string
	var first *uncertainty
	for _, fit := range j.now.Feasible {
		node := &j.is[fit.Pool].After.Node
		u := cmp.Or(j.now.uncertaintyOn(node), j.newPlatform(node))
		if u == nil {
			return
		}
		if first = cmp.Or(first, u); *u == *first {
			names = append(names, fit.Pool)
		}
	}
	for _, fit := range j.then.Feasible {
		if j.then.uncertaintyOn(&j.was[fit.Pool].Before.Node) == nil {
			cause := report.List(names) + ": " + first.reason
			j.report(j.Workload, report.Warning, rules.NotEvaluated, j.nameOf(fit.Pool), first.field, cause,
				j.Object()+" may have no pool left; it is taken to fit "+cause, first.fix)
			return
		}
	}
}

// judgeDaemonUncertainties warns of each pool on which a daemon's fit becomes uncertain. Unlike a
// workload, a daemon needs all of its pools.
func (a *analysis) judgeDaemonUncertainties(daemon *workload.Workload) {
	old := a.oldDaemon(daemon)
	if old == nil || daemon.Kind == workload.KindClusterPolicy {
		return
	}
	key := [2]*workload.Workload{a.before.FirstLike(old), a.after.FirstLike(daemon)}
	uncertainties, known := a.daemonUncertainties[key]
	if !known {
		uncertainties = a.findDaemonUncertainties(old, daemon)
		a.daemonUncertainties[key] = uncertainties
	}
	for _, u := range uncertainties {
		a.report(daemon, report.Warning, rules.NotEvaluated, u.pool, u.field, u.reason,
			daemon.Object()+" may not run on "+u.pool+": "+u.reason, u.fix)
	}
}

type poolUncertainty struct {
	uncertainty
	pool string
}

func (a *analysis) findDaemonUncertainties(old, daemon *workload.Workload) (uncertainties []poolUncertainty) {
	before, _ := a.before.Exclusions(old)
	after, _ := a.after.Exclusions(daemon)
	then, now := schedulingResult{pod: old.Pod}, schedulingResult{pod: daemon.Pod}
	var oldNodes []*nodepool.NodeTemplate
	for _, p := range a.before.pools {
		if before[p.Name] == nil {
			oldNodes = append(oldNodes, &p.Node)
		}
	}
	for _, c := range a.changes {
		if c.After == nil || after[c.After.Name] != nil {
			continue
		}
		ranThere := c.Before != nil && before[c.Before.Name] == nil
		unchanged := ranThere && !c.machinesDiffer() && c.Before.Node.RootDisk == c.After.Node.RootDisk
		if unchanged || ranThere && then.uncertaintyOn(&c.Before.Node) != nil {
			continue
		}
		u := now.uncertaintyOn(&c.After.Node)
		if u == nil && a.severalPlatforms && len(oldNodes) > 0 {
			u = newPlatform(&daemon.Pod.Spec, &c.After.Node, slices.Values(oldNodes))
		}
		if u != nil {
			uncertainties = append(uncertainties, poolUncertainty{*u, c.After.Name})
		}
	}
	return uncertainties
}

// mayBeUncertain is a quick test of whether judgeUncertainFit could warn. It does not look at the old pools.
func (j *judgement) mayBeUncertain(c *change) bool {
	return j.now.uncertaintyOn(&c.After.Node) != nil || j.severalPlatforms && (c.Before == nil || c.nodesDiffer())
}

func (r *schedulingResult) uncertaintyOn(node *nodepool.NodeTemplate) *uncertainty {
	spec := &r.pod.Spec
	if node.OS == string(corev1.Windows) && !choosesPlatform(spec, corev1.LabelOSStable) && (spec.OS == nil || spec.OS.Name != corev1.Windows) {
		return &uncertainty{"spec", "the nodes run Windows, which the pod does not ask for",
			"select " + corev1.LabelOSStable + ": linux and keep a Linux pool for it, or select windows if it is made for that"}
	}
	if slices.ContainsFunc(r.NotEvaluated, func(c scheduling.Caveat) bool { return c.Kind == scheduling.CaveatUnknownLabel }) {
		known := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node.AllLabels()}}
		if matches, _ := nodeaffinity.GetRequiredNodeAffinity(r.pod).Match(known); !matches { // the pod is valid
			return &uncertainty{"spec", "a label that the pod requires is no longer known to be on the nodes", "check that the new nodes get the label"}
		}
	}
	if memory := node.Capacity.Memory(); node.SizeNominal && requestOf(spec, corev1.ResourceMemory) > usableMemory*memory.AsApproximateFloat64() {
		return &uncertainty{"spec.containers", fmt.Sprintf("the pod asks for nearly all of the machine's %s of memory, of which the kernel and the kubelet keep some", memory),
			"choose a larger machine, or lower the pod's requests"}
	}
	if node.RootDisk > 0 && node.UnknownDiskFix != "" && requestOf(spec, corev1.ResourceEphemeralStorage) > usableDisk*float64(node.RootDisk) {
		return &uncertainty{"spec.containers", fmt.Sprintf("the pod asks for more ephemeral-storage than a root disk of %s can give", resource.NewQuantity(node.RootDisk, resource.BinarySI)),
			"choose a larger disk; if the kubelet uses another one, " + node.UnknownDiskFix}
	}
	return nil
}

// requestOf is close to what a pod requests once it is admitted, when a limit stands for a missing request.
func requestOf(spec *corev1.PodSpec, name corev1.ResourceName) (total float64) {
	of := func(resources *corev1.ResourceRequirements) float64 {
		amount, given := resources.Requests[name]
		if !given {
			amount = resources.Limits[name]
		}
		return amount.AsApproximateFloat64()
	}
	for i := range spec.Containers {
		total += of(&spec.Containers[i].Resources)
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil { // a sidecar
			total += of(&c.Resources)
		} else {
			total = max(total, of(&c.Resources))
		}
	}
	if spec.Resources != nil {
		total = max(total, of(spec.Resources))
	}
	return total
}

// newPlatform returns an uncertainty if none of the pod's old pools had the node's OS or
// architecture, since its images may not run there.
func (j *judgement) newPlatform(node *nodepool.NodeTemplate) *uncertainty {
	if !j.severalPlatforms {
		return nil
	}
	return newPlatform(&j.Pod.Spec, node, func(yield func(*nodepool.NodeTemplate) bool) {
		for _, fit := range j.then.Feasible {
			if !yield(&j.was[fit.Pool].Before.Node) {
				return
			}
		}
	})
}

func newPlatform(spec *corev1.PodSpec, node *nodepool.NodeTemplate, oldNodes iter.Seq[*nodepool.NodeTemplate]) *uncertainty {
	// Of a machine that is not known, the plan has warned already.
	if node.Arch == "" && node.Unsized != nil {
		return nil
	}
	for _, part := range []struct{ key, value string }{{corev1.LabelOSStable, node.OS}, {corev1.LabelArchStable, node.Arch}} {
		if part.value != "" && !choosesPlatform(spec, part.key) && !anyHas(oldNodes, part.key, part.value) {
			return &uncertainty{"spec.containers", "the nodes run " + part.value + ", which none of its pools did, and its images are not checked",
				"check that its images are built for " + part.value}
		}
	}
	return nil
}

// anyHas reports whether some of the nodes may have an OS or architecture.
func anyHas(nodes iter.Seq[*nodepool.NodeTemplate], key, value string) bool {
	for node := range nodes {
		// A pool that chooses among instance types may have launched any architecture.
		if node.AllLabels()[key] == value || node.Launch != nil && node.Arch == "" && key == corev1.LabelArchStable {
			return true
		}
	}
	return false
}

// choosesPlatform reports whether a pod has a rule on the OS or architecture label. A RuntimeClass may hold one.
func choosesPlatform(spec *corev1.PodSpec, key string) bool {
	return simulate.LabelKeys(spec).HasAny(key, "beta."+key) ||
		key == corev1.LabelOSStable && spec.RuntimeClassName != nil && strings.Contains(*spec.RuntimeClassName, "win")
}

func severalPlatforms(pools []*nodepool.Pool) bool {
	platform := func(p *nodepool.Pool) [2]string {
		return [2]string{cmp.Or(p.Node.OS, nodepool.DefaultOS), cmp.Or(p.Node.Arch, nodepool.DefaultArch)}
	}
	return slices.ContainsFunc(pools, func(p *nodepool.Pool) bool { return platform(p) != platform(pools[0]) })
}

func asksForGPU(pod *corev1.Pod) bool {
	for name := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if gpu.VendorOf(name) != "" {
			return true
		}
	}
	return false
}
