// Package nodepool is a worker pool as plain data, whichever platform it is on,
// and the interface through which a platform's documents become pools.
package nodepool

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/report"
)

// ID tells pools apart. Namespace and Cluster are empty where the input has none.
type ID struct {
	Namespace, Cluster, Pool string
}

// Pool is a worker pool. An invalid one is filled as far as possible.
type Pool struct {
	ID ID
	// Name is what output calls the pool.
	Name string
	// Kind is that of the pool's document, and is empty for a plain pool.
	Kind string
	// Anonymous is set for a pool that has no name but that of a file which the user gave.
	Anonymous bool

	Node NodeTemplate
	// Min and Max bound the number of nodes.
	Min, Max int
	// Disabled says why Max is 0, if no bound on the size is the cause. It follows the pool's name.
	// The nodes that the pool has stay.
	Disabled string
	// Size is the number of nodes that the pool has, or at the least.
	Size int
	// Replicas is the size that applying the pool sets, if it sets one.
	Replicas *int
	// Priority orders the pools that could grow for a pod, the highest first.
	Priority int
	// Nodes are those of the input that belong to the pool.
	Nodes []*corev1.Node
	// Rollout is nil where it is not known how nodes are taken away.
	Rollout *Rollout
	// Advertised is nil where the autoscaler knows a new node as it really is.
	Advertised *Advertised

	Bootstrap Bootstrap
	Locations Locations
	// Findings are those of reading and validating the pool.
	Findings report.Findings

	// Source names the source that read the pool. Only that source looks into Definition.
	Source     string
	Definition Definition
}

// Locations says where a pool and its parts are defined.
type Locations struct {
	Pool, Metadata, Min, Max report.Location
	// Machine is the field that chooses the machine.
	Machine report.Location
	Taints  map[corev1.Taint]report.Location
}

// The operating systems whose bootstrap config can be rendered.
const (
	Talos  = "talos"
	Kairos = "kairos"
)

// Bootstrap is what it takes to render a pool's bootstrap config.
type Bootstrap struct {
	// OS is empty if the pool's config is for neither.
	OS string
	// Format is the Kairos format that the input itself uses, if it has one.
	Format string
	// Layout is nil if the policy refuses the pool.
	Layout *bootstrap.Layout
}

// Advertised is the node that the autoscaler expects while a pool has none.
type Advertised struct {
	Labels map[string]string
	Taints []corev1.Taint
	// Allocatable is nil if the autoscaler is not told the size, and so never starts the pool.
	Allocatable corev1.ResourceList

	// Location is where the autoscaler is told.
	Location report.Location
	// Fixes say how to correct each part.
	Fixes struct{ Labels, Taints, Size string }
}

// ScalesFromZero reports whether the autoscaler may have only Advertised to go by.
func (p *Pool) ScalesFromZero() bool { return p.Advertised != nil && p.Min == 0 && p.Max > 0 }

// Valid reports whether the pool has no errors.
func (p *Pool) Valid() bool { return p.Findings.Count(report.Error) == 0 }

// Finding returns a finding about the pool.
func (p *Pool) Finding(severity report.Severity, rule string, at report.Location, message, fix string) report.Finding {
	finding := at.Finding(severity, rule, message, fix)
	finding.Pool = p.Name
	return finding
}

// Report adds a finding to the pool's own.
func (p *Pool) Report(severity report.Severity, rule string, at report.Location, message, fix string) {
	p.Findings = append(p.Findings, p.Finding(severity, rule, at, message, fix))
}

// Compare orders pools as output lists them.
func Compare(a, b *Pool) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID.Namespace, b.ID.Namespace),
		cmp.Compare(a.ID.Cluster, b.ID.Cluster), cmp.Compare(a.ID.Pool, b.ID.Pool))
}
