// Package cozystack knows the shapes in which Cozystack holds a worker pool, how
// its chart sizes a node, and what each edit does there.
package cozystack

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// Revision is the commit of cozystack/cozystack that this package describes.
const Revision = "3c780ac"

const (
	appsGroup   = "apps.cozystack.io"
	kindPool    = "KubernetesNodes"
	kindCluster = "Kubernetes"
	kindRelease = "HelmRelease"
	// maxName is a Helm release name's 53 characters, less "kubernetes-nodes-".
	maxName = 36
)

// Source reads Cozystack's kinds, their HelmReleases, and plain pools, which hold the chart's values.
type Source struct{}

// Name implements nodepool.Source.
func (Source) Name() string { return "Cozystack" }

// Kinds implements nodepool.Source.
func (Source) Kinds() []schema.GroupKind {
	return []schema.GroupKind{{Group: appsGroup, Kind: kindPool}, {Group: appsGroup, Kind: kindCluster}}
}

// Read implements nodepool.Source.
func (s Source) Read(in *nodepool.Input, fleet *nodepool.Fleet) error {
	nodes := poolspec.NodesByDeployment(in)
	all := clusters{}
	first, types := len(fleet.Pools), findInstanceTypes(in)
	var errs []error
	for _, d := range in.Documents {
		app, err := recognize(d)
		if app != nil {
			err = d.Check()
		}
		if err != nil || app == nil {
			errs = append(errs, err)
			continue
		}
		app.in, app.types = in, types
		in.Used.Insert(d)
		for _, p := range app.read() {
			cluster := "kubernetes-" + p.ID.Cluster
			p.Nodes = nodes.Of(p.ID.Namespace, cluster, cluster+"-"+p.ID.Pool)
			fleet.Pools = append(fleet.Pools, app.finish(p))
			of := all.get(p.ID.Namespace, p.ID.Cluster)
			of.pools = append(of.pools, p.Pool)
		}
		if app.kind == kindCluster {
			c := all.get(d.Namespace, app.name)
			c.app = app
			c.addons, err = app.readAddons()
		}
		if !in.IsBefore { // a plan can repair an override
			errs = append(errs, err)
		}
	}
	fleet.Unchecked = append(fleet.Unchecked, notPools(in)...)
	checkSkew(in, fleet, fleet.Pools[first:], all)
	fleet.SourceState[s.Name()] = all
	if in.Before != nil {
		before, _ := in.Before.SourceState[s.Name()].(clusters)
		all.compare(before, fleet)
	}
	defaults := defaultAddons()
	for _, p := range fleet.Pools[first:] {
		fleet.Addons[p.ID] = defaults
		if c := all.get(p.ID.Namespace, p.ID.Cluster); c.app != nil {
			fleet.Addons[p.ID] = c.addons
		}
	}
	return errors.Join(errs...)
}

func (a *application) finish(p *poolspec.Pool) *nodepool.Pool {
	opts := &a.in.Options
	p.Size = max(p.Min, len(p.Nodes))
	p.SetTaints(opts)
	layout, errs := opts.Policy.Resolve(p.Spec, p.Path)
	p.SetLayout(layout, errs, opts)
	p.Advertised = advertised(p.Pool)
	p.Findings = withoutRepeatedRefusals(p.Findings)
	p.Definition = &definition{Pool: p, policy: opts.Policy, faults: errs, instanceType: a.types.objects[p.Node.InstanceType]}
	return p.Pool
}

func (a *application) read() []*poolspec.Pool {
	switch a.kind {
	case kindPool:
		return []*poolspec.Pool{a.readPool()}
	case kindCluster:
		return a.readNodeGroups()
	}
	return []*poolspec.Pool{a.readPlain()}
}

// application is a chart's values, in any of the documents that can hold them.
type application struct {
	document *manifest.Document
	// kind is empty for a plain pool.
	kind, name string
	// keys lead to the values.
	keys  []string
	in    *nodepool.Input
	types instanceTypes
}

func recognize(d *manifest.Document) (*application, error) {
	kinds := []string{kindPool, kindCluster}
	switch {
	case d.Group() == appsGroup && slices.Contains(kinds, d.Kind):
		return &application{document: d, kind: d.Kind, name: d.Name, keys: []string{"spec"}}, nil
	case d.Group() == appsGroup:
		// Skipping a pool whose kind is misspelt would plan its deletion.
		if meant, near := rules.Nearest(d.Kind, kinds); near || d.Kind == "" {
			return nil, &manifest.Error{File: d.File, Line: d.Root.LineOf("kind"), Message: fmt.Sprintf("%s has no kind %q", appsGroup, d.Kind), Fix: "write kind: " + cmp.Or(meant, kindPool)}
		}
	case d.Kind == kindPool, d.Kind == kindCluster && d.Root.Get("spec", "nodeGroups") != nil:
		return nil, &manifest.Error{File: d.File, Line: d.Root.LineOf("apiVersion"), Message: fmt.Sprintf("%s is not a kind of the API version %q", d.Kind, d.APIVersion), Fix: "write apiVersion: " + appsGroup + "/v1alpha1"}
	case d.Group() == "helm.toolkit.fluxcd.io" && d.Kind == kindRelease:
		return recognizeRelease(d), nil
	case d.Kind == "" && isPlainPool(d):
		return &application{document: d}, nil
	}
	return nil, nil
}

