package talos_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/backendtest"
)

var backend114 = talos.Backend{Format: talos.FormatV1_14}

// read114 reads only the two documents, which the pinned machinery does not know.
func read114(config []byte) (labels map[string]string, taints []corev1.Taint, err error) {
	for text := range strings.SplitSeq(string(config), "---\n") {
		var document struct {
			APIVersion string            `json:"apiVersion"`
			Kind       string            `json:"kind"`
			Image      string            `json:"image"`
			Labels     map[string]string `json:"labels"`
			Config     struct {
				Taints []corev1.Taint `json:"registerWithTaints"`
			} `json:"config"`
		}
		if !strings.Contains(text, "kind: Kube") {
			continue
		}
		if err := backendtest.Decode([]byte(text), &document); err != nil {
			return nil, nil, err
		}
		if document.Kind == "KubeNodeConfig" {
			labels = document.Labels
		} else {
			taints = document.Config.Taints
		}
	}
	return labels, taints, nil
}

func TestConformanceOn114(t *testing.T) {
	base := machine + nodeDocument + "labels: {rack: r1}\n" + kubeletDocument + "image: kubelet:v1.36.3\nconfig: {}\n"
	bootstraptest.Run(t, bootstraptest.Subject{Backend: backend114, Base: []byte(base), Read: read114})
}

func TestMergeFollowsEachDocument(t *testing.T) {
	const (
		oldLabels = "  nodeLabels:\n    \"tier\": \"db\"\n"
		oldTaints = "  kubelet:\n    extraConfig:\n      registerWithTaints:\n        - key: \"hold\"\n          effect: \"NoExecute\"\n"
		newLabels = "labels:\n  \"tier\": \"db\"\n"
		newTaints = "config:\n  registerWithTaints:\n    - key: \"hold\"\n      effect: \"NoExecute\"\n"
	)
	for base, want := range map[string]string{
		machine:                                  machine + oldLabels + oldTaints,
		machine + nodeDocument:                   machine + oldTaints + nodeDocument + newLabels,
		machine + kubeletDocument:                machine + oldLabels + kubeletDocument + newTaints,
		machine + kubeletDocument + nodeDocument: machine + kubeletDocument + newTaints + nodeDocument + newLabels,
	} {
		for _, backend := range []talos.Backend{backend, backend114} {
			got := backendtest.Merge(t, backend, base, backendtest.Register(t, "tier=db", "hold:NoExecute"))
			if diff := cmp.Diff(want, string(got)); diff != "" {
				t.Errorf("%+v:\n%s", backend, diff)
			}
		}
	}
}

func TestNodeTaintsWorkOn114(t *testing.T) {
	const old = machine + "  nodeTaints: {a: NoSchedule}\n"
	r := backendtest.Register(t, "tier=db", "tier=db:NoSchedule")
	backendtest.Merge(t, backend114, old, r)
	backendtest.Merge(t, backend, old+kubeletDocument, r)
	backendtest.Merge(t, backend, machine+nodeDocument+"taints: {a: NoSchedule, tier: 'db:NoSchedule'}", r)

	// Beside this argument, Talos does not pass them to the kubelet.
	labels := backendtest.Register(t, "tier=db")
	withArgument := old + kubeletDocument + "extraArgs:\n  register-with-taints: b=1:NoSchedule"
	backendtest.WantRefusal(t, backend, withArgument, labels, "base:3: machine.nodeTaints:", "NodeRestriction")
	backendtest.Merge(t, backend, withArgument+",a:NoSchedule", labels)
}

func TestUnknownFormat(t *testing.T) {
	unknown, r := talos.Backend{Format: "1.14"}, backendtest.Register(t, "tier=db")
	_, renderErr := unknown.Render(r)
	_, mergeErr := unknown.Merge([]byte(machine), r)
	for _, err := range []error{renderErr, mergeErr} {
		if err == nil || !strings.Contains(err.Error(), "use talos-v1alpha1 or talos-1.14") {
			t.Errorf("got %v", err)
		}
	}
}
