// Package talos writes a pool's labels and taints as Talos machine config.
//
//   - [Backend.Render] returns a strategic merge patch in one of two formats; see [Format].
//   - [Backend.Merge] adds them to a whole config, which may have several documents.
//
// Labels go in machine.nodeLabels or Talos 1.14's KubeNodeConfig, and taints in the
// kubelet's registerWithTaints. It never writes machine.nodeTaints: before 1.14, Talos
// applies those by updating the Node, which NodeRestriction forbids a worker, and the
// labels are lost with them.
//
// # What Merge refuses
//
// Merge loads the v1alpha1 document with Talos's machinery, and passes unknown documents
// through. It refuses a base with:
//
//   - broken YAML, a repeated key, or an edited field in the wrong case: parsers disagree on those;
//   - no machine section, an unknown field or a value of the wrong type: Talos cannot load it;
//   - a 1.14 document twice, or beside a field that it replaces: Talos refuses that;
//   - an invalid or repeated taint, or one with the key and effect of the pool's and another value: the node never registers;
//   - on 1.14, a node taint with the key of one of the pool's and another effect: Talos drops it;
//   - a node-labels item that the kubelet refuses, such as a role; items with "{{" or "$" are not checked;
//   - a node-labels argument with another value for one of the pool's keys: that value stays on the Node;
//   - on a worker, machine.nodeTaints before 1.14 or, if the pool has labels, a nodeLabels key that
//     NodeRestriction forbids: the node gets none of its labels;
//   - skipNodeRegistration or, if the pool has taints, register-node or registerNode set to false:
//     the kubelet creates no Node;
//   - if the pool has taints, a register-with-taints argument, which would replace them;
//   - an external cloud provider, if the pool has its uninitialized taint: the kubelet adds that again.
package talos
