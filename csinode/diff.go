package csinode

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// State is what was read for one virtual node.
type State struct {
	// Node is the virtual Node. Only its name and labels are used. Read it
	// without a label selector: a relabelled Node is not an absent one.
	Node Observed[corev1.Node]
	// Mirror is the virtual CSINode with the Node's name.
	Mirror Observed[storagev1.CSINode]
	// Source is the physical CSINode that [Identity.SourceName] names. It need
	// not be set when that name is empty.
	Source Observed[storagev1.CSINode]
	// LastSource is optional: the source as it was when the mirror was last seen
	// in step. A mirror that another syncer wrote has no record of copied keys, so
	// only this distinguishes the keys that the source dropped from other writers' keys.
	LastSource *storagev1.CSINode
}

// Diff plans the writes that bring a mirror in step. It does not change its
// arguments. The time goes into the sync-time annotation of a mirror that is
// written anyway, and never decides anything.
//
// A plan is only as fresh as its state. [Apply] notices a stale mirror, but not
// a stale Node or source, so confirm what a cache says before applying a delete.
func Diff(id *Identity, state State, now time.Time) Plan {
	plan := Plan{Name: state.Node.name()}
	if plan.Name == "" {
		plan.Name = state.Mirror.name()
	}
	if id == nil || len(id.labels) == 0 {
		return plan.blocked(ReasonUnreadable, errors.New("the identity does not come from Kubeocean or NewIdentity"))
	}
	node, err := getObserved(state.Node, "virtual cluster: reading Node", plan.Name)
	if err != nil {
		return plan.blocked(ReasonUnreadable, err)
	}
	mirror, err := getObserved(state.Mirror, "virtual cluster: reading CSINode", plan.Name)
	if err != nil {
		return plan.blocked(ReasonUnreadable, err)
	}

	var mirrorSource string // the source that the mirror names, if it is this identity's
	if mirror != nil {
		mirrorSource = id.sourceOf(mirror.Name, mirror.Labels, id.labels)
	}
	plan.Source = mirrorSource
	if node != nil {
		plan.Source = id.sourceOf(node.Name, node.Labels, id.nodeLabels)
		if plan.Source == "" && (mirrorSource != "" || id.isMeantFor(node)) {
			return plan.blocked(ReasonNodeMismatch, id.nodeMismatch(node))
		}
	}
	if plan.Source == "" {
		return plan.idle(ReasonUnrelated)
	}
	source, err := getObserved(state.Source, "physical cluster: reading CSINode", plan.Source)
	if err != nil {
		return plan.blocked(ReasonUnreadable, err)
	}
	if source == nil && node != nil && len(validation.IsDNS1123Subdomain(plan.Source)) > 0 {
		return plan.blocked(ReasonNodeMismatch, fmt.Errorf(
			"virtual cluster: Node %q refers to the physical node %q, which cannot be the name of a node", node.Name, plan.Source))
	}

	wanted := node != nil && source != nil && source.DeletionTimestamp == nil
	if wanted {
		plan.MissingTopologyLabels = missingTopologyLabels(source, node)
	}
	plan.mirror = mirror
	switch {
	case !wanted && mirrorSource == "":
		return plan.idle(ReasonNoSource)
	case mirror == nil:
		return plan.with(id.createStep(plan.Name, source, now))
	case mirrorSource != plan.Source:
		return plan.blocked(ReasonForeignObject, fmt.Errorf("virtual cluster: CSINode %q is not this binding's mirror of %q: %s",
			mirror.Name, plan.Source, id.describeMismatch(mirror.Labels, id.labels, plan.Source)))
	case mirror.DeletionTimestamp != nil && wanted:
		return plan.blocked(ReasonMirrorTerminating, fmt.Errorf(
			"virtual cluster: CSINode %q is being deleted and waits for the finalizers %q", mirror.Name, mirror.Finalizers))
	case mirror.DeletionTimestamp != nil:
		return plan.idle(ReasonAlreadyDeleted)
	case node == nil:
		return plan.with(Step{Action: ActionDelete, Reason: ReasonNodeGone, Message: "its virtual Node is gone", object: mirror})
	case !wanted:
		message := fmt.Sprintf("its source %s is gone", plan.Source)
		return plan.with(Step{Action: ActionDelete, Reason: ReasonSourceGone, Message: message, object: mirror})
	}
	return plan.with(id.changeSteps(source, state.LastSource, mirror, now)...)
}

