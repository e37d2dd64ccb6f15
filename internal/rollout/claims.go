package rollout

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/storageclass"
	"github.com/nodekit/nodekit/scheduling"
)

type claimName struct{ namespace, name string }

// localVolume is data on a node's own disk.
type localVolume struct {
	// subject names it in a message.
	subject string
	at      report.Location
	// nodes are the Nodes of the input that have it.
	nodes []string
	pods  []*pod
}

// volumes is what the claims of the input are bound to.
type volumes struct {
	claims  map[claimName]*corev1.PersistentVolumeClaim
	byClaim map[claimName]*corev1.PersistentVolume
	// local has the local volumes by name, and all of them in order.
	local map[string]*localVolume
	all   []*localVolume
	// localClasses are the names of the classes that make local volumes.
	localClasses sets.Set[string]
	defaultClass string
}

// readVolumes finds the volume of each claim, from either end. A local volume whose
// node is not in the input loses its node affinity, so that its pod can start somewhere.
func (a *analysis) readVolumes() {
	a.cluster = a.After
	a.cluster.PodDisruptionBudgets = a.Set.Budgets
	v := &a.volumes
	*v = volumes{
		claims: map[claimName]*corev1.PersistentVolumeClaim{}, byClaim: map[claimName]*corev1.PersistentVolume{},
		local: map[string]*localVolume{}, localClasses: localClasses(a.cluster.StorageClasses),
		defaultClass: storageclass.Default(a.cluster.StorageClasses),
	}
	claimOf := map[string]claimName{}
	for _, claim := range a.cluster.PersistentVolumeClaims {
		name := claimName{cmp.Or(claim.Namespace, corev1.NamespaceDefault), claim.Name}
		v.claims[name], claimOf[claim.Spec.VolumeName] = claim, name
	}
	nodes := indexNodes(a.Nodes)
	all := slices.Clone(a.Set.Cluster.PersistentVolumes)
	for i, volume := range all {
		if name, bound := claimOf[volume.Name]; bound {
			v.byClaim[name] = volume
		} else if ref := volume.Spec.ClaimRef; ref != nil && volume.Status.Phase != corev1.VolumeReleased {
			name = claimName{cmp.Or(ref.Namespace, corev1.NamespaceDefault), ref.Name}
			v.byClaim[name] = cmp.Or(v.byClaim[name], volume)
		}
		if !isLocal(volume) || volume.Status.Phase == corev1.VolumeAvailable {
			continue
		}
		local := &localVolume{subject: "the local volume", at: a.Set.Locate(volume, "spec.nodeAffinity"), nodes: nodes.matching(volume)}
		v.local[volume.Name], v.all = local, append(v.all, local)
		if len(local.nodes) == 0 {
			all[i] = volume.DeepCopy()
			all[i].Spec.NodeAffinity = nil
		}
	}
	a.cluster.PersistentVolumes = all
}

// localClasses knows the usual provisioners of local volumes.
func localClasses(classes []*storagev1.StorageClass) sets.Set[string] {
	names := sets.New[string]()
	for _, class := range classes {
		switch class.Provisioner {
		case "rancher.io/local-path", "openebs.io/local", "local.csi.openebs.io", "zfs.csi.openebs.io", "topolvm.io":
			names.Insert(class.Name)
		}
	}
	return names
}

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
		if r.Operator == corev1.NodeSelectorOpIn && slices.Contains([]string{"hostname", "node", "nodename", "nodeid", metav1.ObjectNameField}, name) {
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
func (v *volumes) findLocal(p *pod) {
	for i, volume := range p.object.Spec.Volumes {
		var local *localVolume
		var class string
		if source := volume.PersistentVolumeClaim; source != nil {
			name := claimName{p.object.Namespace, source.ClaimName}
			if bound := v.byClaim[name]; bound != nil {
				local = v.local[bound.Name]
			} else if claim := v.claims[name]; claim != nil {
				class = storageclass.OfClaim(claim.Annotations, &claim.Spec, v.defaultClass)
			}
		} else if p.workload.IsClaimTemplate(i) && !p.bound {
			template := volume.Ephemeral.VolumeClaimTemplate
			class = storageclass.OfClaim(template.Annotations, &template.Spec, v.defaultClass)
		}
		if class != "" && v.localClasses.Has(class) {
			local = v.ofClass(p, volume.Name)
		}
		if local != nil {
			local.pods, p.local = append(local.pods, p), true
		}
	}
}

// ofClass returns one entry for a volume of all of an app's pods.
func (v *volumes) ofClass(p *pod, volume string) *localVolume {
	key := p.app.name + "/" + volume
	if v.local[key] == nil {
		v.local[key] = &localVolume{subject: "the volume " + volume + ", of a class of local volumes,", at: p.workload.Location("")}
		v.all = append(v.all, v.local[key])
	}
	return v.local[key]
}
