package impact

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// otherNodes are the Nodes of the input that belong to no pool of it, such as those of a managed node group.
type otherNodes struct {
	// Scheduler is nil if there is none.
	*scheduling.Scheduler
	names sets.Set[string]
}

// findOtherNodes finds none while a pool lacks its Nodes, since any Node may then be that pool's.
func (a *analysis) findOtherNodes(nodes []scheduling.Node) error {
	pools, inPools := a.plan.Before.Pools, sets.New[string]()
	for _, p := range pools {
		for _, node := range p.Nodes {
			inPools.Insert(node.Name)
		}
	}
	lacksNodes := func(p *nodepool.Pool) bool {
		labelsItsNodes := p.Node.Launch != nil
		return len(p.Nodes) == 0 && !labelsItsNodes && (p.Size > 0 || inPools.Len() == 0)
	}
	cluster := a.after.Description()
	cluster.Pools = nil
	cluster.Nodes = slices.DeleteFunc(slices.Clone(nodes), func(node scheduling.Node) bool { return inPools.Has(node.Object.Name) })
	if len(cluster.Nodes) == 0 || slices.ContainsFunc(pools, lacksNodes) {
		return nil
	}
	scheduler, errs := scheduling.New(cluster)
	if len(errs) > 0 {
		return fmt.Errorf("simulating the Nodes that are in no pool: %w", errs.ToAggregate())
	}
	a.others = otherNodes{scheduler, sets.New[string]()}
	for _, node := range cluster.Nodes {
		a.others.names.Insert(node.Object.Name)
	}
	return nil
}

// runsOnOtherNodes reports whether the input shows all the workload's replicas on Nodes in no pool.
func (j *judgement) runsOnOtherNodes() bool {
	isElsewhere := func(listed workload.ListedPod) bool { return !j.others.names.Has(listed.Node) }
	return len(j.Pods) >= max(j.Replicas, 1) && !slices.ContainsFunc(j.Pods, isElsewhere)
}

// fittingOtherNodes names the Nodes in no pool that the workload fits, if they were empty.
func (j *judgement) fittingOtherNodes() (names []string) {
	if j.others.Scheduler == nil {
		return nil
	}
	explanation, _ := j.others.ExplainNodes(j.now.pod) // the pod is valid
	for _, fit := range explanation.Feasible {
		names = append(names, fit.Node)
	}
	return names
}

// otherPlaces says where else than on the pools the workload may run, if anywhere.
func (j *judgement) otherPlaces() string {
	var names []string
	for _, maker := range j.plan.After.NodeMakers() {
		names = append(names, maker.ID.Pool)
	}
	if names != nil {
		return "it may fit the nodes of " + report.List(names) + ", which nodekit does not read"
	}
	if names = j.fittingOtherNodes(); names != nil {
		return "Nodes that are in no pool may have room for it: " + report.List(names)
	}
	return ""
}
