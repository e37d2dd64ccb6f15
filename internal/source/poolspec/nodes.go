package poolspec

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
)

const clusterAPI = "cluster.x-k8s.io"

// DeploymentNodes holds Nodes by the name of the MachineDeployment that made them.
type DeploymentNodes map[string][]*corev1.Node

// NodesByDeployment goes by the Machines of the input, or else by what Cluster API writes on a Node.
func NodesByDeployment(in *nodepool.Input) DeploymentNodes {
	if len(in.Nodes) == 0 {
		return nil
	}
	const label = clusterAPI + "/deployment-name"
	ofMachine := map[string]string{}
	for _, d := range in.Documents {
		if d.Kind == "Machine" && d.Group() == clusterAPI {
			ofMachine[d.Root.Get("status", "nodeRef", "name").Value()] = d.Root.Get("metadata", "labels", label).Value()
		}
	}
	nodes := DeploymentNodes{}
	for _, node := range in.Nodes {
		// A MachineSet is named after its deployment, and a Machine after its set.
		var set string
		switch node.Annotations[clusterAPI+"/owner-kind"] {
		case "MachineSet":
			set = node.Annotations[clusterAPI+"/owner-name"]
		case "":
			set = withoutSuffix(cmp.Or(node.Annotations[clusterAPI+"/machine"], node.Name))
		}
		name := cmp.Or(ofMachine[node.Name], node.Labels[label], withoutSuffix(set))
		nodes[name] = append(nodes[name], node)
	}
	delete(nodes, "")
	return nodes
}

func withoutSuffix(name string) string { return name[:max(strings.LastIndex(name, "-"), 0)] }

// Of returns the Nodes of a MachineDeployment, less those that name another cluster or namespace.
func (n DeploymentNodes) Of(namespace, cluster, deployment string) (nodes []*corev1.Node) {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	for _, node := range n[deployment] {
		if agree(node.Annotations[clusterAPI+"/cluster-name"], cluster) && agree(node.Annotations[clusterAPI+"/cluster-namespace"], namespace) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
