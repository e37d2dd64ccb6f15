// Package karpenter reads a pool from a karpenter.sh/v1 NodePool and its node class, and
// says which nodes drift after an edit. It follows Karpenter v1.14, whose module only
// bench/ may import; the tests there compare the two.
package karpenter

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const (
	group        = "karpenter.sh"
	apiVersion   = group + "/v1"
	kindNodePool = "NodePool"

	labelNodePool     = group + "/nodepool"
	labelCapacityType = group + "/capacity-type"
)

// Source reads Karpenter's pools.
type Source struct{}

// Name implements nodepool.Source.
func (Source) Name() string { return "Karpenter" }

// Kinds implements nodepool.Source.
func (Source) Kinds() []schema.GroupKind {
	return []schema.GroupKind{{Group: group, Kind: kindNodePool}}
}

// pool is a NodePool with its node class.
type pool struct {
	*poolspec.Pool
	in *nodepool.Input
	// spec is the NodePool's, and template that of its NodeClaims.
	spec, template poolspec.Value

	labels       map[string]string
	requirements requirements
	class        nodeClass
	weight       int
	budgets      []budget
	// gracePeriod is nil without a terminationGracePeriod.
	gracePeriod *time.Duration
	// uncheckedKeys are those of the requirements on labels that the catalogue does not list.
	uncheckedKeys []string
	// claims are the nodes that the pool has, if the input lists them.
	claims []claim
}

// Read implements nodepool.Source.
func (Source) Read(in *nodepool.Input, fleet *nodepool.Fleet) error {
	var pools []*pool
	var errs []error
	for _, document := range in.Documents {
		if document.APIVersion != apiVersion || document.Kind != kindNodePool {
			errs = append(errs, checkKind(document))
			continue
		}
		in.Used.Insert(document)
		if err := document.Check(); err != nil {
			errs = append(errs, err)
			continue
		}
		p := &pool{Pool: poolspec.New(document.Name, document), in: in}
		// A NodePool has no namespace, whatever a renderer writes.
		p.ID, p.Definition = nodepool.ID{Pool: p.Name}, p
		pools, fleet.Pools = append(pools, p), append(fleet.Pools, p.Pool.Pool)
	}
	if len(pools) == 0 {
		return errors.Join(errs...)
	}
	claims, err := readClaims(in)
	errs = append(errs, err)
	catalogs := catalogs{}
	for _, p := range pools {
		p.takeNodes(claims[p.Name])
		p.readSpec()
		errs = append(errs, p.findClass())
		p.describeRollout()
		p.describeNodes(catalogs.of(in, &p.class))
	}
	for _, p := range pools {
		p.checkClassName()
	}
	// The first pool that fits wins, whatever the price, and of equal weights the name that sorts last.
	slices.SortFunc(pools, func(a, b *pool) int { return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.Name, b.Name)) })
	for rank, p := range pools {
		p.Priority = rank
	}
	return errors.Join(errs...)
}

// checkKind refuses a NodePool whose kind is misspelt, which would otherwise be skipped.
func checkKind(d *manifest.Document) error {
	if d.APIVersion != apiVersion {
		return nil
	}
	if _, near := rules.Nearest(d.Kind, []string{kindNodePool}); near || d.Kind == "" {
		return manifest.ErrorAt(d.Location("kind"), group+" has no kind "+rules.Quote(d.Kind), "write kind: "+kindNodePool)
	}
	return nil
}
