package kairos_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/backendtest"
	"github.com/nodekit/nodekit/taints"
)

const (
	atArgs   = "joinConfiguration.nodeRegistration.kubeletExtraArgs"
	atTaints = "joinConfiguration.nodeRegistration.taints"
	argMap   = "kubeletExtraArgs: {token: SECRET}"
	argList  = "kubeletExtraArgs: [{name: token, value: SECRET}]"
)

func repeat(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

var refusals = map[string]struct {
	backend            kairos.Backend
	base, place, cause string
}{
	"taints flag in a map":  {v1beta1, node("kubeletExtraArgs: {register-with-taints: 'SECRET:NoSchedule'}"), "base:3: " + atArgs + ".register-with-taints:", "replaces"},
	"taints flag in a list": {v1beta2, node("kubeletExtraArgs:", "- {name: register_with_taints, value: ''}"), "base:4: " + atArgs + "[0]:", "replaces"},
	"taints flag in config": {
		cloud, cloudConfig("v1.34.3", node("kubeletExtraArgs:", "- name: register-with-taints")), "base:10: cluster.config." + atArgs + "[0]:", "replaces",
	},
	"taints in the kubelet's config": {
		cloud, cloudConfig("v1.34.3", "kubeletConfiguration: {registerWithTaints: [{key: a}]}"), "base:7: cluster.config.kubeletConfiguration.registerWithTaints:", "replace",
	},
	"no registration": {v1beta1, node("kubeletExtraArgs: {register-node: 'false'}"), "base:3:", "does not create its Node"},
	"control plane":   {v1beta2, "joinConfiguration: {controlPlane: {}}", "base:1: " + atTaints + ":", "control-plane"},

	// https://github.com/kubernetes-sigs/cluster-api/issues/1719
	"role in node-labels":    {v1beta1, node("kubeletExtraArgs: {node-labels: 'node-role.kubernetes.io/batch='}"), "base:3:", "would not start"},
	"invalid label":          {v1beta1, node("kubeletExtraArgs: {node-labels: 'a=1,b=SECRET/'}"), "base:3:", "label 2 of node-labels"},
	"node-labels not text":   {v1beta1, node("kubeletExtraArgs: {node-labels: {a: SECRET}}"), "base:3:", "must be a string"},
	"node-labels that clash": {v1beta2, node("kubeletExtraArgs:", "- {name: node-labels, value: a=SECRET}", "- {name: node-labels, value: a=2}"), "base:5:", "different values"},
	"argument as text":       {v1beta2, node("kubeletExtraArgs: [--token=SECRET]"), "base:3: " + atArgs + "[0]:", "not an argument"},
	"argument misspelt":      {v1beta2, node("kubeletExtraArgs: [{name: node-labels, Value: SECRET}]"), "base:3:", "not an argument"},

	// https://github.com/kubernetes/kops/issues/5177
	"taint with another value": {v1beta2, node("taints: [{key: tier, value: SECRET, effect: NoSchedule}]"), "base:3: " + atTaints + "[0]:", "tier=db:NoSchedule and another value"},
	"taint twice":              {v1beta1, node("taints: [{key: a, effect: NoExecute}, {key: a, effect: NoExecute}]"), "base:3: " + atTaints + "[1]:", atTaints + "[0]"},
	"taint with a boolean":     {v1beta2, node("taints: [{key: a, value: on, effect: NoExecute}]"), "base:3: " + atTaints + "[0].value:", "quote it"},
	"taint with a bad effect":  {v1beta2, node("taints: [{key: a, effect: noschedule}]"), "base:3:", "no valid effect"},
	"101 taints":               {v1beta2, node("taints: [" + repeat(100, "{key: k%d, effect: NoExecute}") + "]"), "base:3: " + atTaints + ":", "101 taints"},
	"101 taints in v1beta1":    {v1beta1, node("taints: [" + repeat(100, "{key: k%d, effect: NoExecute}") + "]"), "base:3:", "101 taints"},
	"101 arguments":            {v1beta2, node("kubeletExtraArgs: [" + repeat(100, "{name: a%d, value: b}") + "]"), "base:3:", "100 arguments"},
	"labels too long together": {v1beta2, node("kubeletExtraArgs: [{name: node-labels, value: '" + repeat(102, "label%03d=") + "'}]"), "base:3:", "1027 bytes"},

	"map in v1beta2":        {v1beta2, node(argMap), "base:3: " + atArgs + ":", "use the format capi-v1beta1"},
	"list in v1beta1":       {v1beta1, node(argList), "base:3: " + atArgs + ":", "use the format capi-v1beta2"},
	"map from 1.31":         {cloud, cloudConfig("v1.31.0", node(argMap)), "base:9: cluster.config." + atArgs + ":", "must be a list from Kubernetes 1.31"},
	"list before 1.31":      {cloud, cloudConfig("v1.30.14", node(argList)), "base:9:", "must be a map before Kubernetes 1.31"},
	"list in a 1.31 alpha":  {cloud, cloudConfig("v1.31.0-alpha.1", node(argList)), "base:9:", "must be a map"},
	"short version":         {cloud, cloudConfig("1.30", ""), "base:6: cluster.config.clusterConfiguration.kubernetesVersion:", "exits"},
	"no version":            {cloud, cloudConfig("", ""), "base:6: cluster.config.clusterConfiguration.kubernetesVersion:", "exits"},
	"no config":             {cloud, "cluster:\n  cluster_token: SECRET\n", "base:1: cluster.config.clusterConfiguration.kubernetesVersion:", "exits"},
	"no cluster":            {cloud, "#cloud-config\nusers: [{passwd: SECRET}]", "base:2: cluster:", "no cluster section"},
	"first control plane":   {cloud, "cluster:\n  role: init\n", "base:2: cluster.role:", "not worker"},
	"config as a map":       {cloud, "cluster:\n  config:\n    token: SECRET\n", "base:2: cluster.config:", "config: |"},
	"broken config":         {cloud, cloudConfig("v1.34.3", "token: SECRET\ntoken: SECRET"), "base:8: cluster.config:", "also on line 7"},
	"two configs in one":    {cloud, cloudConfig("v1.34.3", "---\ntoken: SECRET"), "base:8: cluster.config:", "second document"},
	"wrong case":            {cloud, cloudConfig("v1.34.3", "JoinConfiguration: {}"), "base:7: cluster.config.JoinConfiguration:", "write joinConfiguration"},
	"alias bomb in config":  {cloud, cloudConfig("v1.34.3", "a: &a ["+repeat(500, "%d")+"]\nb: ["+strings.Repeat("*a,", 500)+"]"), "base:7: cluster.config:", "the limit"},
	"whole template":        {v1beta2, "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KubeadmConfigTemplate\n", "base:1: apiVersion:", "give the spec.template.spec"},
	"cloud-config for CAPI": {v1beta2, cloudConfig("v1.34.3", ""), "base:2: cluster:", "use the format cloud-config"},
	"misspelt section":      {v1beta1, "joinConfig: {token: SECRET}", "base:1: joinConfig:", "not a field"},
	"two documents":         {v1beta2, "files: []\n---\nfiles: []", "base:3:", "second document"},
	"section as text":       {v1beta2, "joinConfiguration: SECRET", "base:1: joinConfiguration:", "must be a map"},
	"unknown format":        {kairos.Backend{Format: "k3s"}, "", `unknown Kairos format "k3s"`, "cloud-config"},
}

func TestMergeRefuses(t *testing.T) {
	r := backendtest.Register(t, "tier=db", "tier=db:NoSchedule")
	for name, c := range refusals {
		t.Run(name, func(t *testing.T) { backendtest.WantRefusal(t, c.backend, c.base, r, c.place, c.cause) })
	}
}

func TestCloudProviderAddsItsOwnTaint(t *testing.T) {
	const key = "node.cloudprovider.kubernetes.io/uninitialized"
	allowed, _ := taints.NewPolicy(taints.Options{AllowKeys: []string{key}})
	layout, errs := bootstrap.Policy{Taints: allowed}.Resolve(bootstrap.Pool{Taints: []corev1.Taint{{Key: key, Effect: "NoSchedule"}}}, nil)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	backendtest.WantRefusal(t, v1beta1, node("kubeletExtraArgs: {cloud-provider: external}"), layout.Registration, "base:3:", "a second time")
}

func TestRenderLimits(t *testing.T) {
	labels := repeat(93, "label%04d=") + "vv" // 1,024 bytes
	if _, err := v1beta2.Render(backendtest.Register(t, labels)); err != nil || len(labels) != 1024 {
		t.Errorf("%d bytes: %v", len(labels), err)
	}
	over := backendtest.Register(t, labels+"v")
	if out, err := v1beta2.Render(over); out != nil || err == nil || !strings.Contains(err.Error(), "1025 bytes") {
		t.Errorf("got %v and:\n%s", err, out)
	}
	for _, backend := range []kairos.Backend{v1beta1, cloud} {
		if _, err := backend.Render(over); err != nil {
			t.Errorf("%s: %v", backend.Format, err)
		}
	}
	if _, err := (kairos.Backend{Format: "k3s"}).Render(bootstrap.Registration{}); err == nil {
		t.Error("an unknown format was accepted")
	}
}
