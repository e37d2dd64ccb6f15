// Package clusterapi reads pools from MachineDeployments, MachinePools and the topologies of
// Clusters, finds where they do not do what they seem to, and says what an edit to them does.
package clusterapi

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const (
	group           = "cluster.x-k8s.io"
	kindDeployment  = "MachineDeployment"
	kindMachinePool = "MachinePool"
	kindCluster     = "Cluster"
	kindClass       = "ClusterClass"
)

// Source reads Cluster API's pools.
type Source struct{}

// Name implements nodepool.Source.
func (Source) Name() string { return "Cluster API" }

// Kinds implements nodepool.Source.
func (Source) Kinds() []schema.GroupKind {
	return []schema.GroupKind{
		{Group: group, Kind: kindDeployment}, {Group: group, Kind: kindMachinePool},
		{Group: group, Kind: kindCluster}, {Group: group, Kind: kindClass},
	}
}

// reader reads one input.
type reader struct {
	in    *nodepool.Input
	fleet *nodepool.Fleet
	// before has read the old side of a plan, if this is the new one.
	before *reader
	nodes  poolspec.DeploymentNodes
	errs   []error

	drainRules []drainRule

	pools    map[poolKey]*deployment
	clusters map[clusterKey]*cluster
	classes  []*manifest.Document
	// objects and documents map what the server has been given, both ways.
	objects   map[*manifest.Document]management.Object
	documents map[management.Object]*manifest.Document
	started   management.Server
}

// poolKey is a pool's identity on the server. For a topology's pool, the name is <cluster>/<name>.
type poolKey struct{ kind, namespace, name string }

// Read implements nodepool.Source.
func (s Source) Read(in *nodepool.Input, fleet *nodepool.Fleet) error {
	r := &reader{
		in: in, fleet: fleet, nodes: poolspec.NodesByDeployment(in),
		pools: map[poolKey]*deployment{}, clusters: map[clusterKey]*cluster{},
		objects: map[*manifest.Document]management.Object{}, documents: map[management.Object]*manifest.Document{},
	}
	if fleet.SourceState[s.Name()] = r; in.Before != nil {
		r.before, _ = in.Before.SourceState[s.Name()].(*reader)
	}
	var err error
	r.drainRules, err = readDrainRules(in)
	r.fail(err)
	var pools, clusters []*manifest.Document
	for _, document := range in.Documents {
		switch {
		case document.Group() != group:
		case document.Kind == kindDeployment, document.Kind == kindMachinePool:
			pools = append(pools, document)
		case document.Kind == kindCluster:
			clusters = append(clusters, document)
		case document.Kind == kindClass:
			r.classes = append(r.classes, document)
		default:
			r.fail(checkKind(document))
		}
	}
	ctx := in.Context()
	ordered := r.readClusters(ctx, clusters)
	for _, document := range pools {
		in.Used.Insert(document)
		if !r.recordGenerated(document) {
			r.addPool(ctx, poolKey{document.Kind, document.Namespace, document.Name}, document, nil)
		}
	}
	r.admitClasses(ctx, ordered)
	for _, c := range ordered {
		r.addWorkers(ctx, c)
		r.compareControlPlane(c)
		r.checkReferencesKept(c)
	}
	r.checkDeletedZones()
	r.skipDrainsOfDeletedClusters()
	r.summarizeClassEdits(ordered)
	r.markRebasedClassesUsed(ordered)
	if err := ctx.Err(); err != nil {
		return err
	}
	return errors.Join(r.errs...)
}

func (r *reader) fail(err error) {
	if err != nil {
		r.errs = append(r.errs, err)
	}
}

// checkKind refuses a pool whose kind is misspelt, which would otherwise be skipped.
func checkKind(d *manifest.Document) error {
	meant, near := rules.Nearest(d.Kind, []string{kindDeployment, kindMachinePool})
	if d.Kind == "" {
		meant, near = kindDeployment, true
	}
	if near {
		return &manifest.Error{File: d.File, Line: d.Root.LineOf("kind"), Message: group + " has no kind " + rules.Quote(d.Kind), Fix: "write kind: " + meant}
	}
	return nil
}

func checkVersion(d *manifest.Document) error {
	if version := versionOf(d); version != "v1beta1" && version != "v1beta2" {
		return &manifest.Error{
			File: d.File, Line: d.Root.LineOf("apiVersion"),
			Message: "a " + d.Kind + " can be read at v1beta1 and v1beta2, not at " + rules.Quote(version),
		}
	}
	return nil
}

// find returns the object that a reference names, or nil.
func (r *reader) find(kind, namespace, name string) (*manifest.Document, error) {
	found := r.in.Objects.Get(kind, namespace, name)
	if found == nil {
		return nil, nil
	}
	r.in.Used.Insert(found...)
	first := found[0]
	for _, again := range found[1:] {
		if again.Root.Get("spec").Canonical() != first.Root.Get("spec").Canonical() {
			return nil, &manifest.Error{
				File: again.File, Line: again.Root.Line(), Fix: "keep one of the two",
				Message: fmt.Sprintf("%s is also at %s, with another spec", first.Object(), first.Location("")),
			}
		}
	}
	return first, nil
}

// server returns nil if the program does not link Cluster API's webhooks.
func (r *reader) server() management.Server {
	if r.started == nil && management.NewServer != nil {
		looked := map[poolKey]management.Object{}
		r.started = management.NewServer(func(kind, namespace, name string) management.Object {
			key := poolKey{kind, namespace, name}
			if _, done := looked[key]; !done {
				document, err := r.find(kind, namespace, name)
				r.fail(err)
				looked[key] = r.object(document)
			}
			return looked[key]
		})
	}
	return r.started
}

// object returns a document as the server takes it, or nil.
func (r *reader) object(document *manifest.Document) management.Object {
	object, done := r.objects[document]
	if !done && document != nil {
		var err error
		object, err = document.Unstructured()
		r.fail(err)
		if r.objects[document] = object; object != nil {
			r.documents[object] = document
		}
	}
	return object
}

// report adds a finding that is about a cluster or a class, and not about one pool.
func (r *reader) report(id nodepool.ID, findings ...report.Finding) {
	for _, finding := range findings {
		r.fleet.ClusterFindings = append(r.fleet.ClusterFindings, nodepool.ClusterFinding{ID: id, Finding: finding})
	}
}

// addPool reads a MachineDeployment or MachinePool, which a topology may have generated.
func (r *reader) addPool(ctx context.Context, key poolKey, document *manifest.Document, w *worker) *deployment {
	d := newDeployment(r, document, w)
	if r.before != nil {
		d.before = r.before.pools[key]
	}
	if r.pools[key] == nil {
		r.pools[key] = d
	}
	r.fleet.Pools = append(r.fleet.Pools, d.Pool.Pool)
	if err := d.read(); err != nil {
		r.fail(err)
	} else if !r.in.IsBefore {
		d.admit(ctx)
		d.admitKubeadmConfig()
		d.checkSkew()
		d.checkClusterKept()
	}
	return d
}
