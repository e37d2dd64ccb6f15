package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
)

const (
	name             = "demo-batch"
	teamLabel        = "node-restriction.kubernetes.io/team"
	labelsAnnotation = "capacity.cluster-autoscaler.kubernetes.io/labels"
	taintsAnnotation = "capacity.cluster-autoscaler.kubernetes.io/taints"
)

var (
	pools       = corev1.SchemeGroupVersion.WithResource("configmaps")
	templates   = bootstrapv1.GroupVersion.WithResource("kubeadmconfigtemplates")
	deployments = clusterv1.GroupVersion.WithResource("machinedeployments")
)

// The steps build on one another.
func TestController(t *testing.T) {
	f := start(t)
	must(f.resource(pools).Create(t.Context(), f.pool, metav1.CreateOptions{}))(t)

	deployment := f.await("the deployment", func(*clusterv1.MachineDeployment) bool { return true })
	if got := templateName(deployment); got != name {
		t.Fatalf("a pool with no bootstrap label has the template %s", got)
	}
	if got := deployment.Annotations[labelsAnnotation]; got != teamLabel+"=ml,node-role.kubernetes.io/batch=" {
		t.Errorf("the autoscaler is told %s", got)
	}
	first := get[bootstrapv1.KubeadmConfigTemplate](f, templates, name)

	t.Log("a synced label keeps the template, and other writers keep their fields")
	f.patch(deployments, `{"metadata":{"annotations":{"other":"kept"}},"spec":{"replicas":7}}`)
	f.edit(`"ml"`, `"vision"`)
	deployment = f.await("the new label", func(d *clusterv1.MachineDeployment) bool { return d.Spec.Template.Labels[teamLabel] == "vision" })
	if templateName(deployment) != name || deployment.Annotations["other"] != "kept" || !cmp.Equal(deployment.Spec.Replicas, new(int32(7))) {
		t.Errorf("got %+v", deployment)
	}
	if n := f.count(templates); n != 1 {
		t.Errorf("there are %d templates", n)
	}

	t.Log("a taint makes a new template, and leaves the old one")
	f.edit("taints: []", `taints: [{key: dedicated, value: "on", effect: NoSchedule}]`)
	deployment = f.await("a new template", func(d *clusterv1.MachineDeployment) bool { return templateName(d) != name })
	registration := get[bootstrapv1.KubeadmConfigTemplate](f, templates, templateName(deployment)).Spec.Template.Spec.JoinConfiguration.NodeRegistration
	if diff := cmp.Diff(&[]corev1.Taint{{Key: "dedicated", Value: "on", Effect: corev1.TaintEffectNoSchedule}}, registration.Taints); diff != "" {
		t.Error(diff)
	}
	if got := deployment.Annotations[taintsAnnotation]; got != "dedicated=on:NoSchedule" {
		t.Errorf("the autoscaler is told %s", got)
	}
	if diff := cmp.Diff(first.Spec, get[bootstrapv1.KubeadmConfigTemplate](f, templates, name).Spec); diff != "" {
		t.Errorf("the old template changed:\n%s", diff)
	}

	t.Log("an invalid pool changes nothing")
	for _, c := range []struct{ from, to, logged string }{
		{`"on"`, `on`, "cannot unmarshal bool"},
		{`key: dedicated, value: on`, `key: node.kubernetes.io/x`, "reserved for Kubernetes"},
		{"minReplicas: 0", "minReplicas: 11", "minReplicas <= maxReplicas"},
	} {
		f.edit(c.from, c.to)
		f.awaitLog(c.logged)
		if got := get[clusterv1.MachineDeployment](f, deployments, name); got.ResourceVersion != deployment.ResourceVersion {
			t.Errorf("the deployment changed:\n%s", cmp.Diff(deployment, got))
		}
	}

	t.Log("what leaves the pool leaves the deployment")
	f.edit("taints: [{key: node.kubernetes.io/x, effect: NoSchedule}]", "")
	f.edit("roles: [batch]", "")
	f.edit("minReplicas: 11", "minReplicas: 0")
	f.await("the removals", func(d *clusterv1.MachineDeployment) bool {
		_, hasRole := d.Spec.Template.Labels["node-role.kubernetes.io/batch"]
		_, hasTaints := d.Annotations[taintsAnnotation]
		return templateName(d) == name && !hasRole && !hasTaints
	})

	t.Log("an edit to the deployment is undone")
	f.patch(deployments, `{"spec":{"template":{"metadata":{"labels":{"`+teamLabel+`":"other"}}}}}`)
	f.await("the repair", func(d *clusterv1.MachineDeployment) bool { return d.Spec.Template.Labels[teamLabel] == "vision" })

	// Cluster API makes the Cluster a second owner, so the garbage collector would not.
	t.Log("deleting the pool deletes the deployment and both templates")
	f.deletePool(metav1.DeletePropagationBackground)
	f.poll("the pool to go", func() bool { return f.count(pools) == 0 })
	if n := f.count(deployments) + f.count(templates); n != 0 {
		t.Fatalf("%d objects outlive the pool", n)
	}
	must(f.resource(pools).Create(t.Context(), f.pool, metav1.CreateOptions{}))(t)
	f.await("the pool's return", func(*clusterv1.MachineDeployment) bool { return true })

	t.Log("a ConfigMap that loses its label is let go")
	f.patch(pools, `{"metadata":{"labels":null}}`)
	f.awaitFinalizer(false)
	f.patch(pools, `{"metadata":{"labels":{"`+poolLabel+`":""}}}`)
	f.awaitFinalizer(true)

	t.Log("a deployment that is not the pool's is left alone")
	f.patch(deployments, `{"metadata":{"ownerReferences":null}}`)
	f.edit(`"vision"`, `"speech"`)
	f.awaitLog("does not belong to this pool")

	t.Log("orphans stay")
	f.deletePool(metav1.DeletePropagationOrphan)
	f.awaitFinalizer(false)
	if f.count(deployments) != 1 || f.count(templates) != 1 {
		t.Error("an orphan was deleted")
	}
}

