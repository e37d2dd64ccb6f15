package simulate

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// Nodes are the Node objects of an input. Each is a pool of that one node.
type Nodes struct {
	// Usable have no pods yet. Findings says why any other is left out.
	Usable   []scheduling.Node
	Names    sets.Set[string]
	Files    []string
	Findings report.Findings
}

// ReadNodes returns the Nodes among the documents, with the attach limits of their
// CSINodes. The error joins a *manifest.Error for each that cannot be read, or
// that has the name of one of the pools.
func ReadNodes(documents []*manifest.Document, pools []*nodepool.Pool) (*Nodes, error) {
	nodes := &Nodes{Names: sets.New[string]()}
	named := make(map[string]*nodepool.Pool, len(pools))
	for _, p := range pools {
		named[p.Name] = p
	}
	limits := map[string]map[string]int{}
	var errs []error
	for _, d := range documents {
		var err error
		switch kind := d.Group() + "/" + d.Kind; {
		case kind == "storage.k8s.io/CSINode":
			limits[d.Name], err = attachLimits(d)
		case kind == "/Node" && named[d.Name] != nil:
			err = nameInUse(d.Location(""), d.Name, named[d.Name])
		case kind == "/Node":
			err = nodes.read(d)
		}
		errs = append(errs, err)
	}
	for i := range nodes.Usable {
		nodes.Usable[i].AttachLimits = limits[nodes.Usable[i].Object.Name]
	}
	return nodes, errors.Join(errs...)
}

func (n *Nodes) read(d *manifest.Document) error {
	node := scheduling.Node{Object: &corev1.Node{}}
	if err := manifest.Decode(d, node.Object); err != nil {
		return err
	}
	n.Files = append(n.Files, d.File)
	fail := func(rule, field, message, fix string) {
		n.Findings = append(n.Findings, report.Finding{
			Severity: report.Error, Rule: rule, Pool: d.Name, Object: d.Object(),
			Field: field, File: d.File, Line: d.Root.LineOf(field), Message: message, Fix: fix,
		})
	}
	status := &node.Object.Status
	if status.Allocatable == nil { // as the API server has it
		status.Allocatable = status.Capacity
	}
	_, faults := scheduling.New(scheduling.Cluster{Nodes: []scheduling.Node{node}})
	for _, fault := range faults {
		fail(rules.InvalidValue, fault.Field[len("nodes[0].object."):], fault.ErrorBody(), "correct the field")
	}
	switch {
	case len(faults) > 0:
	case n.Names.Has(d.Name):
		fail(rules.DuplicatePool, "metadata.name", "this Node is given twice", "remove or rename one of the two")
	case len(status.Allocatable) == 0:
		fail(rules.PoolSize, "status.allocatable", "the size of the node is not known", "give status.allocatable: {cpu: 4, memory: 16Gi, pods: 110}")
	default:
		n.Usable = append(n.Usable, node)
		n.Names.Insert(d.Name)
	}
	return nil
}

func attachLimits(d *manifest.Document) (map[string]int, error) {
	var spec storagev1.CSINodeSpec
	err := manifest.Decode(d, &spec, "spec")
	limits := map[string]int{}
	for _, driver := range spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = max(int(*driver.Allocatable.Count), 0)
		}
	}
	return limits, err
}
