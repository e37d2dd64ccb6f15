package taints_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/taints"
)

var path = field.NewPath("taints")

func noSchedule(key, value string) corev1.Taint {
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
}

func TestValidate(t *testing.T) {
	type list = []corev1.Taint
	for name, tt := range map[string]struct {
		taints list
		faults []string
		says   string
	}{
		"two effects of one key": {taints: list{noSchedule("a", "b"), {Key: "a", Effect: "NoExecute"}}},
		"near the reserved domains": {taints: list{
			noSchedule("notkubernetes.io/a", ""), noSchedule("x-k8s.io/a", ""), noSchedule("kubernetes.io", ""), noSchedule("nvidia.com/gpu", ""),
		}},
		// https://github.com/kubernetes/kops/issues/5177
		"same key and effect": {
			taints: list{noSchedule("team", "a"), noSchedule("team", "b")}, faults: []string{"taints[1] taint-duplicate"},
			says: `"team=b:NoSchedule" has the key and effect of taints[0] ("team=a:NoSchedule")`,
		},
		"every part wrong": {
			taints: list{{Key: "a b", Value: "c,d", Effect: "Never", TimeAdded: &metav1.Time{}}},
			faults: []string{"taints[0].key taint-key", "taints[0].value taint-value", "taints[0].effect taint-effect", "taints[0].timeAdded taint-time-added"},
		},
		"no effect":         {taints: list{{Key: "a"}}, faults: []string{"taints[0].effect taint-effect"}, says: "needs an effect"},
		"lower-case effect": {taints: list{{Key: "a", Effect: "noschedule"}}, faults: []string{"taints[0].effect taint-effect"}, says: "write NoSchedule"},
		"cloud-style effect": {
			taints: list{{Key: "a", Effect: "PREFER_NO_SCHEDULE"}}, faults: []string{"taints[0].effect taint-effect"}, says: "write PreferNoSchedule",
		},
		"misspelt effect": {taints: list{{Key: "a", Effect: "NoExcute"}}, faults: []string{"taints[0].effect taint-effect"}, says: "write NoExecute"},
	} {
		t.Run(name, func(t *testing.T) {
			errs := taints.Policy{}.Validate(tt.taints, path)
			var got []string
			for _, err := range errs {
				got = append(got, err.Field+" "+err.Origin)
			}
			if !slices.Equal(got, tt.faults) {
				t.Fatalf("got %v, want %v", got, tt.faults)
			}
			if tt.says != "" && !strings.Contains(errs[0].Error(), tt.says) {
				t.Errorf("%q does not say %q", errs[0], tt.says)
			}
		})
	}
}

func TestReservedKeys(t *testing.T) {
	for key, owner := range map[string]string{
		"node.kubernetes.io/not-ready":                   "Kubernetes",
		"node-role.kubernetes.io/master":                 "Kubernetes",
		"node.cloudprovider.kubernetes.io/uninitialized": "Kubernetes",
		"k8s.io/a":                                         "Kubernetes",
		"node.cluster.x-k8s.io/uninitialized":              "Cluster API",
		"cluster.x-k8s.io/a":                               "Cluster API",
		"ToBeDeletedByClusterAutoscaler":                   "the cluster autoscaler",
		"DeletionCandidateOfClusterAutoscaler":             "the cluster autoscaler",
		"startup-taint.cluster-autoscaler.kubernetes.io/a": "the cluster autoscaler",
	} {
		list := []corev1.Taint{noSchedule(key, "")}
		errs := taints.Policy{}.Validate(list, path)
		if len(errs) != 1 || errs[0].Origin != "taint-reserved" || !strings.Contains(errs[0].Detail, "reserved for "+owner) {
			t.Errorf("%s: got %v, want it reserved for %s", key, errs, owner)
		}
		allowing, errs := taints.NewPolicy(taints.Options{AllowKeys: []string{key}})
		if errs = append(errs, allowing.Validate(list, path)...); errs != nil {
			t.Errorf("%s, allowed: %v", key, errs)
		}
	}
	reserving, _ := taints.NewPolicy(taints.Options{ReserveKeys: []string{"example.com/*"}})
	if errs := reserving.Validate([]corev1.Taint{noSchedule("example.com/a", "")}, path); len(errs) != 1 || errs[0].Origin != "taint-reserved" {
		t.Errorf("a key that the options reserve: %v", errs)
	}
	if _, errs := taints.NewPolicy(taints.Options{AllowKeys: []string{"a b"}}); len(errs) != 1 {
		t.Errorf("a bad option: %v", errs)
	}
}

func TestLimit(t *testing.T) {
	var list []corev1.Taint
	for i := range 101 {
		list = append(list, noSchedule(fmt.Sprint("k", i), ""))
	}
	if errs := (taints.Policy{}).Validate(list[:100], path); errs != nil {
		t.Errorf("100 taints: %v", errs)
	}
	if errs := (taints.Policy{}).Validate(list, path); len(errs) != 1 || errs[0].Origin != "too-many" {
		t.Errorf("101 taints: %v", errs)
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]corev1.Taint{
		"a=b:NoSchedule":                 noSchedule("a", "b"),
		"a:NoSchedule":                   noSchedule("a", ""),
		"a=:NoSchedule":                  noSchedule("a", ""),
		"example.com/a:PreferNoSchedule": {Key: "example.com/a", Effect: "PreferNoSchedule"},
		"k8s.io/a=010:NoExecute":         {Key: "k8s.io/a", Value: "010", Effect: "NoExecute"},
	} {
		if got, err := taints.Parse(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "a", "a=b", ":NoSchedule", "a=b=c:NoSchedule", "a:b:NoSchedule", " a:NoSchedule", "a:NoSchedule-", "a:noschedule"} {
		if got, err := taints.Parse(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a=b:NoSchedule", "example.com/a:NoExecute", "a=:PreferNoSchedule", "a=b=c::", "\xff:NoSchedule", "a:İoSchedule"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		taint, err := taints.Parse(text)
		if err != nil {
			return
		}
		if faults := append(validation.IsQualifiedName(taint.Key), validation.IsValidLabelValue(taint.Value)...); faults != nil {
			t.Fatalf("accepted %q: %v", text, faults)
		}
		if got, want := taints.Format(taint), strings.Replace(text, "=:", ":", 1); got != want || got != taint.ToString() {
			t.Fatalf("%q prints as %q", text, got)
		}
	})
}
