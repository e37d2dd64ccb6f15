package ssa

import (
	"slices"
	"strings"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Strategy is a way to migrate an object.
type Strategy string

const (
	// StrategySelective moves only the fields that the caller last wrote and that still
	// have that value, and releases the server's defaults. Whatever else the source
	// owns stays with it, so a controller that shares its name loses nothing.
	// before-first-apply and ancient-changes always count as sources.
	StrategySelective Strategy = "selective"

	// StrategyOrphan is the migration of Cluster API v1.12. If the manager's Apply entry owns
	// the trigger label, that entry and the sources' Update entries are deleted, and
	// the metadata manager gets a placeholder. A field that the first update leaves
	// out then stays for good. Unlike Cluster API, it skips an object that the
	// manager itself created by an apply.
	StrategyOrphan Strategy = "orphan"

	// StrategyWhole moves entire entries, as client-go's csaupgrade does, and Apply entries
	// too. The next apply deletes every field that it leaves out, whoever wrote it.
	StrategyWhole Strategy = "whole"
)

const clusterNameLabel = "cluster.x-k8s.io/cluster-name"

// Options names the managers of an object and says how to migrate it.
// Names match exactly. Entries for a subresource are never a source.
type Options struct {
	// Manager applies the spec: every top-level field but metadata and status. It is required.
	Manager string
	// MetadataManager applies labels and annotations. A Lifecycle and StrategyOrphan require
	// it. Without one, StrategySelective moves the last labels and annotations to Manager.
	MetadataManager string
	// From lists the managers that used to write the object. It may include Manager.
	// A Migrator requires it; a Lifecycle that has no old objects does not.
	From []string
	// Strategy defaults to StrategySelective.
	Strategy Strategy
	// Fallback is StrategyWhole or StrategyOrphan. StrategySelective uses it, with a warning, for an
	// object whose last is unknown, instead of returning ErrNoLast. Here StrategyOrphan needs no trigger label.
	Fallback Strategy

	// SpecAnnotations lists the annotations that change with the spec, such as the
	// name of the template that it came from. They never go to MetadataManager.
	SpecAnnotations []string
	// InProgressAnnotation, if set, is added by each Lifecycle.UpdateSpec that changes
	// a value, and removed by Lifecycle.FinishUpdate. It counts as a spec annotation.
	InProgressAnnotation string
	// TriggerLabel is the label by which StrategyOrphan knows an old object.
	// It defaults to cluster.x-k8s.io/cluster-name.
	TriggerLabel string
	// RemovedVersions lists API versions, such as "example.com/v1beta1", that the
	// server no longer has. A migration first treats them as PlanRelabel does.
	RemovedVersions []string
	// Offline forbids dry runs, so that StrategySelective uses its offline rule. Objects of
	// apps.cozystack.io are always treated so, because their server may store a dry run.
	Offline bool
}

// MachineSetOptions returns the names that Cluster API's MachineSet controller uses.
// With StrategyOrphan, it migrates as that controller does.
func MachineSetOptions(strategy Strategy) Options {
	return clusterAPIOptions("capi-machineset", strategy)
}

// KubeadmControlPlaneOptions returns the names that Cluster API's KubeadmControlPlane
// controller uses. With StrategyOrphan, it migrates as that controller does.
func KubeadmControlPlaneOptions(strategy Strategy) Options {
	return clusterAPIOptions("capi-kubeadmcontrolplane", strategy)
}

func clusterAPIOptions(manager string, strategy Strategy) Options {
	return Options{
		Manager:              manager,
		MetadataManager:      manager + "-metadata",
		From:                 []string{"manager"},
		Strategy:             strategy,
		SpecAnnotations:      []string{"cluster.x-k8s.io/cloned-from-name", "cluster.x-k8s.io/cloned-from-groupkind"},
		InProgressAnnotation: "in-place-updates.internal.cluster.x-k8s.io/update-in-progress",
		TriggerLabel:         clusterNameLabel,
	}
}

// complete returns a private copy with the defaults filled in, and every fault.
func (o Options) complete() (Options, field.ErrorList) {
	errs := validateManager(o.Manager, field.NewPath("Manager"))
	switch path := field.NewPath("MetadataManager"); {
	case o.MetadataManager == "" && (o.Strategy == StrategyOrphan || o.Fallback == StrategyOrphan):
		errs = append(errs, field.Required(path, "the orphan strategy leaves a placeholder under this name"))
	case o.MetadataManager == "":
	case o.MetadataManager == o.Manager:
		errs = append(errs, field.Invalid(path, o.MetadataManager,
			"must differ from the spec's manager, or applying labels would delete the spec"))
	default:
		errs = append(errs, validateManager(o.MetadataManager, path)...)
	}
	for i, name := range o.From {
		errs = append(errs, validateManager(name, field.NewPath("From").Index(i))...)
	}
	if o.Strategy == "" {
		o.Strategy = StrategySelective
	}
	if known := []Strategy{StrategySelective, StrategyOrphan, StrategyWhole}; !slices.Contains(known, o.Strategy) {
		errs = append(errs, field.NotSupported(field.NewPath("Strategy"), string(o.Strategy), known))
	}
	switch path, known := field.NewPath("Fallback"), []Strategy{StrategyWhole, StrategyOrphan}; {
	case o.Fallback == "":
	case !slices.Contains(known, o.Fallback):
		errs = append(errs, field.NotSupported(path, string(o.Fallback), known))
	case o.Strategy != StrategySelective:
		errs = append(errs, field.Forbidden(path, "only the selective strategy needs one"))
	}
	for i, key := range o.SpecAnnotations {
		errs = append(errs, validateAnnotation(key, field.NewPath("SpecAnnotations").Index(i))...)
	}
	if o.TriggerLabel == "" {
		o.TriggerLabel = clusterNameLabel
	}
	errs = append(errs, metav1validation.ValidateLabelName(o.TriggerLabel, field.NewPath("TriggerLabel"))...)
	errs = append(errs, validateVersions(o.RemovedVersions, field.NewPath("RemovedVersions"))...)

	o.From = slices.Clone(o.From)
	o.RemovedVersions = slices.Clone(o.RemovedVersions)
	o.SpecAnnotations = slices.Clone(o.SpecAnnotations)
	if o.InProgressAnnotation != "" {
		errs = append(errs, validateAnnotation(o.InProgressAnnotation, field.NewPath("InProgressAnnotation"))...)
		o.SpecAnnotations = append(o.SpecAnnotations, o.InProgressAnnotation)
	}
	return o, errs
}

func validateManager(name string, path *field.Path) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(path, "the name of a field manager")}
	}
	return metav1validation.ValidateFieldManager(name, path)
}

