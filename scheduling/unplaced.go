package scheduling

import (
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// finalNodes are the nodes at the end of a batch. They are only read, so that a Solution can be shared.
type finalNodes struct {
	*filter.Snapshot
	names []string
	// examples has a node of each pool, and poolless the nodes that are in none.
	examples map[*filter.Pool]*filter.Node
	poolless []*filter.Node
}

func (f *finalNodes) findExamples() {
	if f.examples != nil {
		return
	}
	f.examples = map[*filter.Pool]*filter.Node{}
	for _, n := range f.Nodes {
		switch pool := n.Template.Pool; {
		case n.Removed:
		case pool == nil:
			f.poolless = append(f.poolless, n)
		case f.examples[pool] == nil:
			f.examples[pool] = n
		}
	}
}

// unplaced is a class of pods that found no node.
type unplaced struct {
	*finalNodes
	pod         *filter.Pod
	constraints *filter.Constraints
}

func (u *unplaced) rejections() []Rejection {
	all, causes := slices.Grow([]Rejection(nil), len(u.Pools)), make([]cause, len(u.Pools))
	for i, pool := range u.Pools {
		why := &causes[i]
		why.Rejection, why.asPool = u.pod.OnPool(u.constraints, u.Snapshot, pool), true
		if why.Reason == "" {
			why.Reason, why.full = string(ReasonPoolFull), u
		}
		all = append(all, why.rejection(""))
	}
	for _, n := range u.poolless {
		if rejection, rejected := u.onNode(n); rejected {
			all = append(all, rejection)
		}
	}
	return all
}

func (u *unplaced) onNode(n *filter.Node) (Rejection, bool) {
	why := &cause{Rejection: u.pod.OnNode(u.constraints, n)}
	return why.rejection(u.names[n.Index]), why.Reason != ""
}

// describeFull says why a node of an instance type that would take the pod was not added.
func (u *unplaced) describeFull(t *filter.Template) string {
	text := u.DescribeLimit(t)
	if text == "" {
		return "cannot add a node without breaking a spread or affinity rule of a pod that is placed"
	}
	if n := u.examples[t.Pool]; n != nil {
		if rejection, rejected := u.onNode(n); rejected {
			text += ", and none can take the pod: " + rejection.Message()
		}
	}
	return text
}
