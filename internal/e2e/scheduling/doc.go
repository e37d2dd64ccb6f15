// Package scheduling tests the scheduling engine from outside.
//
// Three parties judge the same generated clusters: the engine, a real
// kube-scheduler, and a plain, slow checker that shares no code with the engine.
// The scheduler vouches for the checker node by node, and the checker then audits
// whole batches, for which the scheduler has no answer of its own.
//
// NODEKIT_WORLDS sets how many clusters the real scheduler sees, NODEKIT_PODS how many
// pods in each, and NODEKIT_SEED the seed of the first. RAPID_CHECKS sets the count
// of the pure properties.
package scheduling