func validateAnnotation(key string, path *field.Path) (errs field.ErrorList) {
	for _, problem := range validation.IsQualifiedName(strings.ToLower(key)) {
		errs = append(errs, field.Invalid(path, key, problem))
	}
	return errs
}

func validateVersions(apiVersions []string, path *field.Path) (errs field.ErrorList) {
	for i, apiVersion := range apiVersions {
		if gv, err := schema.ParseGroupVersion(apiVersion); err != nil || gv.Version == "" {
			errs = append(errs, field.Invalid(path.Index(i), apiVersion, "must be an API version, such as example.com/v1beta1"))
		}
	}
	return errs
}

// isSource reports whether the strategy may take fields from an entry.
func (o *Options) isSource(e *entry) bool {
	switch {
	case e.set == nil || e.Subresource != "":
		return false
	case e.Operation == applyOp && (o.Strategy == StrategyOrphan || e.Manager == o.Manager || e.Manager == o.MetadataManager):
		return false
	}
	return slices.Contains(o.From, e.Manager) || o.Strategy == StrategySelective && e.anonymous()
}

func (o *Options) sources(l *entryList) []*entry {
	return slices.DeleteFunc(slices.Clone(l.entries), func(e *entry) bool { return !o.isSource(e) })
}

func (o *Options) isSpecAnnotation(key string) bool { return slices.Contains(o.SpecAnnotations, key) }

func (o *Options) targets() []string {
	if o.MetadataManager == "" {
		return []string{o.Manager}
	}
	return []string{o.MetadataManager, o.Manager}
}
