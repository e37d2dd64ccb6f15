// Package source gathers the pools of every platform in a set of documents.
package source

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi"
	"github.com/nodekit/nodekit/internal/source/cozystack"
	"github.com/nodekit/nodekit/internal/source/karpenter"
)

var sources = []nodepool.Source{
	clusterapi.Source{},
	cozystack.Source{},
	karpenter.Source{},
}

// Kinds lists the kinds that define pools.
func Kinds() (kinds []schema.GroupKind) {
	for _, source := range sources {
		kinds = append(kinds, source.Kinds()...)
	}
	return kinds
}

// Load returns the fleet in an input, whose Objects and Used it fills itself. The
// error joins a *manifest.Error for each document that cannot be read.
func Load(in nodepool.Input) (*nodepool.Fleet, error) {
	in.Objects, in.Used = manifest.NewIndex(in.Documents), sets.New[*manifest.Document]()
	fleet := &nodepool.Fleet{Addons: map[nodepool.ID][]nodepool.Addon{}, Files: sets.New[string](), InstanceTypes: in.InstanceTypes}
	fleet.SourceState = map[string]any{}
	var errs []error
	for _, source := range sources {
		first := len(fleet.Pools)
		errs = append(errs, source.Read(&in, fleet))
		for _, p := range fleet.Pools[first:] {
			p.Source = source.Name()
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for d := range in.Used {
		fleet.Files.Insert(d.File)
	}
	fleet.Pools = withoutDuplicates(fleet.Pools)
	slices.SortFunc(fleet.Pools, nodepool.Compare)
	addUnsupported(&in, fleet)
	if !in.IsBefore {
		addDeployTimeEdits(&in, fleet)
	}
	return fleet, nil
}

// withoutDuplicates leaves of a second definition only its findings, on the first.
func withoutDuplicates(pools []*nodepool.Pool) []*nodepool.Pool {
	first := make(map[nodepool.ID]*nodepool.Pool, len(pools))
	return slices.DeleteFunc(pools, func(p *nodepool.Pool) bool {
		kept, repeated := first[p.ID]
		if !repeated {
			first[p.ID] = p
			return false
		}
		p.Report(report.Error, rules.DuplicatePool, p.Locations.Pool,
			fmt.Sprintf("this pool is also defined at %s", kept.Locations.Pool), "remove or rename one of the two")
		kept.Findings = append(kept.Findings, p.Findings...)
		return true
	})
}

// Nodes returns the first readable Node of each name among the documents.
func Nodes(inputs ...[]*manifest.Document) (nodes []*corev1.Node) {
	seen := sets.New[string]()
	for _, documents := range inputs {
		for _, d := range documents {
			if d.Kind != "Node" || d.Group() != "" || seen.Has(d.Name) {
				continue
			}
			if node := new(corev1.Node); manifest.Decode(d, node) == nil {
				nodes = append(nodes, node)
				seen.Insert(d.Name)
			}
		}
	}
	return nodes
}

// NoPoolIn returns the error for an input without a pool. Its documents may tell why it has none.
func NoPoolIn(path string, documents ...*manifest.Document) error {
	if i := slices.IndexFunc(documents, isClass); i >= 0 {
		return manifest.ErrorAt(documents[i].Location(""),
			"there is no pool here: a ClusterClass has none but those of the Clusters that use it", addClusters)
	}
	return &manifest.Error{
		File: manifest.FileName(path), Message: "there is no pool here",
		Fix: "give a KubernetesNodes, Kubernetes, MachineDeployment, MachinePool or NodePool object, its HelmRelease, a Cluster with a topology, or a pool's values",
	}
}
