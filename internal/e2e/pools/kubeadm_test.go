package pools_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/backendtest"
	"github.com/nodekit/nodekit/taints"
)

// joinFile completes a join configuration as its provider would, and writes it out.
// Given no socket, kubeadm would look for this machine's container runtime.
func joinFile(t *testing.T, apiVersion string, text []byte) string {
	t.Helper()
	var join map[string]any
	if err := json.Unmarshal(text, &join); err != nil {
		t.Fatal(err)
	}
	join["apiVersion"], join["kind"] = "kubeadm.k8s.io/"+apiVersion, "JoinConfiguration"
	join["discovery"] = map[string]any{"bootstrapToken": map[string]any{
		"apiServerEndpoint": "127.0.0.1:6443", "token": "abcdef.0123456789abcdef", "unsafeSkipCAVerification": true,
	}}
	node := join["nodeRegistration"].(map[string]any)
	node["name"], node["criSocket"] = "worker", "unix://"+filepath.Join(t.TempDir(), "absent.sock")
	text, err := yaml.Marshal(join)
	if err != nil {
		t.Fatal(err)
	}
	return writeFile(t, text)
}

func joinOf(t *testing.T, format kairos.Format, config []byte) []byte {
	t.Helper()
	var spec struct{ JoinConfiguration json.RawMessage }
	err := yaml.Unmarshal(config, &spec)
	if format == kairos.FormatCloudConfig {
		spec.JoinConfiguration, _, err = backendtest.CloudConfigJoin(config)
	}
	if err != nil {
		t.Fatal(err)
	}
	return spec.JoinConfiguration
}

// kubeletFlags returns the flags that follow from a join configuration as kubeadm itself reads it.
func kubeletFlags(t *testing.T, file string) []string {
	t.Helper()
	migrated := filepath.Join(t.TempDir(), "migrated.yaml")
	mustRun(t, "kubeadm", "config", "migrate", "--old-config="+file, "--new-config="+migrated)
	var join struct {
		NodeRegistration struct {
			KubeletExtraArgs []struct{ Name, Value string }
			Taints           []corev1.Taint
		}
	}
	if err := yaml.Unmarshal([]byte(readFile(t, migrated)), &join); err != nil {
		t.Fatal(err)
	}
	var flags, items []string
	for _, arg := range join.NodeRegistration.KubeletExtraArgs {
		flags = append(flags, "--"+arg.Name+"="+arg.Value)
	}
	for _, taint := range join.NodeRegistration.Taints {
		items = append(items, taint.ToString())
	}
	return append(flags, "--register-with-taints="+strings.Join(items, ","))
}

func TestKubeadm(t *testing.T) {
	for base, c := range map[string]struct {
		format     kairos.Format
		apiVersion string
	}{
		"capi-v1beta1":      {kairos.FormatCAPIV1Beta1, "v1beta3"},
		"capi-v1beta2":      {kairos.FormatCAPIV1Beta2, "v1beta4"},
		"cloud-config":      {kairos.FormatCloudConfig, "v1beta4"},
		"cloud-config-1.30": {kairos.FormatCloudConfig, "v1beta3"},
	} {
		merge := func(t *testing.T, r bootstrap.Registration) []byte {
			return joinOf(t, c.format, backendtest.Merge(t, kairos.Backend{Format: c.format}, kairosBase(t, base), r))
		}
		t.Run(base, func(t *testing.T) {
			forEachPool(t, func(t *testing.T, r bootstrap.Registration) {
				file := joinFile(t, c.apiVersion, merge(t, r))
				mustRun(t, "kubeadm", "config", "validate", "--config="+file)
				log, accepted := runKubelet(t, nil, kubeletFlags(t, file)...)
				if !accepted {
					t.Fatalf("the kubelet refuses its flags:\n%s", log)
				}
				var list []corev1.Taint
				for text := range strings.SplitSeq(parsedFlag(t, log, "register-with-taints"), ",") {
					taint, err := taints.Parse(text)
					if err != nil {
						t.Fatal(err)
					}
					list = append(list, taint)
				}
				if got := backendtest.Summary(backendtest.SplitLabels(parsedFlag(t, log, "node-labels")), list); got != withBase(r) {
					t.Errorf("the kubelet has %s, want %s", got, withBase(r))
				}
			})
			t.Run("the other version refuses this shape", func(t *testing.T) {
				other := map[string]string{"v1beta3": "v1beta4", "v1beta4": "v1beta3"}[c.apiVersion]
				file := joinFile(t, other, merge(t, backendtest.Register(t, "tier=db")))
				if output, ok := run(t, "kubeadm", "config", "validate", "--config="+file); ok || !strings.Contains(output, "kubeletExtraArgs") {
					t.Errorf("kubeadm says:\n%s", output)
				}
			})
		})
	}
}
