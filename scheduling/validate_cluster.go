package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/storageclass"
	"github.com/nodekit/nodekit/scheduling/internal/disruption"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// maxStartingNodes bounds the memory that MinNodes can ask for.
const maxStartingNodes = 100_000

const notNegative = "must be greater than or equal to 0"

func validateCluster(cluster *Cluster) field.ErrorList {
	var errs field.ErrorList
	pools := sets.New[string]()
	byName := map[string]*Pool{}
	existing := map[string]int{}
	for _, node := range cluster.Nodes {
		existing[node.Pool]++
	}
	starting := 0
	for i := range cluster.Pools {
		pool, path := &cluster.Pools[i], field.NewPath("pools").Index(i)
		errs = append(errs, validateName(pool.Name, pools, path.Child("name"))...)
		errs = append(errs, validateTaints(pool.Taints, path.Child("taints"))...)
		byName[pool.Name] = pool
		errs = append(errs, validateTaints(pool.StartupTaints, path.Child("startupTaints"))...)
		errs = append(errs, validateSize(pool.Allocatable, path.Child("allocatable"))...)
		errs = append(errs, validateInstanceTypes(pool, path)...)
		errs = append(errs, validateSize(pool.Limits, path.Child("limits"))...)
		errs = append(errs, validateAttachLimits(pool.AttachLimits, path.Child("attachLimits"))...)
		switch {
		case pool.MinNodes < 0:
			errs = append(errs, field.Invalid(path.Child("minNodes"), pool.MinNodes, notNegative))
		case pool.MinNodes > maxStartingNodes-starting:
			errs = append(errs, field.Invalid(path.Child("minNodes"), pool.MinNodes,
				fmt.Sprintf("the pools may start with at most %d nodes in all", maxStartingNodes)))
		default:
			starting += pool.MinNodes
			errs = append(errs, validateRoomForEmptyNodes(pool, pool.MinNodes-existing[pool.Name], path)...)
		}
		if pool.MaxNodes != nil && *pool.MaxNodes < max(pool.MinNodes, 0) {
			errs = append(errs, field.Invalid(path.Child("maxNodes"), *pool.MaxNodes,
				fmt.Sprintf("must be at least %d", max(pool.MinNodes, 0))))
		}
	}

	nodes := sets.New[string]()
	for i, node := range cluster.Nodes {
		path := field.NewPath("nodes").Index(i)
		if node.Pool != "" && !pools.Has(node.Pool) {
			errs = append(errs, field.NotFound(path.Child("pool"), node.Pool))
		}
		errs = append(errs, validateNotNil(node.Pods, path.Child("pods"))...)
		errs = append(errs, validateAttachLimits(node.AttachLimits, path.Child("attachLimits"))...)
		if node.Object == nil {
			errs = append(errs, field.Required(path.Child("object"), ""))
			continue
		}
		errs = append(errs, node.validateStarting(byName[node.Pool], path)...)
		path = path.Child("object")
		errs = append(errs, validateName(node.Object.Name, nodes, path.Child("metadata", "name"))...)
		errs = append(errs, validateTaints(node.Object.Spec.Taints, path.Child("spec", "taints"))...)
		errs = append(errs, validateSize(node.Object.Status.Allocatable, path.Child("status", "allocatable"))...)
	}

	_, daemonErrs := cluster.WithoutInvalidDaemonSets()
	return slices.Concat(errs, daemonErrs,
		validateBudgets(cluster),
		validateNotNil(cluster.DeviceClasses, field.NewPath("deviceClasses")),
		validateObjects(cluster.Namespaces, "namespaces", func(n *corev1.Namespace) (string, map[string]string) { return n.Name, n.Labels }),
		validateObjects(cluster.PriorityClasses, "priorityClasses", func(c *schedulingv1.PriorityClass) (string, int32) { return c.Name, c.Value }),
		validateObjects(cluster.RuntimeClasses, "runtimeClasses", func(c *nodev1.RuntimeClass) (string, nodev1.RuntimeClass) {
			return c.Name, nodev1.RuntimeClass{Overhead: c.Overhead, Scheduling: c.Scheduling}
		}),
		validateObjects(cluster.PersistentVolumeClaims, "persistentVolumeClaims", readClaim),
		validateObjects(cluster.PersistentVolumes, "persistentVolumes", readVolume),
		validateObjects(cluster.StorageClasses, "storageClasses", readStorageClass))
}

func readClaim(c *corev1.PersistentVolumeClaim) (string, corev1.PersistentVolumeClaimSpec) {
	const unnamed = "(default)" // no class can have this name
	class := storageclass.OfClaim(c.Annotations, &c.Spec, unnamed)
	read := corev1.PersistentVolumeClaimSpec{VolumeName: c.Spec.VolumeName, StorageClassName: &class}
	return cmp.Or(c.Namespace, corev1.NamespaceDefault) + "/" + c.Name, read
}

type volumeContent struct {
	CSI          *corev1.CSIPersistentVolumeSource
	NodeAffinity *corev1.VolumeNodeAffinity
	Zones        [4]string
}

func readVolume(v *corev1.PersistentVolume) (string, volumeContent) {
	return v.Name, volumeContent{v.Spec.CSI, v.Spec.NodeAffinity, podspec.ZoneLabelsOf(v)}
}

func readStorageClass(c *storagev1.StorageClass) (string, storagev1.StorageClass) {
	return c.Name, storagev1.StorageClass{Provisioner: c.Provisioner, AllowedTopologies: c.AllowedTopologies}
}

// A price is within these bounds, or zero, so that sums and ratios of prices stay exact enough to compare.
const minPrice, maxPrice = 1e-15, 1e15

