package labels_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/labels"
)

var path = field.NewPath("labels")

func faults(errs field.ErrorList) []string {
	var list []string
	for _, err := range errs {
		list = append(list, err.Field+" "+err.Origin)
	}
	return list
}

func TestRecordedKeys(t *testing.T) {
	data, err := os.ReadFile("testdata/label-keys.tsv")
	if err != nil {
		t.Fatal(err)
	}
	var policy labels.Policy
	for _, line := range strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")[1:] {
		column := strings.Split(line, "\t")
		key, valid, kubelet, synced, owner := column[0], column[1] == "yes", column[2] == "yes", column[4] == "yes", column[5]
		t.Run(key, func(t *testing.T) {
			wantRoute := labels.RouteNone
			if synced {
				wantRoute = labels.RouteMachine
			} else if kubelet {
				wantRoute = labels.RouteBootstrap
			}
			// Only a GPU pool owns "gpu", which package bootstrap sees to.
			owned := owner != "-" && key != "gpu" && !strings.Contains(owner, "administrator")
			var wantRule string
			switch {
			case !valid:
				wantRule = "label-key"
			case strings.HasPrefix(key, "node-role.kubernetes.io/"):
				wantRule = "label-role"
			case wantRoute == labels.RouteNone:
				wantRule = "label-no-route"
			case owned:
				wantRule = "label-owned"
			}

			var want []string
			if wantRule != "" {
				want = []string{"labels[" + key + "] " + wantRule}
			}
			if diff := cmp.Diff(want, faults(policy.Validate(map[string]string{key: "v"}, path))); diff != "" {
				t.Errorf("faults (-want +got):\n%s", diff)
			}
			if got := policy.Route(key); valid && got != wantRoute {
				t.Errorf("route is %s, want %s", got, wantRoute)
			}
		})
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	for _, tt := range []struct{ key, value, want string }{
		{"node-role.kubernetes.io/batch", "", `add "batch" to roles`},
		{"kubernetes.io/hostname", "a", "belongs to the kubelet"},
		{"topology.kubernetes.io/zone", "a", "belongs to the cloud controller"},
		{"cluster.x-k8s.io/set-name", "a", "belongs to Cluster API"},
		{"extensions.talos.dev/schematic", "a", "belongs to Talos"},
		{"nvidia.com/cuda.driver.major", "a", "belongs to GPU feature discovery"},
		// https://github.com/gravitational/gravity/issues/863
		{"app.kubernetes.io/part-of", "shop", "use node-restriction.kubernetes.io/part-of"},
		// https://github.com/stackabletech/agent/issues/195
		{"team", "ml,gpu=on", "contains ','"},
		{"team", strings.Repeat("a", 64), "is 64 characters long"},
		{"team", "-a", "does not start and end with"},
		{"Example.com/a", "", "not a lower-case domain"},
		{"a/b/c", "", "more than one '/'"},
		{"example.com/", "", "is empty"},
	} {
		errs := labels.Policy{}.Validate(map[string]string{tt.key: tt.value}, path)
		if len(errs) != 1 || !strings.Contains(errs[0].Error(), tt.want) || !strings.Contains(errs[0].Error(), "; fix: ") {
			t.Errorf("%s=%s: got %v, want one error with a fix that says %q", tt.key, tt.value, errs, tt.want)
		}
	}
}

// https://github.com/kubernetes/kubernetes/issues/109262
func TestEveryFaultIsReportedAndNothingTrimmed(t *testing.T) {
	got := faults(labels.Policy{}.Validate(map[string]string{"team": "ml/vision", "tier": " gold", "a b": "c d", "fine": ""}, path))
	want := []string{"labels[a b] label-key", "labels[a b] label-value", "labels[team] label-value", "labels[tier] label-value"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// https://github.com/kubernetes/autoscaler/issues/1949
func TestAcceleratorLabelIsAccepted(t *testing.T) {
	if errs := (labels.Policy{}).Validate(map[string]string{"cluster-api/accelerator": "l40s"}, path); errs != nil {
		t.Error(errs)
	}
}

func TestOptions(t *testing.T) {
	policy, errs := labels.NewPolicy(labels.Options{
		SyncLabels:  []string{`^app\.kubernetes\.io/`, "tier"},
		AllowKeys:   []string{"topology.kubernetes.io/*", "corp.example/open", "node-role.kubernetes.io/control-plane"},
		ReserveKeys: []string{"corp.example/*", "topology.kubernetes.io/region", "node-role.kubernetes.io/admin"},
	})
	if errs != nil {
		t.Fatal(errs)
	}
	for key, want := range map[string]string{
		"app.kubernetes.io/name":                "machine",
		"example.com/frontier":                  "machine", // patterns are not anchored
		"topology.kubernetes.io/zone":           "bootstrap",
		"topology.kubernetes.io/region":         "label-reserved",
		"topology.kubernetes.io/rack":           "label-no-route",
		"corp.example/open":                     "bootstrap",
		"corp.example/other":                    "label-reserved",
		"sub.corp.example/other":                "bootstrap",
		"node-role.kubernetes.io/control-plane": "label-role",
	} {
		got := string(policy.Route(key))
		if errs := policy.Validate(map[string]string{key: ""}, path); errs != nil {
			got = errs[0].Origin
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", key, got, want)
		}
	}
	got := faults(policy.ValidateRoles([]string{"control-plane", "admin"}, field.NewPath("roles")))
	if want := []string{"roles[1] label-reserved"}; !slices.Equal(got, want) {
		t.Errorf("roles: got %v, want %v", got, want)
	}
}

func TestBadOptions(t *testing.T) {
	_, errs := labels.NewPolicy(labels.Options{SyncLabels: []string{"a", "("}, AllowKeys: []string{"a b", "x"}, ReserveKeys: []string{"x", "*"}})
	want := []string{"allowKeys[0] policy-option", "reserveKeys[0] policy-option", "reserveKeys[1] policy-option", "syncLabels[1] policy-option"}
	if diff := cmp.Diff(want, faults(errs)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRoles(t *testing.T) {
	got := faults(labels.Policy{}.ValidateRoles([]string{"Ingress_Nginx", "", "a/b", "batch", "batch", "control-plane"}, field.NewPath("roles")))
	want := []string{"roles[1] role-name", "roles[2] role-name", "roles[4] role-duplicate", "roles[5] label-owned"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLimit(t *testing.T) {
	set, roles := map[string]string{}, []string{}
	for n := 1; n <= 101; n++ {
		set[fmt.Sprint("k", n)], roles = "", append(roles, fmt.Sprint("r", n))
		var want []string
		if n > 100 {
			want = []string{"labels too-many", "labels too-many"}
		}
		if got := faults(append(labels.Policy{}.Validate(set, path), labels.Policy{}.ValidateRoles(roles, path)...)); !slices.Equal(got, want) {
			t.Fatalf("%d entries: got %v, want %v", n, got, want)
		}
	}
}
