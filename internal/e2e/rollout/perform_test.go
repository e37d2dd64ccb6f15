package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// stuckAfter is how long nothing must change before a rollout can count as stuck. The scheduler's longest backoff is 10 s.
const stuckAfter = 12 * time.Second

// errUnschedulable is for a scenario whose pods the real scheduler could not all place before the change.
var errUnschedulable = errors.New("a pod has no node at the start")

func poll(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, time.Second, 6*time.Minute, true, func(context.Context) (bool, error) { return done() })
}

// state is a scenario's objects at one moment.
type state struct {
	machines []clusterv1.Machine
	pods     []*corev1.Pod
}

func (c *cluster) state(ctx context.Context, s *scenario) (state, error) {
	var machines clusterv1.MachineList
	err := c.Cache.List(ctx, &machines, client.InNamespace(poolNamespace), client.MatchingLabels{scenarioLabel: s.name})
	pods, _ := c.pods.Pods(s.name).List(labels.Everything())
	return state{machines.Items, pods}, err
}

func (st state) String() string {
	var lines []string
	for _, m := range st.machines {
		line := "machine " + m.Name
		if deleting := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineDeletingCondition); deleting != nil {
			line += " " + deleting.Reason
		}
		lines = append(lines, line)
	}
	for _, p := range st.pods {
		lines = append(lines, fmt.Sprintf("pod %s (%s) is %s on %q", p.Name, p.UID, p.Status.Phase, p.Spec.NodeName))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func isAvailable(m clusterv1.Machine) bool {
	return m.DeletionTimestamp == nil && meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineAvailableCondition)
}

func isUnschedulable(p *corev1.Pod) bool {
	return p.Spec.NodeName == "" && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// hasReplicas reports whether each pool has exactly its replicas, all available, and no old Machine if it is replaced.
func (st state) hasReplicas(s *scenario, side func(pool) machines, old sets.Set[string]) bool {
	for _, p := range s.pools {
		count := 0
		for _, m := range st.machines {
			if m.Labels[poolLabel] != p.name {
				continue
			}
			count++
			if !isAvailable(m) || p.isReplaced() && old.Has(m.Name) {
				return false
			}
		}
		if count != side(p).replicas {
			return false
		}
	}
	return true
}

// waitsForDrain reports whether the controllers have done all they can: a drain is under way,
// every other machine is available, and every pod runs or was found unschedulable.
func (st state) waitsForDrain() bool {
	draining := false
	for _, m := range st.machines {
		deleting := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineDeletingCondition)
		if deleting != nil && deleting.Reason == clusterv1.MachineDeletingDrainingNodeReason {
			draining = true
		} else if !isAvailable(m) {
			return false
		}
	}
	return draining && !slices.ContainsFunc(st.pods, func(p *corev1.Pod) bool {
		return p.DeletionTimestamp != nil || p.Status.Phase != corev1.PodRunning && !isUnschedulable(p)
	})
}

// expectsMachineChange reports whether Cluster API is yet to create or delete a machine, by its documented limits.
// It only keeps a slow controller from being taken for a stuck rollout: if it is wrong, the wait times out.
func (st state) expectsMachineChange(s *scenario, old sets.Set[string]) bool {
	return slices.ContainsFunc(s.pools, func(p pool) bool {
		var kept, deleting, created int
		for _, m := range st.machines {
			switch {
			case m.Labels[poolLabel] != p.name:
			case m.DeletionTimestamp != nil:
				deleting++
			case old.Has(m.Name):
				kept++
			default:
				created++
			}
		}
		replicas := p.after.replicas
		if !p.isReplaced() {
			return kept+created != replicas
		}
		surge, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(cmp.Or(p.surge, "1"))), replicas, true)
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(cmp.Or(p.unavailable, "0"))), replicas, false)
		if surge+unavailable == 0 {
			unavailable = 1
		}
		return created < replicas && kept+deleting+created < replicas+surge ||
			kept > 0 && kept+created-deleting > max(replicas-unavailable, 0)
	})
}

// setUp creates the pools as they are before the change, and waits until all the pods run.
func (c *cluster) setUp(ctx context.Context, s *scenario) error {
	if err := c.Apply(ctx, poolNamespace, s.poolsYAML(before)); err != nil {
		return err
	}
	err := poll(ctx, func() (bool, error) {
		st, err := c.state(ctx, s)
		return st.hasReplicas(s, before, nil), err
	})
	if err != nil {
		return fmt.Errorf("waiting for the machines: %w", err)
	}
	if err := c.Apply(ctx, s.name, s.workloadsYAML()); err != nil {
		return err
	}
	replicas := 0
	for _, a := range s.apps {
		replicas += a.replicas
	}
	lastFit := time.Now()
	return poll(ctx, func() (bool, error) {
		st, err := c.state(ctx, s)
		if !slices.ContainsFunc(st.pods, isUnschedulable) {
			lastFit = time.Now()
		} else if time.Since(lastFit) > stuckAfter {
			return false, errUnschedulable
		}
		return len(st.pods) == replicas && !slices.ContainsFunc(st.pods, func(p *corev1.Pod) bool { return p.Status.Phase != corev1.PodRunning }), err
	})
}