func fileStem(file string) string {
	if file == manifest.Stdin {
		return "stdin"
	}
	return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
}

func (a *application) newPool(name string) *poolspec.Pool {
	p := poolspec.New(name, a.document, a.keys...)
	// The chart boots a Talos image for amd64.
	p.Bootstrap.OS, p.Node.OS, p.Node.Arch = nodepool.Talos, nodepool.DefaultOS, nodepool.DefaultArch
	return p
}

func (a *application) readPlain() *poolspec.Pool {
	given := a.document.Root.Get("name").Value()
	p := a.newPool(cmp.Or(given, fileStem(a.document.File)))
	p.Anonymous = given == "" && !a.document.InFolder
	p.Own().Get("name").Scalar()
	p.ID = nodepool.ID{Cluster: p.Own().Get("cluster").Scalar(), Pool: p.Name}
	if p.ID.Cluster != "" { // with -n, it is the KubernetesNodes that it would become
		p.ID.Namespace = a.document.Namespace
	}
	a.readValues(p, plainSchema, nil)
	return p
}

func (a *application) readPool() *poolspec.Pool {
	p := a.newPool(a.name)
	a.checkTopLevel(p)
	cluster := p.Own().Get("cluster")
	p.ID = nodepool.ID{Namespace: a.document.Namespace, Cluster: cluster.Scalar()}
	var prefixed bool
	p.ID.Pool, prefixed = strings.CutPrefix(a.name, p.ID.Cluster+"-")
	switch name := p.Root(a.document).Get("metadata", "name"); {
	case p.ID.Cluster == "":
		cluster.Fail(rules.PoolName, "the pool does not say which cluster it joins", "set cluster, and name the pool <cluster>-<pool>")
	case !prefixed:
		name.Fail(rules.PoolName, fmt.Sprintf("the name %s does not start with that of its cluster, %s", rules.Quote(a.name), rules.Quote(p.ID.Cluster)), "name the pool <cluster>-<pool>")
	case len(a.name) > maxName:
		name.Fail(rules.PoolName, fmt.Sprintf("the name has %d characters, and Cozystack allows %d", len(a.name), maxName), "shorten it")
	case len(validation.IsDNS1123Subdomain(a.name)) > 0:
		name.Fail(rules.PoolName, rules.Quote(a.name)+" is not a valid name", "use lower-case letters, digits and '-'")
	}
	a.readValues(p, poolSchema, nil)
	return p
}

// checkTopLevel checks the fields outside the values: a key that is misspelt or indented wrongly, and the name.
func (a *application) checkTopLevel(p *poolspec.Pool) {
	root := p.Root(a.document)
	known := []string{"apiVersion", "kind", "metadata", "spec", "status", "appVersion"}
	for _, entry := range root.Fields("") {
		if !slices.Contains(known, entry.Name()) && !entry.Misspelt(known) {
			entry.Key.Fail(rules.UnknownField, fmt.Sprintf("%.80q stands outside %s, so it would be ignored", entry.Name(), strings.Join(a.keys, ".")), "indent it")
		}
	}
	if a.name == "" {
		root.Get("metadata", "name").Fail(rules.PoolName, "the object has no name", "set metadata.name")
	}
	if a.document.Kind == kindRelease {
		a.readRelease(p)
	}
}

func (a *application) readNodeGroups() []*poolspec.Pool {
	// Findings about the cluster are reported once, on its first pool.
	cluster := a.newPool(a.name)
	a.checkTopLevel(cluster)
	inherited := readCluster(cluster)
	groups := cluster.Own().Get("nodeGroups")

	var pools []*poolspec.Pool
	add := func(name string, at poolspec.Value, values *manifest.Node) *poolspec.Pool {
		p := a.newPool(a.name + "-" + name)
		p.ID = nodepool.ID{Namespace: a.document.Namespace, Cluster: a.name, Pool: name}
		p.Path, p.Values, p.Locations.Pool.Line = groups.Path.Key(name), values, at.Location().Line
		pools = append(pools, p)
		return p
	}
	for _, entry := range groups.Entries("a map from each group's name to its values") {
		a.readValues(add(entry.Name(), entry.Key, entry.Value.Node), groupSchema, inherited)
	}
	if len(pools) == 0 {
		a.readValues(add("md0", groups, nil), implicitGroupSchema, inherited)
	}
	for _, finding := range cluster.Findings {
		finding.Pool = pools[0].Name
		pools[0].Findings = append(pools[0].Findings, finding)
	}
	return pools
}