func validateInstanceTypes(pool *Pool, poolPath *field.Path) (errs field.ErrorList) {
	if len(pool.InstanceTypes) > 0 && len(pool.Allocatable) > 0 {
		errs = append(errs, field.Forbidden(poolPath.Child("allocatable"), "must be empty in a pool that has `instanceTypes`"))
	}
	list := poolPath.Child("instanceTypes")
	for i := range pool.InstanceTypes {
		t, path := &pool.InstanceTypes[i], list.Index(i)
		if t.Name == "" {
			errs = append(errs, field.Required(path.Child("name"), ""))
		}
		if math.IsNaN(t.Price) || t.Price != 0 && (t.Price < minPrice || t.Price > maxPrice) {
			errs = append(errs, field.Invalid(path.Child("price"), fmt.Sprint(t.Price),
				fmt.Sprintf("must be 0 for a price that is not known, or from %g to %g", minPrice, maxPrice)))
		}
		errs = append(errs, validateSize(t.Allocatable, path.Child("allocatable"))...)
	}
	return errs
}

// validateRoomForEmptyNodes refuses a limit that is too low for the nodes that MinNodes adds, whatever their types.
func validateRoomForEmptyNodes(pool *Pool, nodes int, path *field.Path) (errs field.ErrorList) {
	if nodes <= 0 {
		return nil
	}
	for _, limit := range podspec.AppendAmounts(nil, pool.Limits) {
		least := int64(podspec.TooLarge)
		for _, t := range pool.sizes() {
			least = min(least, podspec.Milli(new(t.Allocatable[limit.Name])))
		}
		if limit.Value >= 0 && least > limit.Value/int64(nodes) {
			detail := fmt.Sprintf("must be at least %d times %s, for the nodes that `minNodes` adds",
				nodes, podspec.FormatMilli(limit.Name, least))
			value := podspec.FormatMilli(limit.Name, limit.Value)
			errs = append(errs, field.Invalid(path.Child("limits").Key(string(limit.Name)), value, detail))
		}
	}
	return errs
}

func validateBudgets(cluster *Cluster) (errs field.ErrorList) {
	const list = "podDisruptionBudgets"
	for i, b := range cluster.PodDisruptionBudgets {
		if b != nil {
			errs = append(errs, disruption.Validate(&b.Spec, field.NewPath(list).Index(i).Child("spec"))...)
		}
	}
	seen := map[Controller]Controller{}
	for i, c := range cluster.Controllers {
		path := field.NewPath("controllers").Index(i)
		c.Namespace = cmp.Or(c.Namespace, corev1.NamespaceDefault)
		key := Controller{Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
		if earlier, ok := seen[key]; ok && earlier != c {
			errs = append(errs, field.Duplicate(path.Child("name"), c.Name))
		}
		if c.Replicas < 0 {
			errs = append(errs, field.Invalid(path.Child("replicas"), c.Replicas, notNegative))
		}
		seen[key] = c
	}
	read := func(b *policyv1.PodDisruptionBudget) (string, policyv1.PodDisruptionBudgetSpec) {
		return cmp.Or(b.Namespace, corev1.NamespaceDefault) + "/" + b.Name, b.Spec
	}
	return append(errs, validateObjects(cluster.PodDisruptionBudgets, list, read)...)
}

// validateObjects refuses two objects of one name that differ in what is read
// from them, since their order would decide the answers.
func validateObjects[T, Content any](objects []*T, list string, read func(*T) (string, Content)) field.ErrorList {
	path := field.NewPath(list)
	errs := validateNotNil(objects, path)
	seen := make(map[string]*T, len(objects))
	for i, object := range objects {
		if object == nil {
			continue
		}
		name, content := read(object)
		if seen[name] == nil {
			seen[name] = object
		} else if _, earlier := read(seen[name]); !equality.Semantic.DeepEqual(earlier, content) {
			errs = append(errs, field.Duplicate(path.Index(i).Child("metadata", "name"), name))
		}
	}
	return errs
}

func validateName(name string, seen sets.Set[string], path *field.Path) field.ErrorList {
	switch {
	case name == "":
		return field.ErrorList{field.Required(path, "")}
	case seen.Has(name):
		return field.ErrorList{field.Duplicate(path, name)}
	}
	seen.Insert(name)
	return nil
}

func validateTaints(taints []corev1.Taint, path *field.Path) (errs field.ErrorList) {
	for i, taint := range taints {
		if taint.Key == "" {
			errs = append(errs, field.Required(path.Index(i).Child("key"), ""))
		}
		errs = append(errs, podspec.ValidateEffect(taint.Effect, path.Index(i).Child("effect"))...)
		if slices.ContainsFunc(taints[:i], func(earlier corev1.Taint) bool { return earlier.MatchTaint(&taint) }) {
			errs = append(errs, field.Duplicate(path.Index(i), taint.ToString()))
		}
	}
	return errs
}

func validateSize(list corev1.ResourceList, path *field.Path) (errs field.ErrorList) {
	for _, a := range podspec.AppendAmounts(nil, list) {
		if a.Value < 0 {
			errs = append(errs, field.Invalid(path.Key(string(a.Name)), podspec.FormatMilli(a.Name, a.Value), notNegative))
		}
	}
	return errs
}

func validateAttachLimits(limits map[string]int, path *field.Path) (errs field.ErrorList) {
	for _, driver := range slices.Sorted(maps.Keys(limits)) {
		if limits[driver] < 0 {
			errs = append(errs, field.Invalid(path.Key(driver), limits[driver], notNegative))
		}
	}
	return errs
}

func validateNotNil[T any](objects []*T, path *field.Path) (errs field.ErrorList) {
	for i, object := range objects {
		if object == nil {
			errs = append(errs, field.Required(path.Index(i), "must not be nil"))
		}
	}
	return errs
}