// dump returns what kubectl get would, of the scenario's nodes and workloads.
func (c *cluster) dump(ctx context.Context, s *scenario) (string, error) {
	var all []string
	for _, kind := range []string{
		"Node.v1.", "Pod.v1.", "PersistentVolume.v1.", "PersistentVolumeClaim.v1.",
		"Deployment.v1.apps", "ReplicaSet.v1.apps", "StatefulSet.v1.apps", "PodDisruptionBudget.v1.policy",
	} {
		list := &unstructured.UnstructuredList{}
		gvk, _ := schema.ParseKindArg(kind)
		list.SetGroupVersionKind(*gvk)
		var scope client.ListOption = client.InNamespace(s.name)
		if gvk.Kind == "Node" {
			scope = client.MatchingLabels{scenarioLabel: s.name}
		}
		if err := c.Client.List(ctx, list, scope); err != nil {
			return "", err
		}
		for _, item := range list.Items {
			if gvk.Kind == "PersistentVolume" && !strings.HasPrefix(item.GetName(), s.name+"-") {
				continue
			}
			unstructured.RemoveNestedField(item.Object, "metadata", "managedFields")
			text, err := json.Marshal(item.Object)
			if err != nil {
				return "", err
			}
			all = append(all, string(text))
		}
	}
	return documents(all), nil
}

// rollOut makes the change, and waits until the rollout has finished or is stuck.
func (c *cluster) rollOut(ctx context.Context, s *scenario) (finished bool, last state, err error) {
	if last, err = c.state(ctx, s); err != nil {
		return false, last, err
	}
	old := sets.New[string]()
	for _, m := range last.machines {
		old.Insert(m.Name)
	}
	if err := c.Apply(ctx, poolNamespace, s.poolsYAML(after)); err != nil {
		return false, last, err
	}
	for _, p := range s.pools {
		deployment := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: poolNamespace, Name: s.deploymentName(p)}}
		if p.after.replicas == 0 {
			err = errors.Join(err, c.Client.Delete(ctx, deployment))
		}
	}
	lastChange := time.Now()
	err = errors.Join(err, poll(ctx, func() (bool, error) {
		st, err := c.state(ctx, s)
		changing := !st.waitsForDrain() || st.expectsMachineChange(s, old) || st.String() != last.String()
		if changing {
			lastChange = time.Now()
		}
		last, finished = st, st.hasReplicas(s, after, old)
		if c.fastDrains && err == nil { // any write to a Machine triggers the next round of its drain
			err = c.annotateDeleting(ctx, st, "example.com/retried", time.Now().Truncate(3*time.Second).Format(time.RFC3339))
		}
		if finished || changing || err != nil || time.Since(lastChange) < stuckAfter {
			return finished, err
		}
		lastChange = time.Now().Add(-stuckAfter / 2)
		return c.isStuck(ctx, s, st)
	}))
	// Pausing the Machines stops the drains of a stuck scenario, which would go on loading the server.
	return finished, last, errors.Join(err, c.annotateDeleting(ctx, last, clusterv1.PausedAnnotation, "true"))
}

