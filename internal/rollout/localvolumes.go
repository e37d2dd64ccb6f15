package rollout

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/scheduling"
)

// localVolume is data on a node's own disk.
type localVolume struct {
	// subject names it in a message.
	subject string
	at      report.Location
	// nodes are the Nodes of the input that have it.
	nodes []string
	// namesNodes is set for a PersistentVolume, and not for what a class would provide.
	namesNodes bool
	// unlistedClass is set if only the name of a class, which the input lacks, says that it is local.
	unlistedClass string
	pods          []*pod
}

// localVolumes are those of the input.
type localVolumes struct {
	// byName has those of a class under the app's and the volume's name.
	byName map[string]*localVolume
	all    []*localVolume
}

// readVolumes finds the local volumes. One whose node is not in the input
// loses its node affinity, so that its pod can start somewhere.
func (a *analysis) readVolumes() {
	a.cluster = a.After
	a.cluster.PodDisruptionBudgets = a.Set.Budgets
	v := &a.volumes
	v.byName = map[string]*localVolume{}
	nodes := indexNodes(a.Nodes)
	all := slices.Clone(a.Set.Cluster.PersistentVolumes)
	for i, volume := range all {
		if !isLocal(volume) || volume.Status.Phase == corev1.VolumeAvailable {
			continue
		}
		local := &localVolume{
			subject: "the local volume", at: a.Set.Locate(volume, "spec.nodeAffinity"),
			nodes: nodes.matching(volume), namesNodes: true,
		}
		v.byName[volume.Name], v.all = local, append(v.all, local)
		if len(local.nodes) == 0 {
			all[i] = volume.DeepCopy()
			all[i].Spec.NodeAffinity = nil
		}
	}
	a.cluster.PersistentVolumes = all
}

// localProvisioners are the usual ones that make local volumes.
var localProvisioners = sets.New(
	"rancher.io/local-path", "openebs.io/local", "local.csi.openebs.io", "zfs.csi.openebs.io", "topolvm.io",
)

// localClassName matches what the classes of those provisioners are usually called.
var localClassName = regexp.MustCompile(`local-?(path|storage|pv)|hostpath|topolvm|(zfs|lvm)pv`)

func requiredTerms(volume *corev1.PersistentVolume) []corev1.NodeSelectorTerm {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		return affinity.Required.NodeSelectorTerms
	}
	return nil
}

// hostsOf returns the requirement of a term that names nodes one by one, or nil.
// CSI drivers have keys of their own for that, such as topology.topolvm.io/node.
func hostsOf(term corev1.NodeSelectorTerm) *corev1.NodeSelectorRequirement {
	for _, r := range slices.Concat(term.MatchFields, term.MatchExpressions) {
		name := r.Key[strings.LastIndex(r.Key, "/")+1:]
		namesHost := slices.Contains([]string{"hostname", "node", "nodename", "nodeid", metav1.ObjectNameField}, name)
		if namesHost && r.Operator == corev1.NodeSelectorOpIn {
			return &r
		}
	}
	return nil
}

func isLocal(volume *corev1.PersistentVolume) bool {
	terms := requiredTerms(volume)
	namesHosts := !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return hostsOf(term) == nil })
	return len(terms) > 0 && (volume.Spec.Local != nil || namesHosts)
}

// nodeIndex finds Nodes by their name or by the value of any label.
type nodeIndex struct {
	all     []*corev1.Node
	byValue map[string][]*corev1.Node
}

func indexNodes(nodes []scheduling.Node) nodeIndex {
	x := nodeIndex{byValue: map[string][]*corev1.Node{}}
	for _, node := range nodes {
		object := node.Object
		x.all, x.byValue[object.Name] = append(x.all, object), append(x.byValue[object.Name], object)
		for _, value := range object.Labels {
			x.byValue[value] = append(x.byValue[value], object)
		}
	}
	return x
}

func (x nodeIndex) matching(volume *corev1.PersistentVolume) []string {
	names := sets.New[string]()
	selector := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required)
	for _, term := range requiredTerms(volume) {
		candidates := x.all
		if hosts := hostsOf(term); hosts != nil {
			candidates = nil
			for _, value := range hosts.Values {
				candidates = append(candidates, x.byValue[value]...)
			}
		}
		for _, node := range candidates {
			if matches, _ := selector.Match(node); matches { // a term that is not valid matches nothing
				names.Insert(node.Name)
			}
		}
	}
	return sets.List(names)
}

// findLocal notes the local volumes of a pod. A claim without a volume in the input goes by its class.
func (a *analysis) findLocal(p *pod) {
	for i := range p.object.Spec.Volumes {
		volume := &p.object.Spec.Volumes[i]
		template := p.workload.ClaimTemplate(volume.Name)
		if volume.PersistentVolumeClaim == nil && template == nil { // an ephemeral volume is meant to go
			continue
		}
		bound, class := a.Set.StorageOf(p.object.Namespace, volume)
		if bound == nil && class == nil && template != nil {
			_, class = a.Set.StorageOf(p.object.Namespace, template)
		}
		var local *localVolume
		switch {
		case bound != nil:
			local = a.volumes.byName[bound.Name]
		case class == nil:
			if name := a.classOf(p, volume, template); localClassName.MatchString(name) {
				local = a.volumes.ofClass(p, volume.Name)
				local.unlistedClass = name
			}
		case localProvisioners.Has(class.Provisioner):
			local = a.volumes.ofClass(p, volume.Name)
		}
		if local != nil {
			local.pods, p.local = append(local.pods, p), true
		}
	}
}

// classOf returns the class of a pod's volume, or else of its claim template, which may be nil.
func (a *analysis) classOf(p *pod, volume, template *corev1.Volume) string {
	name := a.Set.ClassOf(p.object.Namespace, volume)
	if name == "" && template != nil {
		return a.Set.ClassOf(p.object.Namespace, template)
	}
	return name
}

// ofClass returns one entry for a volume of all of an app's pods.
func (v *localVolumes) ofClass(p *pod, volume string) *localVolume {
	key := p.app.name + "/" + volume
	if v.byName[key] == nil {
		v.byName[key] = &localVolume{subject: "the volume " + volume + ", of a class of local volumes,", at: p.workload.Location("")}
		v.all = append(v.all, v.byName[key])
	}
	return v.byName[key]
}
