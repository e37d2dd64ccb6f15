// Package management describes what a management cluster does with Cluster API's
// objects: it admits or refuses them, and expands a Cluster's topology.
//
// The package upstream does both with Cluster API's own code. It is kept behind this
// interface because that code moves between minor releases, and a program that
// imports plan must be free to choose its release.
package management

import (
	"context"
	"crypto/sha256"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Object is an object as its file has it, at v1beta1 or v1beta2. Nothing here edits one.
type Object = *unstructured.Unstructured

// Finder returns an object of an input, always by the same pointer, or nil.
type Finder func(kind, namespace, name string) Object

// Server is a management cluster that holds the objects of one input. In each method,
// the old value is nil for what is created.
type Server interface {
	// AdmitPool returns why a MachineDeployment or MachinePool is refused.
	AdmitPool(ctx context.Context, pool, old Object) []Fault
	// AdmitKubeadmConfig returns why a KubeadmConfig or KubeadmConfigTemplate is refused.
	AdmitKubeadmConfig(config Object) []Fault
	// AdmitClass returns why a ClusterClass is refused, given the clusters that use it.
	AdmitClass(ctx context.Context, class, old Object, users []*Topology) []Fault
	// Expand admits a Cluster, and returns what its topology comes to once every upgrade has ended.
	Expand(ctx context.Context, cluster Object, old *Topology) *Topology
}

// NewServer is nil unless the program links the package upstream.
var NewServer func(Finder) Server

// Fault is a reason to refuse an object, or why it cannot be evaluated. It quotes no variable's value.
type Fault struct {
	Type FaultType
	// Field is a path in the words of either version. It names a list's item by index or by key.
	Field  string
	Detail string
}

// FaultType says what kind of fault it is.
type FaultType int

// The types of fault.
const (
	Invalid FaultType = iota
	// Missing is a required field, which a tool may still fill in.
	Missing
	// MisplacedField has, or nearly has, the name of a field of another place or version.
	MisplacedField
	// UnknownField may be that of a later release.
	UnknownField
	// NotEvaluated is no refusal: the object could not be judged.
	NotEvaluated
)

// Topology is an expanded Cluster.
type Topology struct {
	// Written is the Cluster of the input. Stored has the defaults too, those of earlier edits included.
	// Both are nil if the object cannot be decoded.
	Written, Stored *clusterv1.Cluster
	// Class is nil if the input lacks it.
	Class Object
	// Refusals are the Cluster's.
	Refusals []Fault
	// Failure is in the class. It is admitted, and then stops every change to the cluster.
	Failure *Fault
	// MissingTemplates are the class's references that lead to nothing in the input.
	MissingTemplates []Fault
	// Unapplied are the patches that write under a field which only a provider's defaults could have made.
	Unapplied []string
	// PendingDefaults are the variables whose stored default is no longer the class's.
	PendingDefaults []string
	// Infrastructure is the provider's object for the cluster, if that is known.
	Infrastructure Object
	// ControlPlane holds the control plane and its machine template, if those are known.
	ControlPlane []Object
	Workers      []*Worker
	PatchInputs  PatchInputs
}

// PatchInputs are the variables of each patched template. They are costly to work out, so they are kept for the next Expand.
type PatchInputs struct {
	// Digest stands for all that they are made of.
	Digest    [sha256.Size]byte
	Variables []map[string]any
}

// Worker is a MachineDeployment or MachinePool of a topology.
type Worker struct {
	// Name is the one in the topology.
	Name string
	// Field is its entry in the Cluster, and ClassField that of its worker class in the ClusterClass.
	Field, ClassField string
	// Object is at v1beta2. It and its templates are named <cluster>-<name>.
	Object                    Object
	Bootstrap, Infrastructure Template
	// DeferredBy is the annotation that holds back an upgrade, and with it every other change.
	DeferredBy string
	// Listed is set if the Object has only what the Cluster says, since its class is missing or cannot be applied.
	Listed bool
	// Unknown says why the templates may not be the real ones. The fields are the class's.
	Unknown []Fault
}

// Template is a worker's copy of one of its class's templates.
type Template struct {
	// Object is patched, and Base is not. Both are nil if the input lacks the template.
	Object, Base Object
	// Operations are those that were applied, in order.
	Operations []Operation
	// Variables are those that the patches saw, "builtin" among them. It is nil if no patch selects the template.
	Variables map[string]any
}

// Operation is one of the JSON patches of a class's patch.
type Operation struct {
	// Patch is the patch's name, and Field the operation's place in the class.
	Patch, Field string
	// Path is the JSON pointer that it writes, and Value what it writes there, as JSON.
	Path, Value string
	// Reads are the dotted paths of the variables that it, or the patch's enabledIf, may read.
	Reads []string
}

// Lookup returns the variable at a dotted path, or nil.
func Lookup(variables map[string]any, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(variables, strings.Split(path, ".")...)
	return value
}
