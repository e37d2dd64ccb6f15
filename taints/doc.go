// Package taints decides which taints a worker pool may carry.
//
//   - [Policy.Validate] checks a pool's taints.
//   - [NewPolicy] adds allowed and reserved keys to the default policy.
//   - [Parse] and [Format] convert from and to kubectl's key=value:Effect.
//
// A taint reaches a Node only when the Node registers, so every edit replaces the
// pool's nodes. Each error has the stable name of its rule as its Origin, and ends
// with a fix. Package bootstrap applies this policy to a whole pool.
package taints
