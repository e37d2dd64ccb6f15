// Package labels decides which labels a worker pool may carry, and by which route
// each one reaches a Node.
//
//   - [Policy.Validate] checks a pool's labels, and [Policy.ValidateRoles] its roles.
//   - [Policy.Route] says whether a key changes in place or replaces nodes.
//   - [NewPolicy] adds synced, allowed and reserved keys to the default policy.
//   - [RoleKey] gives the label of a role.
//
// Each error has the stable name of its rule as its Origin, and ends with a fix.
// Package bootstrap applies this policy to a whole pool.
package labels
