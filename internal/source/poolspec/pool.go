// Package poolspec is what the sources share: reading a pool's fields with their
// locations, validating them against the policy, and comparing them.
package poolspec

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
)

// Pool is a pool beside the document that it is read from.
type Pool struct {
	*nodepool.Pool

	// Document holds the pool, at Path; Values is the map there, if there is one.
	Document *manifest.Document
	Path     *field.Path
	Values   *manifest.Node

	// Spec is what the policy validates. Elsewhere maps the path of one of its entries, under Path, to its real
	// location, for those that are defined somewhere else.
	Spec      bootstrap.Pool
	Elsewhere map[string]report.Location
	// Settings holds the fields that a plan compares.
	Settings Settings
}

// New returns a pool whose values are at some keys of a document.
func New(name string, d *manifest.Document, keys ...string) *Pool {
	at := d.Location("")
	p := &Pool{
		Pool:     &nodepool.Pool{Name: name, Kind: d.Kind, Locations: nodepool.Locations{Pool: at, Metadata: d.Location("metadata"), Min: at, Max: at, Machine: at}},
		Document: d, Values: d.Root.Get(keys...), Settings: Settings{},
	}
	if len(keys) > 0 {
		p.Path = field.NewPath(keys[0], keys[1:]...)
	}
	return p
}

// Locate finds a field, given by its path from the document's root. An empty path
// is the pool itself.
func (p *Pool) Locate(path string) report.Location {
	for _, candidate := range []string{path, path[:strings.LastIndex(path, "]")+1]} {
		if at, elsewhere := p.Elsewhere[candidate]; elsewhere {
			return at
		}
	}
	if p.Document.Origin != nil {
		return p.Document.Location(path)
	}
	at := p.Locations.Pool
	at.Field = path
	prefix := ""
	if p.Path != nil {
		prefix = p.Path.String()
	}
	// Starting from Values spares a search through all of a cluster's node groups.
	if rest, inside := strings.CutPrefix(path, prefix); inside && rest != "" {
		at.Line = cmp.Or(p.Values.LineOf(rest), at.Line)
	} else if !inside && path != "" {
		at.Line = p.Document.Root.LineOf(path)
	}
	return at
}

// SetTaints gives the nodes the taints of Spec.
func (p *Pool) SetTaints(opts *nodepool.Options) {
	p.Node.Taints, p.Node.StartupTaints = opts.SplitTaints(p.Spec.Taints)
	p.Locations.Taints = make(map[corev1.Taint]report.Location, len(p.Spec.Taints))
	for i, taint := range p.Spec.Taints {
		p.Locations.Taints[taint] = p.Locate(p.Path.Child("taints").Index(i).String())
	}
}