// getObserved returns the observed object, or nil if it is absent. It is an error if another name was read.
func getObserved[T corev1.Node | storagev1.CSINode](o Observed[T], what, name string) (*T, error) {
	object, err := o.Get()
	if err == nil && (name == "" || o.name() != name) {
		err = fmt.Errorf("got an answer about %q", o.name())
	}
	switch {
	case err == nil:
		return object, nil
	case name == "":
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return nil, fmt.Errorf("%s %q: %w", what, name, err)
}

func missingTopologyLabels(source *storagev1.CSINode, node *corev1.Node) []string {
	var missing []string
	for _, driver := range source.Spec.Drivers {
		for _, key := range driver.TopologyKeys {
			if _, labelled := node.Labels[key]; !labelled {
				missing = append(missing, key)
			}
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

func (id *Identity) nodeMismatch(node *corev1.Node) error {
	fault := id.describeMismatch(node.Labels, id.nodeLabels, "")
	if fault == "" {
		fault = "its name refers to no physical node"
	}
	return fmt.Errorf("virtual cluster: Node %q does not match this binding: %s", node.Name, fault)
}

func (p Plan) idle(reason Reason) Plan {
	p.Reason = reason
	return p
}

func (p Plan) blocked(reason Reason, err error) Plan {
	p.Reason, p.Err = reason, err
	return p
}

func (p Plan) with(steps ...Step) Plan {
	if len(steps) == 0 {
		return p.idle(ReasonInStep)
	}
	p.Reason, p.Steps = steps[0].Reason, steps
	return p
}

func (id *Identity) createStep(name string, source *storagev1.CSINode, now time.Time) Step {
	// The source's ownerReference names a Node of the other cluster. Copied, it
	// would have the garbage collector delete the mirror.
	mirror := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *source.Spec.DeepCopy()}
	id.setMetadata(mirror, source, nil, now)
	return Step{Action: ActionCreate, Reason: ReasonMirrorMissing, Message: "mirror " + source.Name, object: mirror}
}

// changeSteps returns one update and then the replacements. In that order, a driver
// that cannot be replaced blocks no other change.
func (id *Identity) changeSteps(source, last, mirror *storagev1.CSINode, now time.Time) []Step {
	metadata := id.metadataChanges(source, last, mirror)
	drivers := compareDrivers(mirror.Spec.Drivers, source.Spec.Drivers)
	if len(metadata)+len(drivers.added)+len(drivers.removed)+len(drivers.limitChanged)+len(drivers.changed) == 0 {
		return nil
	}

	next := mirror.DeepCopy()
	id.setMetadata(next, source, last, now)
	update := Step{Action: ActionUpdate, object: next, entries: drivers.limitChanged}
	update.onlyLimits = len(metadata)+len(drivers.added)+len(drivers.removed) == 0
	var changes []string
	note := func(reason Reason, change string) {
		if len(changes) == 0 {
			update.Reason = reason
		}
		changes = append(changes, change)
	}
	for _, entry := range drivers.added {
		next.Spec.Drivers = append(next.Spec.Drivers, entry)
		note(ReasonDriverAdded, "add driver "+entry.Name)
	}
	for _, name := range drivers.removed {
		next.Spec.Drivers = withoutDriver(next.Spec.Drivers, name)
		note(ReasonDriverRemoved, "remove driver "+name)
	}
	for _, entry := range drivers.limitChanged {
		note(ReasonLimitChanged, describeChange(findDriver(mirror.Spec.Drivers, entry.Name), &entry))
	}
	for _, change := range metadata {
		note(ReasonMetadataChanged, change)
	}

	var steps []Step
	if len(changes) > 0 {
		update.Message = strings.Join(changes, "; ")
		steps = append(steps, update)
	}
	for _, entry := range drivers.changed {
		steps = append(steps, replaceStep(ReasonDriverChanged, next, entry))
	}
	return steps
}

// replaceStep replaces one of next's entries, and gives the mirror next's metadata.
func replaceStep(reason Reason, next *storagev1.CSINode, entry storagev1.CSINodeDriver) Step {
	return Step{
		Action:  ActionReplaceDriver,
		Reason:  reason,
		Driver:  entry.Name,
		Message: describeChange(findDriver(next.Spec.Drivers, entry.Name), &entry),
		object:  next,
		entries: []storagev1.CSINodeDriver{entry},
	}
}
