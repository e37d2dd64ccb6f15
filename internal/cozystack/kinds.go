// Package cozystack knows the shapes in which Cozystack holds a worker pool, how
// its chart sizes a node, and what each edit does there.
package cozystack

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/rules"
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

// Read returns the pools in a document: none if it is of another kind.
func Read(d *manifest.Document, objects pool.Objects) ([]*pool.Pool, error) {
	app, err := recognize(d)
	if err != nil || app == nil {
		return nil, err
	}
	if err := d.Check(); err != nil {
		return nil, err
	}
	app.objects = objects
	switch app.kind {
	case kindPool:
		return []*pool.Pool{app.readPool()}, nil
	case kindCluster:
		return app.readNodeGroups(), nil
	}
	return []*pool.Pool{app.readPlain()}, nil
}

// application is a chart's values, in any of the documents that can hold them.
type application struct {
	document *manifest.Document
	// kind is empty for a plain pool.
	kind, name string
	// keys lead to the values.
	keys []string
	// objects are the others of the input.
	objects pool.Objects
}

func recognize(d *manifest.Document) (*application, error) {
	kinds := []string{kindPool, kindCluster}
	switch {
	case d.Group() == appsGroup && slices.Contains(kinds, d.Kind):
		return &application{document: d, kind: d.Kind, name: d.Name, keys: []string{"spec"}}, nil
	case d.Group() == appsGroup:
		// Passing over a pool with a slip in its kind would plan its deletion.
		if meant, near := rules.Nearest(d.Kind, kinds); near || d.Kind == "" {
			return nil, &manifest.Error{File: d.File, Line: d.Root.LineOf("kind"), Message: fmt.Sprintf("%s has no kind %q", appsGroup, d.Kind), Fix: "write kind: " + cmp.Or(meant, kindPool)}
		}
	case d.Kind == kindPool, d.Kind == kindCluster && d.Root.Get("spec", "nodeGroups") != nil:
		return nil, &manifest.Error{File: d.File, Line: d.Root.LineOf("apiVersion"), Message: fmt.Sprintf("%s is not a kind of the API version %q", d.Kind, d.APIVersion), Fix: "write apiVersion: " + appsGroup + "/v1alpha1"}
	case d.Group() == "helm.toolkit.fluxcd.io" && d.Kind == kindRelease:
		return recognizeRelease(d), nil
	case d.Kind == "" && (!d.InFolder || looksLikePlainPool(d)):
		return &application{document: d}, nil
	}
	return nil, nil
}

func looksLikePlainPool(d *manifest.Document) bool {
	if d.APIVersion != "" || stem(d.File) == "kustomization" { // which may omit its kind, and has labels
		return false
	}
	return slices.ContainsFunc(
		[]string{"minReplicas", "maxReplicas", "instanceType", "allocatable", "roles", "gpus", "labels", "taints"},
		func(name string) bool { return d.Root.Get(name) != nil })
}

func stem(file string) string {
	if file == manifest.Stdin {
		return "stdin"
	}
	return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
}

func (a *application) newPool(name string) *pool.Pool {
	p := &pool.Pool{
		Name: name, Platform: pool.Cozystack, OS: pool.Talos,
		Document: a.document, Values: a.document.Root.Get(a.keys...), Line: a.document.Root.Line(),
		Settings: map[string]pool.Setting{},
	}
	if len(a.keys) > 0 {
		p.Path = field.NewPath(a.keys[0], a.keys[1:]...)
	}
	return p
}

func (a *application) readPlain() *pool.Pool {
	given := a.document.Root.Get("name").Value()
	p := a.newPool(cmp.Or(given, stem(a.document.File)))
	p.Unnamed = given == ""
	p.Own().Get("name").Scalar()
	p.ID = pool.ID{Cluster: p.Own().Get("cluster").Scalar(), Pool: p.Name}
	readValues(p, plainShape, nil)
	return p
}

func (a *application) readPool() *pool.Pool {
	p := a.newPool(a.name)
	a.checkEnvelope(p)
	cluster := p.Own().Get("cluster")
	p.ID = pool.ID{Namespace: a.document.Namespace, Cluster: cluster.Scalar()}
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
	readValues(p, poolShape, nil)
	return p
}

// checkEnvelope looks around the values for what would leave them incomplete.
func (a *application) checkEnvelope(p *pool.Pool) {
	root := p.Root(a.document)
	known := []string{"apiVersion", "kind", "metadata", "spec", "status"}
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

func (a *application) readNodeGroups() []*pool.Pool {
	// What is wrong with the cluster is told once, on its first pool.
	cluster := a.newPool(a.name)
	a.checkEnvelope(cluster)
	inherited := readCluster(cluster)
	groups := cluster.Own().Get("nodeGroups")

	var pools []*pool.Pool
	add := func(name string, at pool.Value, values *manifest.Node) *pool.Pool {
		p := a.newPool(a.name + "-" + name)
		p.ID = pool.ID{Namespace: a.document.Namespace, Cluster: a.name, Pool: name}
		p.Path, p.Values, p.Line = groups.Path.Key(name), values, at.Place().Line
		pools = append(pools, p)
		return p
	}
	for _, entry := range groups.Entries("a map from each group's name to its values") {
		readValues(add(entry.Name(), entry.Key, entry.Value.Node), groupShape, inherited)
	}
	if len(pools) == 0 {
		readValues(add("md0", groups, nil), implicitGroupShape, inherited)
	}
	for _, finding := range cluster.Findings {
		finding.Pool = pools[0].Name
		pools[0].Findings = append(pools[0].Findings, finding)
	}
	return pools
}
