// Package bootstraptest checks an implementation of [bootstrap.OSBackend], and
// generates pools for property tests.
//
//   - [Run] is the conformance suite. It takes a backend, a base config and a
//     function that reads a config back.
//   - [ValidPool] and [InvalidPool] generate pools that the default policy accepts
//     and refuses, and [Registration] what a valid pool registers with.
//   - [ValidPoolFor] and [InvalidPoolFor] do so for a policy of your own, the second
//     with the rule that each pool breaks.
//   - [EditFor] generates edits with a chosen effect.
//
// The generators are those of pgregory.net/rapid, whose flags set the number of
// checks and the seed. What a given seed generates may change between releases.
package bootstraptest
