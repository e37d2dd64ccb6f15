package pools_test

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/bootstrap/capi"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/backendtest"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/testenv"
)

const nodeName = "worker"

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}

// contextT is a *testing.T or a *rapid.T.
type contextT interface {
	rapid.TB
	Context() context.Context
}

type cluster struct {
	admin dynamic.Interface
	// asNode has the identity of the kubelet of nodeName.
	asNode corev1client.NodeInterface
}

func TestAPIServer(t *testing.T) {
	server := testenv.Start(t, testenv.Options{CRDs: testenv.ClusterAPICRDs(t)})
	node, _ := server.User(t, "system:node:"+nodeName, "system:nodes")
	server.Config.WarningHandler, node.WarningHandler = rest.NoWarnings{}, rest.NoWarnings{}
	c := cluster{admin: dynamic.NewForConfigOrDie(server.Config), asNode: kubernetes.NewForConfigOrDie(node).CoreV1().Nodes()}

	t.Run("a node registers with what each backend wrote", c.testRegistration)
	t.Run("the server refuses what the policy refuses", c.testRefusals)
	t.Run("label keys", c.testLabelKeys)
	t.Run("KubeadmConfigTemplate", c.testTemplates)
	t.Run("MachineDeployment", c.testMachineDeployment)
	t.Run("a node cannot taint itself later", c.testLateTaint) // last, since it stores the Node
}

func newNode(labels map[string]string, taints []corev1.Taint) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: labels}, Spec: corev1.NodeSpec{Taints: taints}}
}

func (c cluster) testRegistration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := registrations.Draw(t, "registration")
		for backend, read := range readers {
			config, err := backend.Render(r)
			if err != nil {
				t.Fatal(err)
			}
			labels, taints, err := read(config)
			if err != nil {
				t.Fatal(err)
			}
			node, err := c.asNode.Create(t.Context(), newNode(labels, taints), dryRun)
			if err != nil {
				t.Fatalf("%#v: %v", backend, err)
			}
			// Admission marks every new Node as not ready.
			want := backendtest.Summary(r.Labels(), append(r.Taints(), corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}))
			if got := backendtest.Summary(node.Labels, node.Spec.Taints); got != want {
				t.Fatalf("%#v: the Node has %s, want %s", backend, got, want)
			}
		}
	})
}

func (c cluster) testRefusals(t *testing.T) {
	pools := bootstraptest.InvalidPool()
	rapid.Check(t, func(t *rapid.T) {
		pool := pools.Draw(t, "pool")
		_, errs := bootstrap.Policy{}.Resolve(pool, nil)
		if len(errs) != 1 {
			t.Fatalf("want one fault, got %v", errs)
		}
		// The node is given every label that Cluster API does not sync, and any role that is written as a label.
		labels := maps.Clone(pool.Labels)
		for key := range synced(pool.Labels) {
			if !strings.HasPrefix(key, rules.RolePrefix) {
				delete(labels, key)
			}
		}
		_, err := c.asNode.Create(t.Context(), newNode(labels, pool.Taints), dryRun)
		agrees := err == nil // the other rules are ours alone, or the kubelet's
		switch errs[0].Origin {
		case rules.LabelNoRoute, rules.LabelRole:
			agrees = apierrors.IsForbidden(err)
		case rules.LabelKey, rules.LabelValue, rules.TaintKey, rules.TaintValue, rules.TaintEffect, rules.TaintDuplicate:
			agrees = apierrors.IsInvalid(err)
		}
		if !agrees {
			t.Fatalf("we say %v, and the server %v", errs, err)
		}
	})
}

// This is why the Talos backend never writes machine.nodeTaints.
// https://github.com/siderolabs/talos/issues/8193
func (c cluster) testLateTaint(t *testing.T) {
	node, err := c.asNode.Create(t.Context(), newNode(nil, nil), metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	node.Labels = map[string]string{"tier": "db"}
	tainted := node.DeepCopy()
	tainted.Spec.Taints = append(tainted.Spec.Taints, corev1.Taint{Key: "tier", Value: "db", Effect: corev1.TaintEffectNoSchedule})
	if _, err := c.asNode.Update(t.Context(), tainted, metav1.UpdateOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("an update with a label and a taint gives %v", err)
	}
	if _, err := c.asNode.Update(t.Context(), node, metav1.UpdateOptions{}); err != nil {
		t.Errorf("an update with the label alone gives %v", err)
	}
}

// createTemplate sends a spec to the CRD of a format, read as kubectl would read it.
func (c cluster) createTemplate(t contextT, format kairos.Format, name string, text []byte) error {
	var spec map[string]any
	if err := backendtest.Decode(text, &spec); err != nil {
		t.Fatal(err)
	}
	version := schema.GroupVersion{Group: "bootstrap.cluster.x-k8s.io", Version: strings.TrimPrefix(string(format), "capi-")}
	_, err := c.admin.Resource(version.WithResource("kubeadmconfigtemplates")).Namespace("default").Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": version.String(), "kind": "KubeadmConfigTemplate",
		"metadata": map[string]any{"name": name}, "spec": map[string]any{"template": map[string]any{"spec": spec}},
	}}, dryRun)
	return err
}

