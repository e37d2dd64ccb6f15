package embed

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/rules"
)

// poolLocation is one of the two ways in which Cozystack holds a pool.
type poolLocation struct {
	kind string
	path *field.Path
	spec func(values object) object
}

var poolLocations = []poolLocation{
	{"KubernetesNodes", field.NewPath("spec"), func(values object) object { return values }},
	{"Kubernetes", field.NewPath("spec", "nodeGroups").Key("gpu"), func(values object) object {
		return object{"nodeGroups": object{"md0": object{"roles": []string{"worker"}}, "gpu": values, "unset": nil}}
	}},
}

// refusal returns the policy's own message, or "" for success. A CEL error denies a
// request too, and must not be taken for a verdict.
func refusal(err error) (string, error) {
	if err == nil {
		return "", nil
	}
	_, message, _ := strings.Cut(err.Error(), "denied request: ")
	if !apierrors.IsInvalid(err) || !ruleInMessage.MatchString(message) {
		return "", fmt.Errorf("not a verdict of the policy: %w", err)
	}
	return message, nil
}

func (s server) testPolicyParity(t *testing.T) {
	for _, b := range batches(t) {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			namespace, policy := "parity-"+b.name, b.options.policy(t)
			s.createNamespace(t, namespace)
			s.installPolicy(t, namespace, b.options)
			for i, p := range b.pools {
				// The two kinds share their rules, so one pool in five is enough for the second.
				for _, location := range poolLocations[:1+i%5/4] {
					message, err := refusal(s.dryRunCreate(t.Context(), application(t, location.kind, namespace, "pool", location.spec(p.values))))
					if err == nil {
						err = checkRefusal(policy, p, location.path, message)
					}
					if err != nil {
						t.Fatalf("%v\n%s: %s\npolicy: %s", err, location.kind, p, message)
					}
				}
			}
		})
	}
}

func checkRefusal(policy bootstrap.Policy, p testPool, path *field.Path, message string) error {
	if p.pool == nil {
		if message == "" {
			return errors.New("a value of the wrong type is accepted")
		}
		return nil
	}
	_, errs := policy.Resolve(*p.pool, path)
	if (message != "") != (len(errs) > 0) {
		return fmt.Errorf("the verdicts differ; Go: %v", errs)
	}
	if strings.HasSuffix(message, "...") {
		return nil // cut to the server's limit
	}
	return sameFaults(message, errs, strings.NewReplacer("\n", " ").Replace)
}

