package scheduling

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
	"github.com/nodekit/nodekit/internal/testenv"
)

// realCluster is a kube-scheduler that tells which nodes passed its filters.
//
// The scheduler hands those nodes to an extender, which rejects each with its
// name as the reason. The names then appear in the pod's PodScheduled condition.
// No pod binds, so the pending pods of a scenario do not affect each other. For a pod
// with pinAnnotation the extender accepts that one node. Pinning it by node
// affinity would change which domains its spread constraints count.
type realCluster struct {
	client kubernetes.Interface
	serial int

	mu       sync.Mutex
	outcomes map[types.UID]chan outcome
}

// outcome is the scheduler's first answer for a pod.
type outcome struct {
	boundTo  string
	feasible []string
	message  string
}

const (
	pinAnnotation = "example.com/pin"
	// The sentinel's namespace and label are unknown to generated pods, and its node
	// has none of their topology keys, so it changes no verdict.
	sentinelNamespace = "default"
	sentinelKey       = "example.com/sentinel"
	schedulerTimeout  = 3 * time.Minute
)

const schedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: -1}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100
podInitialBackoffSeconds: 600
podMaxBackoffSeconds: 600
profiles:
- schedulerName: default-scheduler
  plugins: {postFilter: {disabled: [{name: "*"}]}}
