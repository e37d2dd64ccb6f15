package clusterapi_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/internal/testenv/capienv"
)

// realCluster is the Cluster c1 in a namespace of its own.
// It waits for an observedGeneration, never for a time without changes.
type realCluster struct {
	t            *testing.T
	env          *capienv.Env
	namespace    string
	withMachines bool
	generations  int
}

func (c *realCluster) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.namespace, Name: name}
}

func (c *realCluster) waitFor(what string, done func(ctx context.Context) bool) {
	c.t.Helper()
	err := wait.PollUntilContextTimeout(c.t.Context(), 100*time.Millisecond, 5*time.Minute, true,
		func(ctx context.Context) (bool, error) { return done(ctx), nil })
	if err != nil {
		c.t.Fatalf("waiting for %s: %v\n%+v\n%+v", what, err, c.cluster().Status.Conditions, c.deployments())
	}
}

func (c *realCluster) cluster() *clusterv1.Cluster {
	cluster := &clusterv1.Cluster{}
	must(c.t, client.IgnoreNotFound(c.env.Cache.Get(c.t.Context(), c.key("c1"), cluster)))
	return cluster
}

// deployments returns the pools under the names that a plan gives them.
func (c *realCluster) deployments() map[string]*clusterv1.MachineDeployment {
	var list clusterv1.MachineDeploymentList
	must(c.t, c.env.Cache.List(c.t.Context(), &list, client.InNamespace(c.namespace)))
	byName := map[string]*clusterv1.MachineDeployment{}
	for i, md := range list.Items {
		name := md.Name
		if inTopology, owned := md.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel]; owned {
			name = "c1-" + inTopology
		}
		if md.DeletionTimestamp == nil {
			byName[name] = &list.Items[i]
		}
	}
	return byName
}

func (c *realCluster) machineSets() []clusterv1.MachineSet {
	var list clusterv1.MachineSetList
	must(c.t, c.env.Client.List(c.t.Context(), &list, client.InNamespace(c.namespace)))
	return list.Items
}

func isRefusal(err error) bool {
	return err != nil && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) ||
		strings.Contains(err.Error(), "failed to create typed patch object") || strings.Contains(err.Error(), "invalid duration"))
}

// retryIfOverloaded repeats a request that times out or fails on a busy machine.
func retryIfOverloaded(request func() error) error {
	busy := func(err error) bool {
		return apierrors.IsTimeout(err) || apierrors.IsInternalError(err) && !isRefusal(err)
	}
	return retry.OnError(retry.DefaultRetry, busy, request)
}

func changed(before, after objects) objects {
	return slices.DeleteFunc(slices.Clone(after), func(object *unstructured.Unstructured) bool {
		i := before.index(object.GetKind(), object.GetName())
		return i >= 0 && reflect.DeepEqual(before[i], object)
	})
}

// apply applies the objects that differ. Like a GitOps tool, it retries refused ones as long as others succeed.
func (c *realCluster) apply(before, after objects) (refusal error) {
	pending := changed(before, after)
	for count := -1; len(pending) > 0 && len(pending) != count; {
		count, refusal = len(pending), nil
		pending = slices.DeleteFunc(pending, func(object *unstructured.Unstructured) bool {
			err := c.applyOne(object.DeepCopy())
			if err != nil && !isRefusal(err) {
				c.t.Fatal(err)
			} else if err != nil {
				refusal = err
			}
			return err == nil
		})
	}
	return refusal
}

// applyOne returns once the controllers can see the object.
func (c *realCluster) applyOne(object *unstructured.Unstructured) error {
	object.SetNamespace(c.namespace)
	if object.GetKind() == "MachineDeployment" && c.withMachines {
		must(c.t, unstructured.SetNestedField(object.Object, capienv.WithMachines, "spec", "template", "metadata", "labels", clusterv1.WatchLabel))
	}
	if object.GetKind() == "Cluster" && c.withMachines {
		object.SetLabels(map[string]string{clusterv1.WatchLabel: capienv.WithMachines})
	}
	if err := retryIfOverloaded(func() error { return c.env.ApplyObject(c.t.Context(), object) }); err != nil {
		return err
	}
	c.waitForCache(object)
	return nil
}

func (c *realCluster) waitForCache(object *unstructured.Unstructured) {
	class := &clusterv1.ClusterClass{}
	cached := map[string]client.Object{
		"Cluster": &clusterv1.Cluster{}, "ClusterClass": class, "MachineDeployment": &clusterv1.MachineDeployment{},
	}[object.GetKind()]
	if cached == nil {
		cached = object.DeepCopy()
	}
	c.waitFor("the cache", func(ctx context.Context) bool {
		if c.env.Cache.Get(ctx, client.ObjectKeyFromObject(object), cached) != nil {
			return false
		}
		// etcd's revisions are numbers.
		seen, wanted := cached.GetResourceVersion(), object.GetResourceVersion()
		if len(seen) < len(wanted) || len(seen) == len(wanted) && seen < wanted {
			return false
		}
		ready := meta.FindStatusCondition(class.Status.Conditions, clusterv1.ClusterClassVariablesReadyCondition)
		return object.GetKind() != "ClusterClass" || ready != nil && ready.ObservedGeneration == class.Generation
	})
}

