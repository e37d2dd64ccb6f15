package report

// Schedule is the result of the schedule command.
type Schedule struct {
	Findings  Findings            `json:"findings"`
	Workloads []ScheduledWorkload `json:"workloads"`
	Pools     []ScheduledPool     `json:"pools"`
	// HourlyCost is that of the nodes of Pools, less UnpricedPools. Both are left out if no price is known.
	HourlyCost    *float64 `json:"hourlyCost,omitempty"`
	UnpricedPools []string `json:"unpricedPools,omitempty"`
	Coverage      Coverage `json:"coverage"`
}

// ScheduledWorkload is where one workload's pods go.
type ScheduledWorkload struct {
	Object   string `json:"object"`
	Replicas int    `json:"replicas"`
	// Feasible lists the pools where one pod fits on a node that holds only its daemons.
	Feasible []string       `json:"feasible"`
	Placed   map[string]int `json:"placed"`
	Unplaced int            `json:"unplaced"`
	Relaxed  []Relaxation   `json:"relaxed"`
	// Rejected has each pool that is not feasible, and the others too if a pod is unplaced.
	Rejected []Rejection `json:"rejected"`
	// Explain, if set, returns Feasible and Rejected, which are then not held: there may be millions.
	Explain func() (feasible []string, rejected []Rejection) `json:"-"`
}

// Relaxation is something that pods give up on a pool.
type Relaxation struct {
	Pool string `json:"pool"`
	Pods int    `json:"pods"`
	Kind string `json:"kind"`
	// Weight is that of a preference, and Taint a soft taint as key=value:Effect.
	Weight  int    `json:"weight"`
	Taint   string `json:"taint"`
	Message string `json:"message"`
}

// Rejection is why a pool does not take a pod.
type Rejection struct {
	Pool    string `json:"pool"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Pools is set where rejections are grouped. Pool and Message are then those of the first.
	Pools []string `json:"pools,omitempty"`
	// Why is Message without its subject, and so is equal for pools that share a reason.
	Why string `json:"-"`
}

// ScheduledPool is the size that a pool ends at. Nodes includes NewNodes.
type ScheduledPool struct {
	Name     string `json:"name"`
	Nodes    int    `json:"nodes"`
	NewNodes int    `json:"newNodes"`
	MaxNodes int    `json:"maxNodes"`
	// InstanceTypes counts Nodes by the name of their type, where that is known.
	InstanceTypes map[string]int `json:"instanceTypes,omitempty"`
	// CPU, Memory and GPUs say how full the nodes are. They are worked out only for text.
	CPU, Memory, GPUs Usage `json:"-"`
}

// Usage is how much of a resource pods request, and how much the nodes have.
type Usage struct{ Requested, Allocatable float64 }

// Unplaced counts the pods that have no node.
func (s Schedule) Unplaced() int {
	unplaced := 0
	for i := range s.Workloads {
		unplaced += s.Workloads[i].Unplaced
	}
	return unplaced
}
