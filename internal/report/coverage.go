package report

// Coverage says what a command checked, and what it did not.
type Coverage struct {
	Pools     int       `json:"pools"`
	Workloads int       `json:"workloads"`
	Skipped   []Skipped `json:"skipped"`
}

// Skipped counts the objects of one kind that were not checked, or not in full.
type Skipped struct {
	Kind   string `json:"kind"`
	Count  int    `json:"count"`
	Reason string `json:"reason"`
}

// Unchecked is one object that was not checked, or not in full.
type Unchecked struct {
	Location
	Kind, Reason string
}

// KindNotRead is the reason for a custom resource that nothing reads.
const KindNotRead = "kind not read"
