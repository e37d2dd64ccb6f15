package live

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodekit/nodekit/internal/manifest"
)

const (
	clusterAPI = "cluster.x-k8s.io"
	cozystack  = "apps.cozystack.io"
)

// The kinds that are read. docs/inputs.md has a role that allows them.
var (
	// besidePools are what a plan reads with the kinds that define pools.
	besidePools = slices.Concat(
		kinds(clusterAPI, "Cluster", "ClusterClass", "MachinePool", "MachineSet", "Machine", "MachineDrainRule"),
		kinds("karpenter.sh", "NodePool", "NodeClaim"),
	)
	// instanceTypeKinds size Cozystack's pools.
	instanceTypeKinds = kinds("instancetype.kubevirt.io", "VirtualMachineClusterInstancetype")
	nodeKinds         = slices.Concat(kinds("", "Node", "Pod"), kinds("storage.k8s.io", "CSINode"))
	workloadKinds     = slices.Concat(
		nodeKinds,
		kinds("", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "ReplicationController"),
		kinds("apps", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"),
		kinds("batch", "CronJob", "Job"),
		kinds("autoscaling", "HorizontalPodAutoscaler"),
		kinds("policy", "PodDisruptionBudget"),
		kinds("storage.k8s.io", "StorageClass"),
		kinds("scheduling.k8s.io", "PriorityClass"),
		kinds("node.k8s.io", "RuntimeClass"),
		kinds("resource.k8s.io", "DeviceClass"),
		kinds("argoproj.io", "Rollout"),
		kinds("nvidia.com", "ClusterPolicy"),
	)
)

func kinds(group string, names ...string) (all []schema.GroupKind) {
	for _, name := range names {
		all = append(all, schema.GroupKind{Group: group, Kind: name})
	}
	return all
}

// Options says how to reach a cluster. Its methods each fit manifest.Reader's Cluster.
type Options struct {
	// Kubeconfig is a file, or empty for kubectl's default.
	Kubeconfig string
	// Namespace takes the place of the context's, where a kind may be listed in one namespace alone.
	Namespace string
	// PoolKinds define pools.
	PoolKinds []schema.GroupKind
	// WithNodes adds to the pools the Nodes and their pods, unless the pools are of other clusters.
	WithNodes bool
}

// Workloads reads what runs in a context's cluster, and its Nodes.
func (o Options) Workloads(ctx context.Context, name string, into *manifest.Pages) error {
	c, err := connect(ctx, o, name, into)
	if err != nil {
		return err
	}
	documents, err := c.listAll(ctx, workloadKinds)
	into.Add(documents...)
	return err
}

// Pools reads the pools in a context's cluster, and the templates and classes that they name.
func (o Options) Pools(ctx context.Context, name string, into *manifest.Pages) error {
	c, err := connect(ctx, o, name, into)
	if err != nil {
		return err
	}
	documents, err := c.listAll(ctx, slices.Concat(o.PoolKinds, besidePools))
	if err != nil {
		return err
	}
	if documents, err = c.withReferents(ctx, withoutRendered(documents)); err != nil {
		return err
	}
	into.Add(documents...)
	has := func(group string) bool {
		return slices.ContainsFunc(documents, func(d *manifest.Document) bool { return d.Group() == group })
	}
	switch {
	case has(cozystack):
		documents, err = c.listAll(ctx, instanceTypeKinds)
	case o.WithNodes && !has(clusterAPI):
		documents, err = c.listAll(ctx, nodeKinds)
	default:
		return nil
	}
	into.Add(documents...)
	return err
}

func (c *client) listAll(ctx context.Context, kinds []schema.GroupKind) (all []*manifest.Document, err error) {
	for i, kind := range kinds {
		if slices.Contains(kinds[:i], kind) {
			continue
		}
		documents, err := c.list(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, documents...)
	}
	return all, nil
}

// withoutRendered drops the Cluster API objects that Cozystack's charts rendered for a pool, which
// would count that pool twice.
func withoutRendered(documents []*manifest.Document) []*manifest.Document {
	prefixes := map[string]string{"Kubernetes": "kubernetes-", "KubernetesNodes": "kubernetes-nodes-"}
	releases := sets.New[string]()
	for _, d := range documents {
		if d.Group() == cozystack {
			releases.Insert(d.Namespace + "/" + prefixes[d.Kind] + d.Name)
		}
	}
	return slices.DeleteFunc(documents, func(d *manifest.Document) bool {
		release := d.Root.Get("metadata", "annotations", "meta.helm.sh/release-name").Value()
		return d.Group() == clusterAPI && d.Kind != "Machine" && releases.Has(d.Namespace+"/"+release)
	})
}

// reference names an object.
type reference struct {
	schema.GroupKind
	namespace, name string
}

// withReferents adds the objects that the documents name, and those that these name.
func (c *client) withReferents(ctx context.Context, documents []*manifest.Document) ([]*manifest.Document, error) {
	have, asked := sets.New[reference](), sets.New[reference]()
	add := func(d *manifest.Document) (isNew bool) {
		ref := reference{schema.GroupKind{Group: d.Group(), Kind: d.Kind}, d.Namespace, d.Name}
		isNew = !have.Has(ref)
		have.Insert(ref)
		return isNew
	}
	for _, d := range documents {
		add(d)
	}
	for i := 0; i < len(documents); i++ {
		d := documents[i]
		if slices.Contains([]string{"Machine", "MachineSet", "NodeClaim"}, d.Kind) { // they name copies, or old templates
			continue
		}
		for _, ref := range references(nil, d.Root.Get("spec"), d.Namespace) {
			if have.Has(ref) || asked.Has(ref) {
				continue
			}
			asked.Insert(ref)
			found, err := c.get(ctx, ref)
			if err != nil {
				return nil, err
			}
			documents = append(documents, slices.DeleteFunc(found, func(d *manifest.Document) bool { return !add(d) })...)
		}
	}
	return documents, nil
}

// references adds each reference below n to a provider's object.
func references(found []reference, n *manifest.Node, namespace string) []reference {
	group, _, _ := strings.Cut(n.Get("apiVersion").Value(), "/")
	ref := reference{
		GroupKind: schema.GroupKind{Group: cmp.Or(n.Get("apiGroup").Value(), n.Get("group").Value(), group), Kind: n.Get("kind").Value()},
		namespace: cmp.Or(n.Get("namespace").Value(), namespace), name: n.Get("name").Value(),
	}
	if isProviderKind(ref.GroupKind) && validation.IsDNS1123Subdomain(ref.name) == nil {
		return append(found, ref)
	}
	for _, item := range n.Items() {
		found = references(found, item, namespace)
	}
	for _, value := range n.Entries() {
		found = references(found, value, namespace)
	}
	return found
}

// isProviderKind reports whether a kind is a node class, or a Cluster API provider's. It is false of the core group,
// and so of Secrets, and of the providers' kinds that hold credentials.
func isProviderKind(kind schema.GroupKind) bool {
	if strings.HasSuffix(kind.Kind, "NodeClass") {
		return strings.Contains(kind.Group, ".")
	}
	isProviders := slices.Contains([]string{"bootstrap." + clusterAPI, "controlplane." + clusterAPI, "infrastructure." + clusterAPI}, kind.Group)
	return isProviders && kind.Kind != "" && !strings.HasSuffix(kind.Kind, "Identity") && !strings.Contains(kind.Kind, "Secret")
}
