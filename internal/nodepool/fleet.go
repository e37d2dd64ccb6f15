package nodepool

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/report"
)

// Fleet is what one input says of worker nodes.
type Fleet struct {
	// Pools are sorted by Compare.
	Pools []*Pool
	// Unsupported are the objects that make or shape nodes, and are part of no pool.
	Unsupported []*Unsupported
	// Addons are those that a pool's cluster may have, by the pool's ID.
	Addons map[ID][]Addon
	// Unchecked lists the objects that were not read, or not in full.
	Unchecked []report.Unchecked
	// Files are those that hold a part of a pool.
	Files sets.Set[string]
	// InstanceTypes are the user's. They give the price of a Node.
	InstanceTypes instancetype.Catalog
	// ClusterFindings are those that no pool's own Findings can hold.
	ClusterFindings []ClusterFinding
	// SourceState is what each source, by its name, keeps for reading the new side of a plan.
	SourceState map[string]any
}

// ClusterFinding is a finding about the cluster that its ID names, or about any if that is empty.
type ClusterFinding struct {
	ID ID
	report.Finding
}

// Unsupported is an object whose effect on nodes is not known.
type Unsupported struct {
	// ID has Kind/name in place of a pool's name.
	ID ID
	// MakesNodes is set for what has nodes of its own, and not for a template.
	MakesNodes bool
	// Location is the part of the object that counts, and Digest stands for its content.
	Location report.Location
	Digest   string
	// Finding says what is not known.
	Finding report.Finding
}

// Addon is a workload that a platform can install, and that some taint keeps off a node.
type Addon struct {
	// Title is what a message calls it.
	Title                 string
	Kind, Namespace, Name string
	// NodeSelector and Tolerations are its pods'.
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	// ForGPUs is set if it matters only on a pool that has GPUs.
	ForGPUs bool
	// AnyNode is set if the cluster needs it on some node, and not on each.
	AnyNode bool
	// Disabled is set if the cluster turns it off.
	Disabled bool
	// Origin is the platform and revision that these facts are from.
	Origin string
	// Override is the path of its tolerations in the field Values. It is empty if they cannot be set.
	Values, Override string
}

// Object returns Kind/namespace/name.
func (a Addon) Object() string { return a.Kind + "/" + a.Namespace + "/" + a.Name }

// NodeMakers returns the unsupported objects that have nodes of their own.
func (f *Fleet) NodeMakers() (makers []*Unsupported) {
	for _, u := range f.Unsupported {
		if u.MakesNodes {
			makers = append(makers, u)
		}
	}
	return makers
}

// Findings returns those of the pools, and of the node makers beside them.
func (f *Fleet) Findings() (findings report.Findings) {
	for _, p := range f.Pools {
		findings = append(findings, p.Findings...)
	}
	for _, finding := range f.ClusterFindings {
		findings = append(findings, finding.Finding)
	}
	for _, maker := range f.NodeMakers() {
		findings = append(findings, maker.Finding)
	}
	return findings
}
