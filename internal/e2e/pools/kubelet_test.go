package pools_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// onlyMaxPodsError is the kubelet's whole error for a config whose only
// fault is the negative maxPods that runKubelet sets.
var onlyMaxPodsError = regexp.MustCompile(`failed to validate kubelet configuration, error: invalid configuration: maxPods \(--max-pods\) -1 must not be a negative number, path`)

// runKubelet has the kubelet parse and validate its flags and a config, and reports
// whether it took both.
//
// The kubelet has no dry run, and must never manage this machine. A negative maxPods
// ends it in its last validation, which lists every fault and comes before it sets
// anything up. Should that ever pass, its kubeconfig does not exist, its folders are
// temporary and its ports are off.
func runKubelet(t *testing.T, config map[string]any, flags ...string) (log string, accepted bool) {
	t.Helper()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	whole := map[string]any{}
	maps.Copy(whole, config)
	maps.Copy(whole, map[string]any{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"maxPods":      -1,
		"enableServer": false, "address": "127.0.0.1", "healthzPort": 0, "readOnlyPort": 0,
		"containerRuntimeEndpoint": "unix://" + in("absent.sock"), "volumePluginDir": in("plugins"), "podLogsDir": in("logs"),
		"makeIPTablesUtilChains": false, "cgroupsPerQOS": false, "enforceNodeAllocatable": []string{"none"},
	})
	text, err := json.Marshal(whole)
	if err != nil {
		t.Fatal(err)
	}
	log, _ = run(t, "kubelet", append(flags,
		"--config="+writeFile(t, text), "--max-pods=-1", "--kubeconfig="+in("absent"), "--root-dir="+in("root"), "--cert-dir="+in("pki"), "--v=1")...)
	if strings.Contains(log, "Kubelet version") {
		t.Fatalf("the kubelet went past its validation:\n%s", log)
	}
	// On an unknown field the kubelet only warns, and decodes again leniently.
	return log, onlyMaxPodsError.MatchString(log) && !strings.Contains(log, "lenient decoding")
}

// parsedFlag returns a flag's value as the kubelet logs it after parsing.
func parsedFlag(t *testing.T, log, name string) string {
	t.Helper()
	match := regexp.MustCompile(`FLAG: --` + name + `=(".*")`).FindStringSubmatch(log)
	if match == nil {
		t.Fatalf("the kubelet did not log --%s:\n%s", name, log)
	}
	value, err := strconv.Unquote(match[1])
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestKubeletCheckCanFail(t *testing.T) {
	type object = map[string]any
	taint := func(item any) object { return object{"registerWithTaints": []any{item}} }
	for name, c := range map[string]struct {
		config object
		flags  []string
		want   string
	}{
		"taint as text":    {config: taint("a=b:NoSchedule"), want: "cannot unmarshal string"},
		"value as boolean": {config: taint(object{"key": "a", "value": true, "effect": "NoSchedule"}), want: "cannot unmarshal bool"},
		"bad effect":       {config: taint(object{"key": "a", "effect": "noschedule"}), want: "invalid taint"},
		"misspelt field":   {config: object{"registerWithTaint": []any{}}, want: "lenient decoding"},
		"role":             {flags: []string{"--node-labels=node-role.kubernetes.io/batch="}, want: "unknown 'kubernetes.io' or 'k8s.io' labels"},
		"taint twice":      {flags: []string{"--register-with-taints=a=1:NoSchedule,a=2:NoSchedule"}, want: "duplicated taints"},
	} {
		t.Run(name, func(t *testing.T) {
			if log, accepted := runKubelet(t, c.config, c.flags...); accepted || !strings.Contains(log, c.want) {
				t.Errorf("accepted: %t; want a refusal with %q:\n%s", accepted, c.want, log)
			}
		})
	}
}

// Merge relies on these rules of the kubelet when it refuses or combines extra arguments.
func TestKubeletFlagParsing(t *testing.T) {
	broken := map[string]any{"registerWithTaints": []any{map[string]any{"key": "a", "effect": "Never"}}}
	log, accepted := runKubelet(t, broken, "--register_with_taints=b:NoSchedule", "--node_labels= a = 1,bare,,c=1", "--node-labels=c=2")
	if !accepted {
		t.Fatalf("the flag did not replace the config's taints:\n%s", log)
	}
	if got := parsedFlag(t, log, "node-labels"); got != "a=1,bare=,c=2" {
		t.Errorf("the kubelet read the labels as %s", got)
	}
}