extenders:
- {urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 3m}
`

func startRealCluster(t *testing.T) *realCluster {
	t.Helper()
	// Without these plugins a Pod needs no account, and a Node keeps the taints it is given.
	env := testenv.Start(t, testenv.Options{APIServerFlags: map[string]string{
		"disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
	}})
	config := rest.CopyConfig(env.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.WarningHandlerWithContext = rest.NoWarnings{}
	r := &realCluster{client: kubernetes.NewForConfigOrDie(config), outcomes: map[types.UID]chan outcome{}}
	r.createFixtures(t)

	extender := httptest.NewServer(http.HandlerFunc(filter))
	t.Cleanup(extender.Close)
	file := filepath.Join(t.TempDir(), "scheduler.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, schedulerConfig, env.Kubeconfig, extender.URL), 0o600))
	// The long backoff keeps it from retrying a pod. With the feature gate on, it would retry whenever it is idle.
	env.StartScheduler(t, "--config="+file, "--feature-gates=SchedulerPopFromBackoffQ=false")

	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(r.client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, func(*metav1.ListOptions) {}),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: r.observe, UpdateFunc: func(_, pod any) { r.observe(pod) }},
	})
	go informer.RunWithContext(t.Context())
	return r
}

func filter(w http.ResponseWriter, req *http.Request) {
	var args struct {
		Pod       corev1.Pod
		NodeNames []string
	}
	if err := json.NewDecoder(req.Body).Decode(&args); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	result := struct {
		NodeNames                  []string
		FailedAndUnresolvableNodes map[string]string
	}{[]string{}, map[string]string{}}
	for _, name := range args.NodeNames {
		if name == args.Pod.Annotations[pinAnnotation] {
			result.NodeNames = append(result.NodeNames, name)
		} else {
			result.FailedAndUnresolvableNodes[name] = "passed[" + name + "]"
		}
	}
	_ = json.NewEncoder(w).Encode(result) // the scheduler reports a broken reply
}

var passed = regexp.MustCompile(`passed\[(.*?)\]`)

func (r *realCluster) observe(object any) {
	pod := object.(*corev1.Pod)
	o := outcome{boundTo: pod.Spec.NodeName}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			o.message = c.Reason + ": " + c.Message
		}
	}
	for _, match := range passed.FindAllStringSubmatch(o.message, -1) {
		o.feasible = append(o.feasible, match[1])
	}
	slices.Sort(o.feasible)
	if o.boundTo != "" || o.message != "" {
		select {
		case r.outcomeChannel(pod.UID) <- o:
		default:
		}
	}
}

func (r *realCluster) outcomeChannel(uid types.UID) chan outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outcomes[uid] == nil {
		r.outcomes[uid] = make(chan outcome, 1)
	}
	return r.outcomes[uid]
}

func (r *realCluster) await(t *testing.T, pod *corev1.Pod) outcome {
	t.Helper()
	select {
	case o := <-r.outcomeChannel(pod.UID):
		return o
	case <-time.After(schedulerTimeout):
		t.Fatalf("the scheduler gave no answer for pod %s", pod.Name)
		return outcome{}
	}
}

// createFixtures runs before the scheduler starts, so that its first list has them all.
func (r *realCluster) createFixtures(t *testing.T) {
	t.Helper()
	core := r.client.CoreV1()
	fixtures := schedgen.Fixtures()
	createAll(t, fixtures.RuntimeClasses, r.client.NodeV1().RuntimeClasses().Create)
	createAll(t, fixtures.PriorityClasses, r.client.SchedulingV1().PriorityClasses().Create)
	createAll(t, fixtures.Namespaces, core.Namespaces().Create)
	createAll(t, fixtures.StorageClasses, r.client.StorageV1().StorageClasses().Create)
	createAll(t, fixtures.PersistentVolumes, core.PersistentVolumes().Create)
	for _, claim := range fixtures.PersistentVolumeClaims {
		createAll(t, []*corev1.PersistentVolumeClaim{claim}, core.PersistentVolumeClaims(claim.Namespace).Create)
	}
}

func createAll[T any](t *testing.T, objects []T, create func(context.Context, T, metav1.CreateOptions) (T, error)) {
	t.Helper()
	for _, object := range objects {
		_, err := create(t.Context(), object, metav1.CreateOptions{})
		must(t, err)
	}
}

// install replaces all nodes and pods, and waits until the scheduler has seen that.
func (r *realCluster) install(t *testing.T, c *schedcheck.Cluster) {
	t.Helper()
	ctx, now, all := t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}
	for _, namespace := range append([]string{sentinelNamespace}, schedgen.Namespaces...) {
		must(t, r.client.CoreV1().Pods(namespace).DeleteCollection(ctx, now, all))
	}
	must(t, r.client.CoreV1().Nodes().DeleteCollection(ctx, now, all))
	must(t, r.client.StorageV1().CSINodes().DeleteCollection(ctx, now, all))
	for _, n := range c.Nodes {
		r.createNode(t, n)
	}
	r.awaitCaches(t)
}

func (r *realCluster) createNode(t *testing.T, n *schedcheck.Node) {
	t.Helper()
	if len(n.AttachLimits) > 0 {
		csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
		for driver, limit := range n.AttachLimits {
			csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, storagev1.CSINodeDriver{
				Name: driver, NodeID: n.Name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(limit))},
			})
		}
		_, err := r.client.StorageV1().CSINodes().Create(t.Context(), csiNode, metav1.CreateOptions{})
		must(t, err)
	}
	_, err := r.client.CoreV1().Nodes().Create(t.Context(), n.Node, metav1.CreateOptions{})
	must(t, err)
	// Finished pods go first: when a pod finishes, the scheduler frees its host ports,
	// even those that another pod of the node also uses.
	running := n.Running()
	for _, pod := range n.Pods {
		if !slices.Contains(running, pod) {
			r.createBoundPod(t, pod)
		}
	}
	for _, pod := range running {
		r.createBoundPod(t, pod)
	}
}

// createBoundPod stores a pod that is already admitted and bound.
func (r *realCluster) createBoundPod(t *testing.T, bound *corev1.Pod) {
	t.Helper()
	pod := bound.DeepCopy()
	// Admission has merged these keys into the selectors, and must not merge them again.
	for _, terms := range [][]corev1.PodAffinityTerm{schedcheck.AffinityTerms(pod), schedcheck.AntiAffinityTerms(pod)} {
		for i := range terms {
			terms[i].MatchLabelKeys, terms[i].MismatchLabelKeys = nil, nil
		}
	}
	pod = r.create(t, pod)
	pods := r.client.CoreV1().Pods(pod.Namespace)
	if status := bound.Status; status.Phase != "" || status.ContainerStatuses != nil {
		pod.Status.Phase, pod.Status.ContainerStatuses = status.Phase, status.ContainerStatuses
		_, err := pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		must(t, err)
	}
	if bound.DeletionTimestamp != nil {
		// With no kubelet to confirm it, the pod stays terminating.
		must(t, pods.Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(3600)))
	}
}

func (r *realCluster) create(t *testing.T, template *corev1.Pod) *corev1.Pod {
	t.Helper()
	// The scheduler patches status by name, so a name must not be used twice.
	r.serial++
	pod := template.DeepCopy()
	pod.Name = fmt.Sprintf("%s-%d", pod.Name, r.serial)
	pod, err := r.client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		t.Fatalf("creating a pod: %v\n%s", err, &schedgen.Scenario{Pending: []*corev1.Pod{template}})
	}
	return pod
}

// awaitCaches writes one more Node, CSINode and bound Pod, and creates pods until the
// scheduler's verdicts depend on all three. Each kind reaches it in order, so by
// then it has seen every earlier write.
func (r *realCluster) awaitCaches(t *testing.T) {
	t.Helper()
	newPod := func() *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "sentinel", Namespace: sentinelNamespace},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: schedgen.Image}}},
		}
	}
	bound := newPod()
	name := fmt.Sprintf("sentinel-%d", r.serial)
	label := map[string]string{sentinelKey: name}
	bound.Labels, bound.Spec.NodeName = label, name
	sentinel := &schedcheck.Node{
		Node:         &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: label}},
		AttachLimits: map[string]int{schedgen.FastDriver: 0},
		Pods:         []*corev1.Pod{bound},
	}
	sentinel.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")}
	r.createNode(t, sentinel)

	askUntil := func(fits bool, volumes ...corev1.Volume) {
		for deadline := time.Now().Add(schedulerTimeout); time.Now().Before(deadline); {
			pod := newPod()
			pod.Spec.Volumes = volumes
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
					TopologyKey: sentinelKey, LabelSelector: &metav1.LabelSelector{MatchLabels: label},
				}},
			}}
			if slices.Contains(r.await(t, r.create(t, pod)).feasible, name) == fits {
				return
			}
		}
		t.Fatal("the scheduler's caches did not catch up")
	}
	askUntil(true)
	askUntil(false, corev1.Volume{Name: "v", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: schedgen.AnyZoneClaim},
	}})
}

// schedule returns each template as the API server admitted it, and the scheduler's answer.
func (r *realCluster) schedule(t *testing.T, templates []*corev1.Pod) (admitted []*corev1.Pod, outcomes []outcome) {
	t.Helper()
	for _, template := range templates {
		admitted = append(admitted, r.create(t, template))
	}
	isSentinel := regexp.MustCompile(`^sentinel-`).MatchString
	for _, pod := range admitted {
		o := r.await(t, pod)
		o.feasible = slices.DeleteFunc(o.feasible, isSentinel)
		outcomes = append(outcomes, o)
	}
	return admitted, outcomes
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
