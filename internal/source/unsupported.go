package source

import (
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// nodeMakerKinds are what operators, of any API group, call a set of worker nodes.
var nodeMakerKinds = []string{
	"MachineDeployment", "MachinePool", "MachineSet", "Machine", "ClusterClass", "NodePool", "Provisioner",
	"NodeGroup", "Nodegroup", "InstanceGroup", "ContainerNodePool", "ManagedClustersAgentPool", "KubernetesClusterNodePool",
}

// nodeMakerFields hold the worker nodes within a cluster's object: Cluster API's, Rancher's, Gardener's and eksctl's.
var nodeMakerFields = map[string][][]string{
	"Cluster":       {{"spec", "topology"}, {"spec", "rkeConfig", "machinePools"}},
	"Shoot":         {{"spec", "provider", "workers"}},
	"ClusterConfig": {{"managedNodeGroups"}, {"nodeGroups"}},
}

// addUnsupported accounts for each custom resource that no source has used.
func addUnsupported(in *nodepool.Input, fleet *nodepool.Fleet) {
	first := map[nodepool.ID]*nodepool.Unsupported{}
	for _, d := range in.Documents {
		// What a controller made is as good as read if its owner is.
		if in.Used.Has(d) || !d.IsCustom() || isGenerated(d) {
			continue
		}
		fleet.Unchecked = append(fleet.Unchecked, report.Unchecked{Location: d.Location(""), Kind: d.Kind, Reason: report.KindNotRead})
		u := unsupported(d, in.Objects)
		if u == nil {
			continue
		}
		if isClass(d) {
			describeUnusedClass(u, d, in)
		}
		if kept, repeated := first[u.ID]; repeated { // such as a patch beside its base
			kept.Digest = manifest.Digest([]byte(kept.Digest + u.Digest))
			continue
		}
		first[u.ID], fleet.Unsupported = u, append(fleet.Unsupported, u)
	}
}

func isClass(d *manifest.Document) bool {
	return d.Kind == "ClusterClass" && d.Group() == "cluster.x-k8s.io"
}

// otherClusters is no cluster's name. It keeps a class out of the analysis of any cluster of the input.
const otherClusters = "(other)"

// describeUnusedClass takes a class to make the nodes of other clusters, if the input is one that lists Clusters.
func describeUnusedClass(u *nodepool.Unsupported, class *manifest.Document, in *nodepool.Input) {
	if management.NewServer == nil { // no class is read
		return
	}
	u.Finding.Message = "no Cluster of the input uses the ClusterClass " + rules.Quote(class.Name) + ", so its pools, and what an edit does to them, are not known"
	u.Finding.Fix = addClusters
	if slices.ContainsFunc(in.Documents, func(d *manifest.Document) bool { return d.Kind == "Cluster" && in.Used.Has(d) }) {
		u.ID.Cluster = otherClusters
	}
	if in.Before != nil { // the two sides must agree on the ID
		for _, old := range in.Before.Unsupported {
			if old.ID.Namespace == u.ID.Namespace && old.ID.Pool == u.ID.Pool {
				old.ID = u.ID
			}
		}
	}
}

const addClusters = "add the Clusters that use it"

func isGenerated(d *manifest.Document) bool {
	return (d.Kind == "MachineSet" || d.Kind == "Machine") && d.Root.Get("metadata", "ownerReferences").Len() > 0
}

// unsupported returns nil for an object that neither makes nor shapes nodes.
func unsupported(d *manifest.Document, objects manifest.Index) *nodepool.Unsupported {
	u := &nodepool.Unsupported{ID: nodepool.ID{Namespace: d.Namespace, Pool: d.Kind + "/" + d.Name}}
	what, parts := "a "+d.Kind, [][]string{{"spec"}}
	switch own := slices.DeleteFunc(slices.Clone(nodeMakerFields[d.Kind]), func(keys []string) bool {
		return d.Root.Get(keys...).Type() == manifest.Null
	}); {
	case len(own) > 0:
		what, parts = what+"'s "+own[0][len(own[0])-1], own
		u.MakesNodes, u.ID.Cluster = true, d.Name
	case slices.Contains(nodeMakerKinds, d.Kind):
		what += " of " + d.APIVersion
		u.MakesNodes, u.ID.Cluster = true, d.Root.Get("spec", "clusterName").Value()
	case !shapesNodes(d):
		return nil
	}
	values := make([]*manifest.Node, len(parts))
	for i, keys := range parts {
		values[i] = d.Root.Get(keys...)
	}
	u.Location, u.Digest = d.Location(strings.Join(parts[0], ".")), objects.Digest(d, values...)
	message := what + " is not read, so its labels and taints, and what an edit does to its nodes, are not known"
	fix := ""
	if !u.MakesNodes {
		message = "this " + d.Kind + " changes, and no pool of the input uses it, so what that does to nodes is not known"
		fix = "add the pools that use it, if there are any"
	}
	u.Finding = u.Location.Finding(report.Warning, rules.NotEvaluated, message, fix)
	if u.MakesNodes {
		u.Finding.Pool = u.ID.Pool
	}
	return u
}

// shapesNodes recognises what a pool could refer to.
func shapesNodes(d *manifest.Document) bool {
	return slices.ContainsFunc([]string{"MachineTemplate", "ConfigTemplate", "MachinePool", "MachinePoolTemplate", "NodeClass"},
		func(suffix string) bool { return strings.HasSuffix(d.Kind, suffix) })
}
