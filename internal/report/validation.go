package report

import corev1 "k8s.io/api/core/v1"

// Validation is the result of the validate command.
type Validation struct {
	Findings Findings        `json:"findings"`
	Pools    []ValidatedPool `json:"pools"`
	Coverage Coverage        `json:"coverage"`
}

// ValidatedPool is what is known of a pool's nodes. Each of Labels, Taints and
// Capacity is nil when it is not known.
type ValidatedPool struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Cluster   string            `json:"cluster"`
	Kind      string            `json:"kind"`
	Labels    map[string]string `json:"labels"`
	Taints    []Taint           `json:"taints"`
	// Capacity is the machine's, before reservations.
	Capacity map[corev1.ResourceName]string `json:"capacity"`
	Valid    bool                           `json:"-"`
}

// Taint is a Node's taint.
type Taint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value,omitempty"`
	Effect corev1.TaintEffect `json:"effect"`
}
