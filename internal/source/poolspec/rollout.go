package poolspec

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodekit/nodekit/internal/nodepool"
)

// DrainLabelRules returns what Cluster API's drain label does. It comes before any MachineDrainRule.
func DrainLabelRules() []nodepool.DrainRule {
	const label = clusterAPI + "/drain"
	rule := func(value string, behavior nodepool.DrainBehavior) nodepool.DrainRule {
		return nodepool.DrainRule{
			Name: "the label " + label + "=" + value, Fix: "remove the label", Behavior: behavior,
			Pods: []nodepool.PodSelector{{Labels: labels.SelectorFromValidatedSet(labels.Set{label: value})}},
		}
	}
	return []nodepool.DrainRule{rule("skip", nodepool.Skip), rule("wait-completed", nodepool.Wait)}
}
