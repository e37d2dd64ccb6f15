// Package talos writes a pool's labels and taints as Talos machine config.
//
//   - [Backend.Render] returns a strategic merge patch in one of two formats; see [Format].
//   - [Backend.Merge] adds them to a whole config, which may have several documents.
//
// Labels go in machine.nodeLabels or Talos 1.14's KubeNodeConfig, and taints in the
// kubelet's registerWithTaints. It never writes machine.nodeTaints: before 1.14, Talos
// applies those by updating the Node, which NodeRestriction forbids a worker, and the
// labels are lost with them.
package talos
