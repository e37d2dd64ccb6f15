// Package capi sets a pool's [bootstrap.Layout] on a Cluster API MachineDeployment.
//
//   - [SetV1Beta2] and [SetV1Beta1] set the machine labels and the autoscaler's
//     annotations, and remove those that the pool no longer has.
//   - [KeysAnnotation] is where they record which keys are the pool's.
//
// They edit the object in memory, which suits controller-runtime's CreateOrPatch,
// and do no I/O. They leave the bootstrap reference alone: name the template with
// [bootstrap.Registration.TemplateName].
package capi