// isStuck tells a rollout that cannot move from one on a slow machine: the budgets are up to date,
// and each draining node has a pod that is waited for or whose eviction is refused, with no timeout.
func (c *cluster) isStuck(ctx context.Context, s *scenario, st state) (bool, error) {
	healthy, held := map[string]int32{}, sets.New[string]()
	for _, p := range st.pods {
		a := s.apps[slices.IndexFunc(s.apps, func(a app) bool { return a.name == p.Labels["app"] })]
		if p.Status.Phase == corev1.PodRunning && !a.unready {
			healthy[a.name]++
		}
		behavior := strings.ToLower(a.drainLabel + a.drainRule)
		if p.Spec.NodeName != "" && !strings.Contains(behavior, "skip") && (strings.Contains(behavior, "wait") || c.refusesEviction(ctx, p)) {
			held.Insert(p.Spec.NodeName)
		}
	}
	// Cluster API is still draining, and one of its evictions may be why a dry run above was refused.
	// Such an eviction shows in the budget's status or in the pods.
	budgets, err := c.clients.PolicyV1().PodDisruptionBudgets(s.name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, b := range budgets.Items {
		if len(b.Status.DisruptedPods) > 0 {
			return false, nil
		}
		// The controller counts nothing for a budget whose pods have no controller.
		if b.Status.ObservedGeneration == 0 || b.Status.CurrentHealthy != healthy[b.Spec.Selector.MatchLabels["app"]] && b.Status.ExpectedPods > 0 {
			// The status can stay out of date until the next event, so write to the budget to cause one.
			return false, c.Client.Patch(ctx, &b, annotation("example.com/retried", time.Now().Format(time.RFC3339)))
		}
	}
	if now, err := c.state(ctx, s); err != nil || now.String() != st.String() {
		return false, err
	}
	return !slices.ContainsFunc(st.machines, func(m clusterv1.Machine) bool {
		timesOut := ptr.Deref(m.Spec.Deletion.NodeDrainTimeoutSeconds, 0) > 0
		return m.DeletionTimestamp != nil && (timesOut || !held.Has(m.Status.NodeRef.Name))
	}), nil
}

func (c *cluster) refusesEviction(ctx context.Context, p *corev1.Pod) bool {
	err := c.clients.CoreV1().RESTClient().Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("eviction").
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
			DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
		}).MaxRetries(0).Do(ctx).Error()
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return !strings.Contains(cause.Message, "still being processed") // which is also the answer to a conflict
	}
	return err != nil && strings.Contains(err.Error(), "more than one PodDisruptionBudget")
}

func annotation(key, value string) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

func (c *cluster) annotateDeleting(ctx context.Context, st state, key, value string) (err error) {
	for _, m := range st.machines {
		if m.DeletionTimestamp != nil && m.Annotations[key] != value {
			err = errors.Join(err, client.IgnoreNotFound(c.Client.Patch(ctx, &m, annotation(key, value))))
		}
	}
	return err
}

// outcome is what really happened in a scenario.
type outcome struct {
	// Started is false if the pods did not all run before the change. Nothing else is set then.
	Started, Finished bool
	// Dump is the cluster before the change, and End says where things were at the end.
	Dump, End string
}

func (c *cluster) perform(ctx context.Context, s *scenario) (outcome, error) {
	if err := c.setUp(ctx, s); errors.Is(err, errUnschedulable) {
		return outcome{}, nil
	} else if err != nil {
		return outcome{}, err
	}
	dump, err := c.dump(ctx, s)
	if err != nil {
		return outcome{}, err
	}
	finished, last, err := c.rollOut(ctx, s)
	if err != nil {
		err = fmt.Errorf("%w, at\n%s", err, last)
	}
	return outcome{true, finished, dump, last.String()}, err
}

// With more at once, evictions time out on a busy machine.
const batchSize, atOnce = 80, 16

var recordings = flag.String("rollouts.record", "", "a folder that keeps the real outcomes, so that a later run need not perform them again")

// performAll returns the outcome of each scenario. It runs many at once, on a new cluster for each batch.
func performAll(t *testing.T, scenarios []*scenario) []outcome {
	t.Helper()
	outcomes := make([]outcome, len(scenarios))
	file := func(s *scenario) string {
		inputs := s.poolsYAML(before) + s.poolsYAML(after) + s.workloadsYAML()
		return filepath.Join(*recordings, fmt.Sprintf("%s-%.6x.json", s.name, sha256.Sum256([]byte(inputs))))
	}
	var missing []int
	for i, s := range scenarios {
		if text, err := os.ReadFile(file(s)); *recordings == "" || err != nil || json.Unmarshal(text, &outcomes[i]) != nil {
			missing = append(missing, i)
		}
	}
	// A scenario that times out, neither finished nor stuck, is tried once more on a new cluster.
	retried := sets.New[int]()
	for len(missing) > 0 {
		batch := missing[:min(len(missing), batchSize)]
		missing = missing[len(batch):]
		errs := make([]error, len(scenarios))
		started := t.Run("perform", func(t *testing.T) {
			c := startCluster(t, len(scenarios) <= atOnce)
			var group sync.WaitGroup
			slots := make(chan struct{}, atOnce)
			for _, i := range batch {
				slots <- struct{}{}
				group.Go(func() {
					defer func() { <-slots }()
					outcomes[i], errs[i] = c.perform(t.Context(), scenarios[i])
					if errs[i] == nil && *recordings != "" {
						text, _ := json.Marshal(outcomes[i])
						errs[i] = os.WriteFile(file(scenarios[i]), text, 0o600)
					}
				})
			}
			group.Wait()
		})
		if !started {
			t.FailNow()
		}
		for i, err := range errs {
			switch {
			case err == nil:
			case retried.Has(i):
				t.Errorf("%s: %v", scenarios[i].name, err)
			default:
				t.Logf("%s is performed again: %v", scenarios[i].name, err)
				retried.Insert(i)
				missing = append(missing, i)
			}
		}
	}
	return outcomes
}