func (c cluster) testTemplates(t *testing.T) {
	for _, format := range []kairos.Format{kairos.FormatCAPIV1Beta1, kairos.FormatCAPIV1Beta2} {
		backend, base := kairos.Backend{Format: format}, kairosBase(t, string(format))
		t.Run(string(format), rapid.MakeCheck(func(t *rapid.T) {
			r := registrations.Draw(t, "registration")
			fragment, err := backend.Render(r)
			if err != nil {
				t.Fatal(err)
			}
			for _, spec := range [][]byte{fragment, backendtest.Merge(t, backend, base, r)} {
				if err := c.createTemplate(t, format, r.TemplateName("pool"), spec); err != nil {
					t.Fatalf("%v:\n%s", err, spec)
				}
			}
		}))
	}

	// The largest pool that Render takes is the largest that the CRD takes.
	var labels, taints []string
	for i := range 100 {
		labels, taints = append(labels, "label"+strconv.Itoa(1000+i)+"="), append(taints, "t"+strconv.Itoa(i)+":NoSchedule")
	}
	largest, err := kairos.Backend{}.Render(backendtest.Register(t, strings.Join(labels[:93], ",")+"vv", taints...))
	if err != nil {
		t.Fatal(err)
	}
	for name, control := range map[string]struct {
		format     kairos.Format
		spec, want string
	}{
		"at both limits":     {kairos.FormatCAPIV1Beta2, string(largest), ""},
		"one more byte":      {kairos.FormatCAPIV1Beta2, strings.Replace(string(largest), "=vv", "=vvv", 1), "1024"},
		"one more taint":     {kairos.FormatCAPIV1Beta2, string(largest) + "      - {key: more, effect: NoSchedule}\n", "100"},
		"two node-labels":    {kairos.FormatCAPIV1Beta2, strings.Replace(string(largest), "Args:\n", "Args:\n      - {name: node-labels, value: a=b}\n", 1), "unique"},
		"a list for v1beta1": {kairos.FormatCAPIV1Beta1, string(largest), "kubeletExtraArgs"},
	} {
		t.Run(name, func(t *testing.T) {
			err := c.createTemplate(t, control.format, "pool", []byte(control.spec))
			if (err == nil) != (control.want == "") || err != nil && !strings.Contains(err.Error(), control.want) {
				t.Errorf("got %v, want %q", err, control.want)
			}
		})
	}
}

// One stored MachineDeployment is updated with each generated pool in turn, as a controller would do.
func (c cluster) testMachineDeployment(t *testing.T) {
	client := c.admin.Resource(clusterv1.GroupVersion.WithResource("machinedeployments")).Namespace("default")
	md := &clusterv1.MachineDeployment{}
	if err := backendtest.Decode([]byte(`
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: pool, annotations: {capacity.cluster-autoscaler.kubernetes.io/cpu: "4"}}
spec:
  clusterName: demo
  selector: {matchLabels: {cluster.x-k8s.io/cluster-name: demo}}
  template:
    metadata: {labels: {cluster.x-k8s.io/cluster-name: demo}}
    spec:
      clusterName: demo
      bootstrap: {dataSecretName: pool}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: KubevirtMachineTemplate, name: pool}
`), md); err != nil {
		t.Fatal(err)
	}
	store := func(t contextT) {
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(md)
		if err != nil {
			t.Fatal(err)
		}
		stored := &unstructured.Unstructured{Object: object}
		if md.ResourceVersion == "" {
			stored, err = client.Create(t.Context(), stored, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		} else {
			stored, err = client.Update(t.Context(), stored, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
		}
		if err != nil {
			t.Fatal(err)
		}
		md = &clusterv1.MachineDeployment{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, md); err != nil {
			t.Fatal(err)
		}
	}
	store(t)
	pools := bootstraptest.ValidPool()
	rapid.Check(t, func(t *rapid.T) {
		layout := backendtest.Resolve(t, pools.Draw(t, "pool"))
		if err := capi.SetV1Beta2(md, layout); err != nil {
			t.Fatal(err)
		}
		store(t)
		if got := synced(md.Spec.Template.Labels); !maps.Equal(got, layout.MachineLabels) || len(md.Spec.Template.Labels) != len(got)+1 {
			t.Fatalf("the template has %v, want the cluster's name and %v", md.Spec.Template.Labels, layout.MachineLabels)
		}
		annotations := maps.Clone(md.Annotations)
		delete(annotations, capi.KeysAnnotation)
		layout.Annotations["capacity.cluster-autoscaler.kubernetes.io/cpu"] = "4"
		if !maps.Equal(annotations, layout.Annotations) {
			t.Fatalf("the annotations are %v, want %v", annotations, layout.Annotations)
		}
	})
}
