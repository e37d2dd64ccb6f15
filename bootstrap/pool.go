package bootstrap

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

// Pool is what a worker pool's nodes should carry. Each list and map holds at most
// 100 entries, and their order means nothing.
type Pool struct {
	// Roles become node-role.kubernetes.io labels with empty values.
	Roles []string
	// Labels are the user's Node labels.
	Labels map[string]string
	// Taints are the user's Node taints.
	Taints []corev1.Taint
	// PlatformLabels are those that the platform derives from the pool's hardware,
	// such as Cozystack's gpu=on. They always go through bootstrap config, and
	// their keys are refused in Labels whatever the policy allows.
	PlatformLabels map[string]string
	// GPUCount is the number of GPUs on each node, for the autoscaler.
	GPUCount int
	// GPUType is the resource that pods request. It defaults to nvidia.com/gpu.
	GPUType corev1.ResourceName
}

// Policy is the rule set for pools. The zero value is the default policy.
type Policy struct {
	Labels labels.Policy
	Taints taints.Policy
}

// Layout says where each part of a pool goes. Its maps are never nil.
// It survives a round trip through JSON.
type Layout struct {
	// MachineLabels go in a MachineDeployment's spec.template.metadata.labels,
	// from where Cluster API keeps them in step on each Node.
	MachineLabels map[string]string
	// Annotations go in a MachineDeployment's own metadata. They tell the cluster
	// autoscaler the labels, taints and GPUs of a pool that has no nodes.
	Annotations map[string]string
	// Registration goes in the bootstrap config, through an [OSBackend].
	Registration Registration
}

// NodeLabels returns all the labels that the pool gives a Node, by either route.
func (l Layout) NodeLabels() map[string]string {
	all := l.Registration.Labels()
	maps.Copy(all, l.MachineLabels)
	return all
}

// Equal reports whether two layouts have the same labels, annotations and registration.
func (l Layout) Equal(other Layout) bool {
	return maps.Equal(l.MachineLabels, other.MachineLabels) &&
		maps.Equal(l.Annotations, other.Annotations) &&
		l.Registration.Equal(other.Registration)
}

// Resolve validates a pool and lays it out. On any fault it returns all of them,
// and a zero Layout. The path is that of the pool, and may be nil.
func (p Policy) Resolve(pool Pool, path *field.Path) (Layout, field.ErrorList) {
	if errs := p.validate(pool, path); len(errs) > 0 {
		return Layout{}, errs
	}
	layout := Layout{MachineLabels: map[string]string{}, Annotations: map[string]string{}}
	for _, role := range pool.Roles {
		layout.MachineLabels[labels.RoleKey(role)] = ""
	}
	registered := map[string]string{}
	for key, value := range pool.Labels {
		if p.Labels.Route(key) == labels.RouteMachine {
			layout.MachineLabels[key] = value
		} else {
			registered[key] = value
		}
	}
	layout.Registration = newRegistration(registered, pool.PlatformLabels, pool.Taints)

	// The autoscaler reads neither route, so its annotations repeat both.
	if all := layout.NodeLabels(); len(all) > 0 {
		layout.Annotations[autoscaler.Labels] = joinLabels(all)
	}
	if len(pool.Taints) > 0 {
		layout.Annotations[autoscaler.Taints] = joinTaints(layout.Registration.taints)
	}
	if pool.GPUCount > 0 {
		layout.Annotations[autoscaler.GPUType] = pool.gpuType()
		layout.Annotations[autoscaler.GPUCount] = strconv.Itoa(pool.GPUCount)
	}
	return layout, nil
}

func (pool Pool) gpuType() string {
	if pool.GPUType == "" {
		return string(gpu.NVIDIAResource)
	}
	return string(pool.GPUType)
}

func (p Policy) validate(pool Pool, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		p.Labels.ValidateRoles(pool.Roles, path.Child("roles")),
		p.Labels.Validate(pool.Labels, path.Child("labels")),
		validatePlatformLabels(pool, path),
		p.Taints.Validate(pool.Taints, path.Child("taints")),
	)
	if pool.GPUCount < 0 {
		errs = append(errs, rules.Invalid(rules.GPU, path.Child("gpuCount"), strconv.Itoa(pool.GPUCount),
			"the number of GPUs is negative", "give zero or more"))
	}
	if name := pool.gpuType(); pool.GPUType != "" && (!strings.Contains(name, "/") || len(validation.IsQualifiedName(name)) > 0) {
		errs = append(errs, rules.Invalid(rules.GPU, path.Child("gpuType"), name,
			rules.Quote(name)+" is not the name of an extended resource", "give it as pods request it, such as "+string(gpu.NVIDIAResource)))
	}
	return errs
}

// validatePlatformLabels accepts keys that another component owns: a platform may set a node's zone.
func validatePlatformLabels(pool Pool, path *field.Path) field.ErrorList {
	errs, skipEntries := rules.CheckCount(len(pool.PlatformLabels), "platform labels", path.Child("platformLabels"))
	if skipEntries {
		return errs
	}
	for _, key := range slices.Sorted(maps.Keys(pool.PlatformLabels)) {
		errs = append(errs, validateKubeletLabel(key, pool.PlatformLabels[key], path.Child("platformLabels").Key(key))...)
		if _, taken := pool.Labels[key]; taken {
			errs = append(errs, rules.Invalid(rules.LabelOwned, path.Child("labels").Key(key), key,
				key+" belongs to the platform, which sets it to "+rules.Quote(pool.PlatformLabels[key])+" on this pool", "remove it"))
		}
	}
	return errs
}

func validateKubeletLabel(key, value string, path *field.Path) field.ErrorList {
	errs := rules.CheckKey(rules.LabelKey, key, path)
	if errs == nil && !rules.KubeletAccepts(key) {
		errs = append(errs, rules.Invalid(rules.LabelNoRoute, path, key,
			"the kubelet refuses "+key+", and this label goes through bootstrap config", "use a domain of the platform's own"))
	}
	return append(errs, rules.CheckValue(rules.LabelValue, value, path)...)
}
