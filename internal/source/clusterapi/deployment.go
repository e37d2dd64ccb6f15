package clusterapi

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// deployment is a MachineDeployment or a MachinePool, with its templates.
type deployment struct {
	*poolspec.Pool
	reader *reader
	in     *nodepool.Input
	root   poolspec.Value
	// before is the pool on the old side of a plan, if this is the new one. diff is from that pool, once it is known.
	before *deployment
	diff   *nodepool.Diff
	// cluster is nil if the input lacks it, and worker unless its topology makes the pool.
	cluster *cluster
	worker  *worker

	bootstrap, infrastructure template
	kubelet                   *kubeletConfig
	machine                   machine
	annotations               annotations
	// zones are those that the nodes may be in, as the pool names them. It is empty if the pool leaves them open.
	zones sets.Set[string]
	// dependencies are by kind and name.
	dependencies map[string]dependency
	// stored has the settings that the server keeps in another spelling.
	stored map[string]string
	// refused is set if Cluster API would not store the pool.
	refused bool
	// scaledByCloud is set if the provider's own bounds apply, and not the autoscaler's annotations.
	scaledByCloud bool
}

func newDeployment(r *reader, document *manifest.Document, w *worker) *deployment {
	d := &deployment{Pool: poolspec.New(document.Name, document), reader: r, in: r.in, worker: w, stored: map[string]string{}}
	d.root, d.Definition, d.Elsewhere = d.Root(document), d, map[string]report.Location{}
	d.ID = nodepool.ID{Namespace: document.Namespace, Cluster: d.root.Get("spec", "clusterName").Scalar(), Pool: d.Name}
	// Objects of two kinds may share a name, and a generated one has a random end to its own.
	if d.Kind == kindMachinePool {
		d.ID.Pool = d.Kind + "/" + d.Name
	}
	stored := document
	if d.cluster = r.clusterOf(d.ID); w != nil {
		d.cluster, d.ID.Pool = w.cluster, "topology/"+d.ID.Pool
		stored = cmp.Or(w.generated, document)
	}
	if d.Nodes = r.nodes.Of(d.ID.Namespace, d.ID.Cluster, stored.Name); d.Kind == kindMachinePool {
		d.Nodes = nodesOfMachinePool(r.in.Nodes, stored)
	}
	return d
}

func versionOf(d *manifest.Document) string { return strings.TrimPrefix(d.APIVersion, d.Group()+"/") }

func (d *deployment) read() (err error) {
	if err := d.Document.Check(); err != nil {
		return err
	}
	if err := checkVersion(d.Document); err != nil {
		return err
	}
	if d.Name == "" {
		d.root.Get("metadata", "name").Fail(rules.PoolName, "the object has no name", "set metadata.name")
	}
	machine := d.root.Get("spec", "template", "spec")
	d.readSettings()
	if d.infrastructure, err = d.readTemplate(machine.Get("infrastructureRef")); err != nil {
		return err
	}
	if d.bootstrap, err = d.readTemplate(machine.Get("bootstrap", "configRef")); err != nil {
		return err
	}
	d.readZones()
	d.readAnnotations()
	if err := d.readBootstrap(); err != nil {
		return err
	}
	if d.Kind == kindMachinePool {
		d.readMachinePool()
	}
	d.readDependencies()
	d.readMachine()
	d.size()
	d.readLabelsAndTaints()
	d.compareAnnotations()
	d.addCloudRegistration()
	d.addMachineLabels()
	d.checkMixedTypes()
	if !d.scaledByCloud {
		d.advertise()
	}
	d.validate()
	d.checkTaintGate()
	if d.Kind == kindDeployment { // a MachinePool's pace is its provider's
		d.readRollout(d.reader.drainRules)
	}
	if d.worker != nil {
		d.Findings = append(d.Findings, d.unknownFindings()...)
	}
	return nil
}