func templateName(d *clusterv1.MachineDeployment) string {
	return d.Spec.Template.Spec.Bootstrap.ConfigRef.Name
}

// fixture is a running controller, and the pool of pool.yaml.
type fixture struct {
	t      *testing.T
	client dynamic.Interface
	pool   *unstructured.Unstructured

	mutex sync.Mutex
	log   strings.Builder
}

func start(t *testing.T) *fixture {
	cluster := testenv.Start(t, testenv.Options{CRDs: testenv.ClusterAPICRDs(t)})
	f := &fixture{t: t, client: must(dynamic.NewForConfig(cluster.Config))(t), pool: &unstructured.Unstructured{}}
	if err := yaml.Unmarshal(must(os.ReadFile("pool.yaml"))(t), f.pool); err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context(), cluster.Config, "default", logr.FromSlogHandler(slog.NewTextHandler(f, nil))); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		running.Wait()
		t.Logf("the controller's log:\n%s", f.logged())
	})
	return f
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.log.Write(line)
}

func (f *fixture) logged() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.log.String()
}

func (f *fixture) resource(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return f.client.Resource(resource).Namespace("default")
}

// edit replaces some of the pool's text.
func (f *fixture) edit(from, to string) {
	f.t.Helper()
	data := f.pool.Object["data"].(map[string]any)
	text := data["pool"].(string)
	if !strings.Contains(text, from) {
		f.t.Fatalf("no %s in:\n%s", from, text)
	}
	data["pool"] = strings.Replace(text, from, to, 1)
	f.patch(pools, string(must(json.Marshal(map[string]any{"data": data}))(f.t)))
}

func (f *fixture) deletePool(policy metav1.DeletionPropagation) {
	f.t.Helper()
	if err := f.resource(pools).Delete(f.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) count(resource schema.GroupVersionResource) int {
	f.t.Helper()
	return len(must(f.resource(resource).List(f.t.Context(), metav1.ListOptions{LabelSelector: poolLabel}))(f.t).Items)
}

func (f *fixture) awaitFinalizer(want bool) {
	f.t.Helper()
	f.poll("the finalizer", func() bool {
		return slices.Contains(get[corev1.ConfigMap](f, pools, name).Finalizers, finalizer) == want
	})
}

func (f *fixture) patch(resource schema.GroupVersionResource, patch string) {
	f.t.Helper()
	must(f.resource(resource).Patch(f.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "other"}))(f.t)
}

func (f *fixture) poll(what string, done func() bool) {
	f.t.Helper()
	err := wait.PollUntilContextTimeout(f.t.Context(), 50*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		f.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (f *fixture) await(what string, done func(*clusterv1.MachineDeployment) bool) (deployment *clusterv1.MachineDeployment) {
	f.t.Helper()
	f.poll(what, func() bool {
		if _, err := f.resource(deployments).Get(f.t.Context(), name, metav1.GetOptions{}); err != nil {
			return false
		}
		deployment = get[clusterv1.MachineDeployment](f, deployments, name)
		return done(deployment)
	})
	return deployment
}

func (f *fixture) awaitLog(text string) {
	f.t.Helper()
	f.poll(text, func() bool { return strings.Contains(f.logged(), text) })
}

func get[T any](f *fixture, resource schema.GroupVersionResource, name string) *T {
	f.t.Helper()
	var typed T
	object := must(f.resource(resource).Get(f.t.Context(), name, metav1.GetOptions{}))(f.t)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		f.t.Fatal(err)
	}
	return &typed
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