func (s server) testPolicyUpdates(t *testing.T) {
	const (
		a     = "{key: a, effect: NoSchedule}"
		b     = "{key: b, effect: NoSchedule}"
		bad   = "{key: node.kubernetes.io/x, effect: NoSchedule}"
		gpus  = "gpus: [{name: a/b}]"
		worst = `roles: [a b, 1, c, c], labels: {kubernetes.io/os: x, a: true, gpu: x}, taints: [` + bad + `, text, ` + a + `, ` + a + `], ` + gpus
	)
	many := func(n int, prefix string) string {
		return strings.Trim(string(toJSON(t, newTestPool(fullPool(n, prefix), 0).values)), "{}")
	}
	cases := []struct{ name, from, to, want string }{
		{"nothing changes", worst, worst, ""},
		{"another field changes", worst, worst + ", maxReplicas: 3", ""},
		{"all is repaired", worst, "labels: {a: b}", ""},
		{"a role beside bad ones", "roles: [a b, 1, c, c]", "roles: [d, c, 1, a b, c]", ""},
		{"a bad role beside an old one", "roles: [a b]", "roles: [a b, c d]", "roles[1]: "},
		{"a role is repeated", "roles: [a]", "roles: [a, a]", rules.RoleDuplicate},
		{"a role is repeated once more", "roles: [a, a]", "roles: [a, a, a]", rules.RoleDuplicate},
		{"a label beside bad ones", "labels: {kubernetes.io/os: x, a: true}", "labels: {kubernetes.io/os: x, a: true, b: c}", ""},
		{"a bad label beside an old one", "labels: {a: true}", "labels: {a: true, b: true}", "labels[b]: "},
		{"a bad key's value changes", "labels: {kubernetes.io/os: x}", "labels: {kubernetes.io/os: z}", rules.LabelOwned},
		{"a good label turns bad", "labels: {a: b}", "labels: {a: b c}", rules.LabelValue},
		{"GPUs come to a gpu label", "labels: {gpu: x}", "labels: {gpu: x}, " + gpus, rules.LabelOwned},
		{"a gpu label comes to GPUs", gpus, "labels: {gpu: x}, " + gpus, rules.LabelOwned},
		{"an old gpu label changes", "labels: {gpu: x}, " + gpus, "labels: {gpu: z}, " + gpus, rules.LabelOwned},
		{"a taint before bad ones", "taints: [" + bad + ", text, " + a + ", " + a + "]", "taints: [" + b + ", " + bad + ", text, " + a + ", " + a + "]", ""},
		{"a bad taint beside an old one", "taints: [" + bad + "]", "taints: [" + bad + ", {key: c}]", "taints[1].effect: "},
		{"a bad taint changes", "taints: [" + bad + "]", "taints: [{key: node.kubernetes.io/x, effect: NoExecute}]", rules.TaintReserved},
		{"a taint is repeated", "taints: [" + a + "]", "taints: [" + a + ", " + a + "]", rules.TaintDuplicate},
		{"a clash before an old taint", "taints: [" + a + "]", "taints: [{key: a, value: v, effect: NoSchedule}, " + a + "]", rules.TaintDuplicate},
		{"wrong types stay", "roles: a, labels: [a], taints: a, gpus: 1", "roles: a, labels: [a], taints: a, gpus: 1, maxReplicas: 3", ""},
		{"wrong types are repaired", "roles: a, labels: [a], taints: a, gpus: 1", "roles: [a], labels: {a: b}, taints: [" + a + "], " + gpus, ""},
		{"a wrong type changes", "labels: [a]", "labels: [b]", "labels: it is not a map"},
		{"too many shrink", many(103, ""), many(102, ""), ""},
		{"too many grow", many(102, ""), many(103, ""), rules.TooMany},
		{"too many change", many(103, ""), many(102, "x"), rules.TooMany},
	}
	const namespace = "updates"
	s.createNamespace(t, namespace)
	version := func(location poolLocation, i int, values string) *unstructured.Unstructured {
		return application(t, location.kind, namespace, fmt.Sprint("pool-", i), location.spec(fromYAML(t, "{"+values+"}")))
	}
	stored := map[string][]*unstructured.Unstructured{}
	for _, location := range poolLocations {
		for i, c := range cases {
			item := version(location, i, c.from)
			s.create(t, item)
			stored[location.kind] = append(stored[location.kind], item)
		}
	}
	s.installPolicy(t, namespace, options{})

	for _, location := range poolLocations {
		for i, c := range cases {
			t.Run(location.kind+"/"+c.name, func(t *testing.T) {
				item := stored[location.kind][i].DeepCopy()
				item.Object["spec"] = version(location, i, c.to).Object["spec"]
				item.SetAnnotations(map[string]string{"edited": "yes"})
				message, err := refusal(s.Update(t.Context(), item, client.DryRunAll))
				if err != nil || (message == "") != (c.want == "") || !strings.Contains(message, c.want) {
					t.Errorf("got %q, %v; want %q", message, err, c.want)
				}
			})
		}
	}
	t.Run("a bad pool under a new name", func(t *testing.T) {
		item := stored["Kubernetes"][0].DeepCopy()
		groups := item.Object["spec"].(object)["nodeGroups"].(object)
		groups["copy"] = groups["gpu"]
		wantError(t, s.Update(t.Context(), item), "spec.nodeGroups[copy].roles[0]: ")
	})
	t.Run("a bad pool is deleted", func(t *testing.T) {
		if err := s.Delete(t.Context(), stored["KubernetesNodes"][0]); err != nil {
			t.Error(err)
		}
	})
}

// longestPool has the most and the longest keys and values, in the domain that costs
// the policy the most to accept. Each is padded with the given letter.
func longestPool(letter string) bootstrap.Pool {
	padding := strings.Repeat(letter, 55)
	pool := fullPool(rules.MaxEntries, strings.Repeat("d", 222)+".node-restriction.kubernetes.io/"+padding)
	for i := range pool.Taints {
		pool.Roles[i] = padding + pool.Roles[i]
		pool.Labels[pool.Taints[i].Key] = pool.Roles[i]
		pool.Taints[i].Key = strings.Repeat("d", 253) + "/" + pool.Roles[i]
		pool.Taints[i].Value = pool.Roles[i]
	}
	return pool
}

