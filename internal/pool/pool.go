// Package pool is a worker pool as the command knows it, whichever kind of
// document it came from, and the reading that those kinds share.
package pool

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
)

// Platform is what turns a pool's document into machines.
type Platform string

// The platforms. A plain pool holds the Cozystack chart's values.
const (
	Cozystack  Platform = "Cozystack"
	ClusterAPI Platform = "Cluster API"
)

// The operating systems.
const (
	Talos  = "talos"
	Kairos = "kairos"
)

// ID tells pools apart. Namespace and Cluster are empty where the input has none.
type ID struct {
	Namespace, Cluster, Pool string
}

// Pool is a worker pool.
type Pool struct {
	ID ID
	// Name is what output calls the pool.
	Name string
	// Unnamed is set for a plain pool that takes its name from its file.
	Unnamed  bool
	Platform Platform
	OS       string
	// Format is the Kairos format that the input itself uses, if it has one.
	Format string

	// Document holds the pool, at Path; Values is the map there, if there is one.
	Document *manifest.Document
	Path     *field.Path
	Values   *manifest.Node
	// Line is where the pool starts.
	Line int

	// Spec is what the policy judges. Places says where its entries stand, by their
	// paths under Path, if that is not where those paths lead.
	Spec   bootstrap.Pool
	Places map[string]Place
	// Settings holds every field that plan compares, by a name that is the same in
	// each kind of document. A Cozystack pool's labels and taints are only in Spec.
	Settings map[string]Setting

	Nodes Nodes
	// Advertised is what the autoscaler believes of a node while the pool has none.
	// It is nil where the platform derives that from the pool, and so agrees with it.
	Advertised *Advertised

	// Unread holds the objects beside the pool that make nodes, and cannot be read as
	// pools. All the pools of an input share it.
	Unread []*Pool

	// Findings are those of reading the pool, and later of validating it.
	Findings report.Findings
}

// Nodes describes a pool's nodes. It is filled as far as possible for an invalid pool too.
type Nodes struct {
	// Labels are those that the pool gives, without the kubelet's and cloud controller's.
	Labels   map[string]string
	Taints   []corev1.Taint
	Min, Max int
	// Allocatable is nil when the size is not known; Unsized then says why.
	Allocatable corev1.ResourceList
	Unsized     *report.Finding
	// InstanceType and Zone are empty when not known.
	InstanceType, Zone string
	Priority           int32
}

// AddDefaultResources gives Allocatable the kubelet's 110 pod slots and the pool's
// GPUs, unless it has them.
func (n *Nodes) AddDefaultResources(gpuType corev1.ResourceName, gpuCount int) {
	for name, count := range map[corev1.ResourceName]int{corev1.ResourcePods: 110, gpuType: gpuCount} {
		if _, listed := n.Allocatable[name]; !listed && count > 0 {
			n.Allocatable[name] = *resource.NewQuantity(int64(count), resource.DecimalSI)
		}
	}
}

// Advertised is a MachineDeployment's scale-from-zero annotations, as the autoscaler parses them.
type Advertised struct {
	Labels map[string]string
	Taints []corev1.Taint
	// Capacity lacks cpu or memory if the annotations do.
	Capacity corev1.ResourceList
}

// Place is a field in a file.
type Place struct {
	Document *manifest.Document
	Field    string
	Line     int
}

// Setting is a field's value, and what changing it does.
type Setting struct {
	Place
	Value  string
	Effect Effect
	// Template is the key of the setting that names the template which holds this
	// one, if an edit takes effect only under a new name.
	Template string
}

// Effect is what a change does to running nodes.
type Effect string

// The effects, mildest first.
const (
	InPlace Effect = Effect(bootstrap.EffectInPlace)
	Unknown Effect = "unknown"
	Replace Effect = Effect(bootstrap.EffectReplace)
)

// Valid reports whether the pool has no errors.
func (p *Pool) Valid() bool { return p.Findings.Count(report.Error) == 0 }

// Locate finds a field, given by its path from the document's root. An empty path
// is the pool itself.
func (p *Pool) Locate(path string) Place {
	for _, candidate := range []string{path, path[:strings.LastIndex(path, "]")+1]} {
		if place, elsewhere := p.Places[candidate]; elsewhere {
			return place
		}
	}
	place := Place{Document: p.Document, Field: path, Line: p.Line}
	prefix := ""
	if p.Path != nil {
		prefix = p.Path.String()
	}
	// Starting from Values spares a search through all of a cluster's node groups.
	if rest, inside := strings.CutPrefix(path, prefix); inside && rest != "" {
		place.Line = cmp.Or(p.Values.LineOf(rest), p.Line)
	} else if !inside && path != "" {
		place.Line = p.Document.Root.LineOf(path)
	}
	return place
}

// Finding returns a finding about the pool.
func (p *Pool) Finding(severity report.Severity, rule string, at Place, message, fix string) report.Finding {
	finding := report.Finding{
		Severity: severity, Rule: rule, Pool: p.Name,
		Field: at.Field, File: at.Document.File, Line: at.Line, Message: message, Fix: fix,
	}
	if at.Document.Kind != "" {
		finding.Object = at.Document.Object()
	}
	return finding
}

// Report adds a finding to the pool's own.
func (p *Pool) Report(severity report.Severity, rule string, at Place, message, fix string) {
	p.Findings = append(p.Findings, p.Finding(severity, rule, at, message, fix))
}