// setPaused sets the Cluster's paused annotation to a JSON value, where null removes it. It also gives the
// Cluster a new generation, since the topology controller does not watch templates.
func (c *realCluster) setPaused(paused string) error {
	c.generations++
	cluster := &unstructured.Unstructured{}
	cluster.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Cluster"))
	cluster.SetNamespace(c.namespace)
	cluster.SetName("c1")
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}},"spec":{"controlPlaneEndpoint":{"port":%d}}}`, clusterv1.PausedAnnotation, paused, c.generations)
	err := retryIfOverloaded(func() error {
		return c.env.Client.Patch(c.t.Context(), cluster, client.RawPatch(types.MergePatchType, patch))
	})
	if !isRefusal(err) {
		must(c.t, err)
		c.waitForCache(cluster)
	}
	return err
}

// applyAtOnce keeps a topology from acting on half of an edit.
func (c *realCluster) applyAtOnce(before, after objects) error {
	if after.index("ClusterClass", "std") < 0 {
		return c.apply(before, after)
	}
	if len(changed(before, after)) > 1 {
		must(c.t, c.setPaused(`""`))
		_ = c.waitForReconcile() // it is paused
	}
	if err := c.apply(before, after); err != nil {
		return err
	}
	return c.setPaused("null")
}

// waitForReconcile waits until the controllers have acted. It returns the error that they are stuck on, if any.
func (c *realCluster) waitForReconcile() (failure error) {
	c.waitFor("the topology", func(context.Context) bool {
		cluster := c.cluster()
		condition := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition)
		if !cluster.Spec.Topology.IsDefined() {
			return true
		}
		if condition == nil || condition.ObservedGeneration != cluster.Generation {
			return false
		}
		switch condition.Reason {
		case clusterv1.ClusterTopologyReconciledFailedReason:
			for _, permanent := range []string{"failed to apply patches", "is invalid", "denied the request", "error reading the ClusterClass", "is not successfully reconciled: status of"} {
				if strings.Contains(condition.Message, permanent) {
					failure = fmt.Errorf("the topology: %s", condition.Message)
				}
			}
			if c.classLacksATemplate(cluster) {
				failure = fmt.Errorf("the class: %s", condition.Message)
			}
			return failure != nil
		case clusterv1.ClusterTopologyReconcilePausedReason, clusterv1.ClusterTopologyReconciledMachineDeploymentsUpgradeDeferredReason:
			return true
		}
		return condition.Status == metav1.ConditionTrue
	})
	c.waitFor("the MachineDeployments", func(ctx context.Context) bool {
		var stored clusterv1.MachineDeploymentList
		must(c.t, c.env.Client.List(ctx, &stored, client.InNamespace(c.namespace)))
		cluster := c.cluster()
		for _, md := range stored.Items {
			if md.DeletionTimestamp != nil {
				continue
			}
			_, paused := md.Annotations[clusterv1.PausedAnnotation]
			paused = paused || cluster.Spec.Paused != nil && *cluster.Spec.Paused
			scaling := meta.FindStatusCondition(md.Status.Conditions, clusterv1.ScalingUpCondition)
			if paused != meta.IsStatusConditionTrue(md.Status.Conditions, clusterv1.PausedCondition) ||
				!paused && (scaling == nil || scaling.ObservedGeneration != md.Generation) {
				return false
			}
			if !paused && strings.Contains(scaling.Message, "not exist") {
				failure = fmt.Errorf("%s: %s", md.Name, scaling.Message)
			}
		}
		cached := c.deployments()
		return !slices.ContainsFunc(stored.Items, func(md clusterv1.MachineDeployment) bool {
			_, listed := cached["c1-"+md.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel]]
			return cluster.Spec.Topology.IsDefined() && listed != (md.DeletionTimestamp == nil)
		})
	})
	return failure
}

// classLacksATemplate reports whether the class's controller cannot read one of its templates.
// The class's observedGeneration then stays behind.
func (c *realCluster) classLacksATemplate(cluster *clusterv1.Cluster) bool {
	class := &clusterv1.ClusterClass{}
	must(c.t, client.IgnoreNotFound(c.env.Cache.Get(c.t.Context(), cluster.GetClassKey(), class)))
	refs := []clusterv1.ClusterClassTemplateReference{class.Spec.ControlPlane.TemplateRef}
	for _, worker := range class.Spec.Workers.MachineDeployments {
		refs = append(refs, worker.Infrastructure.TemplateRef)
	}
	return class.Status.ObservedGeneration != class.Generation && slices.ContainsFunc(refs, func(ref clusterv1.ClusterClassTemplateReference) bool {
		template := &unstructured.Unstructured{}
		template.SetGroupVersionKind(ref.GroupVersionKind())
		return apierrors.IsNotFound(c.env.Client.Get(c.t.Context(), c.key(ref.Name), template))
	})
}

// withoutHolds returns the objects without anything that holds a rollout back.
func withoutHolds(t testing.TB, all objects) objects {
	now := time.Now().Add(-time.Second).UTC().Format(time.RFC3339)
	var release func(value any)
	release = func(value any) {
		fields, _ := value.(map[string]any)
		for key, child := range fields {
			switch {
			case key == "paused" && child == true, key == clusterv1.PausedAnnotation:
				delete(fields, key)
			case child == "OnDelete":
				fields[key] = "RollingUpdate"
			case child == "2099-01-01T00:00:00Z":
				fields[key] = now
			case key == "annotations":
				annotations, _ := child.(map[string]any)
				for _, hold := range []string{clusterv1.ClusterTopologyDeferUpgradeAnnotation, clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation} {
					delete(annotations, hold)
				}
			}
			release(child)
			if inner, isMap := child.(map[string]any); isMap && len(inner) == 0 && (key == "annotations" || key == "metadata") {
				delete(fields, key)
			}
		}
		items, _ := value.([]any)
		for _, item := range items {
			release(item)
		}
	}
	result := all.edit(t)
	for i := range result {
		result[i] = result[i].DeepCopy()
		release(result[i].Object)
	}
	return result
}

// create applies the objects and waits until each pool has a MachineSet.
// It pauses only after that, since a paused pool would get none.
func (c *realCluster) create(all objects) {
	must(c.t, c.env.Client.Create(c.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}))
	unpaused := all.edit(c.t, "Cluster/c1/spec/paused")
	if all.index("MachineDeployment", "md") >= 0 {
		unpaused = unpaused.edit(c.t, "$md/spec/paused", "$md/$paused")
		must(c.t, c.apply(nil, unpaused.edit(c.t, "$md")))
		c.waitForControlPlane()
		must(c.t, c.apply(unpaused.edit(c.t, "$md"), unpaused))
	} else {
		must(c.t, c.apply(nil, unpaused))
	}
	must(c.t, c.waitForReconcile())
	c.waitFor("the MachineSets", func(context.Context) bool { return len(c.machineSets()) == len(c.deployments()) })
	must(c.t, c.apply(unpaused, all))
	must(c.t, c.waitForReconcile())
}

func (c *realCluster) waitForControlPlane() {
	c.waitFor("the control plane", func(context.Context) bool {
		return !c.withMachines || meta.IsStatusConditionTrue(c.cluster().Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition)
	})
}

// update applies an edit and returns what came of it, with the reason if it was stopped.
func (c *realCluster) update(before, after objects) (outcomes, error) {
	old, oldSets := c.deployments(), sets.New[string]()
	for _, set := range c.machineSets() {
		oldSets.Insert(set.Name)
	}
	step := func(from, to objects) error {
		if err := c.applyAtOnce(from, to); err != nil {
			return err
		}
		return c.waitForReconcile()
	}
	if err := step(before, after); err != nil {
		return outcomes{"": stopped}, err
	}
	result := c.rollouts(oldSets)
	if !reflect.DeepEqual(withoutHolds(c.t, after), after) {
		time.Sleep(2 * time.Second) // rollout.after, set to now, must be later than the MachineSet's creation
		if err := step(after, withoutHolds(c.t, after)); err != nil {
			return outcomes{"": stopped}, err
		}
		for name, later := range c.rollouts(oldSets) {
			if later != kept && result[name] != replaced {
				result[name] = held
			}
		}
	}
	current := c.deployments()
	for name := range current {
		if old[name] == nil {
			result[name] = created
		}
	}
	for name := range old {
		if current[name] == nil {
			result[name] = deleted
		}
	}
	return result, nil
}

// rollouts says which pools have a new MachineSet that makes Machines.
func (c *realCluster) rollouts(oldSets sets.Set[string]) outcomes {
	result := outcomes{}
	for name, md := range c.deployments() {
		result[name] = kept
		c.waitFor("a new MachineSet to act", func(context.Context) bool {
			for _, set := range c.machineSets() {
				if oldSets.Has(set.Name) || !metav1.IsControlledBy(&set, md) {
					continue
				}
				scaling := meta.FindStatusCondition(set.Status.Conditions, clusterv1.ScalingUpCondition)
				switch {
				case md.Spec.Rollout.Strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType:
					result[name] = held
				case !c.withMachines, set.Status.Replicas != nil && *set.Status.Replicas > 0:
					result[name] = replaced
					return true
				case scaling != nil && strings.Contains(scaling.Message, "VersionSkew"):
					result[name] = held
				default:
					return false
				}
			}
			return true
		})
	}
	return result
}