func (s server) testPolicyLimits(t *testing.T) {
	const namespace = "limits"
	s.createNamespace(t, namespace)
	repeats := fullPool(rules.MaxEntries, "")
	for i := range repeats.Taints {
		repeats.Roles[i], repeats.Taints[i] = repeats.Roles[0], repeats.Taints[0]
	}
	withRepeats := application(t, "KubernetesNodes", namespace, "repeats", newTestPool(repeats, 0).values)
	s.create(t, withRepeats)
	s.installPolicy(t, namespace, batches(t)[1].options)
	verdict := func(t *testing.T, kind string, spec any) string {
		t.Helper()
		message, err := refusal(s.dryRunCreate(t.Context(), application(t, kind, namespace, "pool", spec)))
		if err != nil {
			t.Fatal(err)
		}
		return message
	}
	groups := func(n int, pool bootstrap.Pool) object {
		byName := object{}
		for i := range n {
			byName[fmt.Sprint("md", i)] = newTestPool(pool, 1).values
		}
		return object{"nodeGroups": byName}
	}
	longest := longestPool("n")

	for name, c := range map[string]struct {
		kind string
		spec any
		want string
	}{
		"100 of each, at their longest": {"KubernetesNodes", newTestPool(longest, 1).values, ""},
		"three such node groups":        {"Kubernetes", groups(3, longest), ""},
		"100 node groups of 10 each":    {"Kubernetes", groups(100, fullPool(10, "example.org/")), ""},
		"a fault in each of 100":        {"KubernetesNodes", newTestPool(fullPool(100, "Bad/"), 0).values, rules.LabelKey},
		"100 repeats":                   {"KubernetesNodes", newTestPool(repeats, 0).values, rules.RoleDuplicate},
		"a message of wide characters":  {"KubernetesNodes", newTestPool(fullPool(100, strings.Repeat("界", 50)), 0).values, rules.LabelKey},
		"a huge value":                  {"KubernetesNodes", object{"labels": object{"a": strings.Repeat("v", 500_000)}}, rules.LabelValue},
		"far too many":                  {"KubernetesNodes", newTestPool(fullPool(5000, ""), 0).values, "5000 labels are more than the 100"},
		"no spec":                       {"KubernetesNodes", nil, ""},
		"no node groups":                {"Kubernetes", object{"labels": "not a pool's"}, ""},
		"node groups as a list":         {"Kubernetes", object{"nodeGroups": []any{object{}}}, "spec.nodeGroups: it is not a map"},
		"a node group of text":          {"Kubernetes", object{"nodeGroups": object{"md0": "large"}}, "spec.nodeGroups[md0]: it is not a map"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := verdict(t, c.kind, c.spec); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
				t.Errorf("got %q; want %q", got, c.want)
			}
		})
	}

	// An update costs more than a creation: each entry is looked for among the old ones.
	update := func(t *testing.T, item *unstructured.Unstructured, spec object) {
		t.Helper()
		item.Object["spec"] = application(t, item.GetKind(), namespace, item.GetName(), spec).Object["spec"]
		if err := s.Update(t.Context(), item); err != nil {
			t.Errorf("%.500v", err)
		}
	}
	for name, specs := range map[string][2]object{
		"three-longest": {groups(3, longestPool("m")), groups(3, longest)},
		"100-groups":    {groups(100, fullPool(10, "example.net/")), groups(100, fullPool(10, "example.org/"))},
	} {
		t.Run("an update to "+name, func(t *testing.T) {
			item := application(t, "Kubernetes", namespace, name, specs[0])
			s.create(t, item)
			update(t, item, specs[1])
		})
	}
	t.Run("one of many old repeats is removed", func(t *testing.T) {
		repeats.Roles, repeats.Taints = repeats.Roles[1:], repeats.Taints[1:]
		update(t, withRepeats, newTestPool(repeats, 0).values)
	})
}

func TestPolicyChartRefusesBadOptions(t *testing.T) {
	for values, want := range map[string]string{
		`syncLabels: ["("]`:                     `syncLabels[0]: "(" does not compile`,
		`{allowKeys: [a], reserveKeys: [b, a]}`: `reserveKeys[1]: "a" is both allowed and reserved`,
		`allowKeys: ["*"]`:                      "allowKeys",
		`reserveKeys: a`:                        "reserveKeys",
		`allowKey: [a]`:                         "allowKey",
		`validationActions: [Deny, Warn]`:       "Deny beside Warn",
	} {
		t.Run(values, func(t *testing.T) {
			_, err := template(t, "policy", policyChart, values)
			wantError(t, err, want)
		})
	}
}
