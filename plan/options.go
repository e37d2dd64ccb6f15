package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/rules"
)

// Options adjusts [Analyze]. The zero value compares the pools alone, under the default policy.
type Options struct {
	// Workloads are what runs on the pools after the change: manifests, or a dump of
	// the cluster. Nodes among them tell of the size of their pools.
	Workloads Input
	// WorkloadsBefore are the workloads before the change, where they change too.
	WorkloadsBefore Input
	// Cluster is the name, or namespace/name, of the one cluster to plan. With
	// workloads it is needed if the pools belong to several.
	Cluster string

	// Policy says which labels and taints a pool may have.
	Policy bootstrap.Policy
	// InstanceTypes give the sizes of machines, before any other source.
	InstanceTypes []InstanceType
	// StartupTaintKeys are those of the taints that something removes once a node is ready.
	// Those of Cilium, CSI drivers, the cloud provider and the autoscaler are known.
	StartupTaintKeys []string
	// OS, "talos" or "kairos", and KairosFormat override what each pool says of its bootstrap config.
	OS           string
	KairosFormat kairos.Format

	// Now is the time for dates and schedules. Zero means now.
	Now time.Time
}

// InstanceType is a kind of machine. One name may repeat with other labels, as for a zone or for spot.
type InstanceType struct {
	// Name is what pools call it: an instance type, a VM size, a flavor.
	Name string
	// Capacity is the machine's, before reservations. It needs CPU and memory.
	Capacity corev1.ResourceList
	// Labels are those that its Nodes get, such as kubernetes.io/arch.
	Labels map[string]string
	// Price is for an hour, and 0 if it is not known.
	Price float64
}

func (o Options) forPools() (nodepool.Options, error) {
	opts := nodepool.Options{Policy: o.Policy, OS: o.OS, Format: string(o.KairosFormat), StartupTaints: o.StartupTaintKeys, Now: o.Now}
	if opts.Now.IsZero() {
		opts.Now = time.Now()
	}
	for _, t := range o.InstanceTypes {
		opts.InstanceTypes = append(opts.InstanceTypes, instancetype.Type(t))
	}
	path := field.NewPath("Options")
	errs := opts.InstanceTypes.Validate(path.Child("InstanceTypes"))
	for i, key := range o.StartupTaintKeys {
		errs = append(errs, rules.CheckKey(rules.PolicyOption, key, path.Child("StartupTaintKeys").Index(i))...)
	}
	if systems := []string{nodepool.Talos, nodepool.Kairos}; o.OS != "" && !slices.Contains(systems, o.OS) {
		errs = append(errs, field.NotSupported(path.Child("OS"), o.OS, systems))
	}
	formats := []kairos.Format{kairos.FormatCAPIV1Beta2, kairos.FormatCAPIV1Beta1, kairos.FormatCloudConfig}
	if o.KairosFormat != "" && !slices.Contains(formats, o.KairosFormat) {
		errs = append(errs, field.NotSupported(path.Child("KairosFormat"), o.KairosFormat, formats))
	}
	if o.WorkloadsBefore.given() && !o.Workloads.given() {
		errs = append(errs, field.Required(path.Child("Workloads"), "WorkloadsBefore is set"))
	}
	return opts, errs.ToAggregate()
}
