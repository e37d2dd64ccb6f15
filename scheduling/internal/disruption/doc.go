// Package disruption judges evictions against PodDisruptionBudgets.
//
// It must equal Kubernetes: the disruption controller for a budget's status,
// and the API server's eviction subresource for the answer.
// TestRecordedEvictions holds it to what those two answered.
package disruption
