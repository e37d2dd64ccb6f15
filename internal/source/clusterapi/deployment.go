// Package clusterapi reads a pool from a MachineDeployment and its templates, finds
// where they do not do what they seem to, and says what an edit to them does.
package clusterapi

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const (
	group          = "cluster.x-k8s.io"
	kindDeployment = "MachineDeployment"
)

// Source reads Cluster API's pools.
type Source struct{}

// Name implements nodepool.Source.
func (Source) Name() string { return "Cluster API" }

// Kinds implements nodepool.Source.
func (Source) Kinds() []schema.GroupKind {
	return []schema.GroupKind{{Group: group, Kind: kindDeployment}}
}

// deployment is a MachineDeployment with its templates.
type deployment struct {
	*poolspec.Pool
	in   *nodepool.Input
	root poolspec.Value
	// before is the pool on the old side of a plan, if this is the new one.
	before *deployment

	bootstrap, infrastructure template
	kubelet                   *kubeletConfig
	machine                   machine
	annotations               annotations
	// dependencies are by kind and name.
	dependencies map[string]dependency
}

// Read implements nodepool.Source.
func (Source) Read(in *nodepool.Input, fleet *nodepool.Fleet) error {
	before := map[nodepool.ID]*deployment{}
	if in.Before != nil {
		for _, p := range in.Before.Pools {
			before[p.ID], _ = p.Definition.(*deployment)
		}
	}
	nodes := poolspec.NodesByDeployment(in)
	drainRules, err := readDrainRules(in)
	errs := []error{err}
	for _, document := range in.Documents {
		if document.Kind != kindDeployment || document.Group() != group {
			errs = append(errs, checkKind(document))
			continue
		}
		in.Used.Insert(document)
		d := &deployment{Pool: poolspec.New(document.Name, document), in: in}
		d.root, d.Definition, d.Elsewhere = d.Root(document), d, map[string]report.Location{}
		d.ID = nodepool.ID{Namespace: document.Namespace, Cluster: d.root.Get("spec", "clusterName").Scalar(), Pool: d.Name}
		d.before, d.Nodes = before[d.ID], nodes.Of(d.ID.Namespace, d.ID.Cluster, d.Name)
		fleet.Pools, errs = append(fleet.Pools, d.Pool.Pool), append(errs, d.read())
		d.readRollout(drainRules)
	}
	return errors.Join(errs...)
}

// checkKind refuses a MachineDeployment with a slip in its kind, which would be passed over.
func checkKind(d *manifest.Document) error {
	if d.Group() != group {
		return nil
	}
	if _, near := rules.Nearest(d.Kind, []string{kindDeployment}); near || d.Kind == "" {
		return &manifest.Error{File: d.File, Line: d.Root.LineOf("kind"), Message: group + " has no kind " + rules.Quote(d.Kind), Fix: "write kind: " + kindDeployment}
	}
	return nil
}

func versionOf(d *manifest.Document) string { return strings.TrimPrefix(d.APIVersion, d.Group()+"/") }

func (d *deployment) read() (err error) {
	if err := d.Document.Check(); err != nil {
		return err
	}
	if version := versionOf(d.Document); version != "v1beta1" && version != "v1beta2" {
		return &manifest.Error{
			File: d.Document.File, Line: d.Document.Root.LineOf("apiVersion"),
			Message: "a MachineDeployment can be read at v1beta1 and v1beta2, not at " + rules.Quote(version),
		}
	}
	if d.Name == "" {
		d.root.Get("metadata", "name").Fail(rules.PoolName, "the object has no name", "set metadata.name")
	}
	machine := d.root.Get("spec", "template", "spec")
	d.Node.Zone = machine.Get("failureDomain").Scalar()
	d.readSettings()
	if d.infrastructure, err = d.readTemplate(machine.Get("infrastructureRef")); err != nil {
		return err
	}
	if d.bootstrap, err = d.readTemplate(machine.Get("bootstrap", "configRef")); err != nil {
		return err
	}
	d.readAnnotations()
	if err := d.readBootstrap(); err != nil {
		return err
	}
	d.readDependencies()
	d.readMachine()
	d.size()
	d.readLabelsAndTaints()
	d.compareAnnotations()
	d.addMachineLabels()
	d.advertise()
	d.validate()
	return nil
}
