// Package scheduling tests the scheduling engine from outside.
//
// The engine, a real kube-scheduler and schedcheck, a slow checker that shares no code with
// the engine, get the same generated scenarios. The checker must agree with kube-scheduler on
// every pod and node. It then audits whole batches, for which kube-scheduler has no answer.
//
// NODEKIT_SCENARIOS sets how many scenarios kube-scheduler gets, NODEKIT_PODS how many
// pods each has, and NODEKIT_SEED the seed of the first. RAPID_CHECKS sets the number of
// checks for the properties that need no server.
package scheduling
