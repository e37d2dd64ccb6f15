package pools_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"pgregory.net/rapid"
	capilabels "sigs.k8s.io/cluster-api/util/labels"

	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/testenv"
	"github.com/nodekit/nodekit/labels"
)

// keyRow is a row of label-keys.tsv.
type keyRow struct {
	key                    string
	valid, kubelet, synced bool
	// server is yes, no (forbidden by NodeRestriction) or invalid.
	server string
}

func keyRows(t *testing.T) []keyRow {
	t.Helper()
	var rows []keyRow
	text := readFile(t, filepath.Join(testenv.Root(t), "labels", "testdata", "label-keys.tsv"))
	for _, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n")[1:] {
		cells := strings.Split(line, "\t")
		rows = append(rows, keyRow{key: cells[0], valid: cells[1] == "yes", kubelet: cells[2] == "yes", server: cells[3], synced: cells[4] == "yes"})
	}
	if len(rows) < 60 {
		t.Fatalf("the table has only %d rows", len(rows))
	}
	return rows
}

// synced returns the labels that Cluster API copies from a Machine to its Node.
func synced(all map[string]string, patterns ...*regexp.Regexp) map[string]string {
	return capilabels.GetManagedLabels(all, patterns...)
}

func (c cluster) testLabelKeys(t *testing.T) {
	for _, row := range keyRows(t) {
		label := map[string]string{row.key: "v"}
		_, err := c.asNode.Create(t.Context(), newNode(label, nil), dryRun)
		if agrees := map[string]bool{"yes": err == nil, "no": apierrors.IsForbidden(err), "invalid": apierrors.IsInvalid(err)}; !agrees[row.server] {
			t.Errorf("%q: the table says %s, and the server %v", row.key, row.server, err)
		}
		faults := labels.Policy{}.Validate(label, nil)
		if badSyntax := len(faults) > 0 && faults[0].Origin == rules.LabelKey; badSyntax == row.valid || badSyntax && err == nil {
			t.Errorf("%q: we say %v, and the server %v", row.key, faults, err)
		}
		if route := (labels.Policy{}).Route(row.key); row.valid && route != labels.RouteMachine && (route == labels.RouteBootstrap) != (err == nil) {
			t.Errorf("%q: we say that its route is %s, and the server %v", row.key, route, err)
		}
	}
}

func TestLabelKeysOnTheKubelet(t *testing.T) {
	for _, row := range keyRows(t) {
		t.Run(row.key[:min(len(row.key), 60)], func(t *testing.T) {
			log, accepted := runKubelet(t, nil, "--node-labels="+row.key+"=v")
			if accepted != row.kubelet || !accepted && !strings.Contains(log, "failed to validate kubelet flags") {
				t.Errorf("the table says %t, and the kubelet:\n%s", row.kubelet, log)
			}
			if route := (labels.Policy{}).Route(row.key); row.valid && route != labels.RouteMachine && (route == labels.RouteBootstrap) != accepted {
				t.Errorf("we say that its route is %s, and the kubelet:\n%s", route, log)
			}
		})
	}
}

func TestSyncRuleIsClusterAPIs(t *testing.T) {
	var keys []string
	for _, row := range keyRows(t) {
		keys = append(keys, row.key)
		if row.synced != (len(synced(map[string]string{row.key: "v"})) == 1) {
			t.Errorf("%q: the table says %t, and Cluster API the opposite", row.key, row.synced)
		}
	}
	pattern := rapid.OneOf(
		rapid.SampledFrom([]string{"", ".*", "team", "^team$", `^example\.com/`, "example.com", `kubernetes\.io/`, "/pool$", "(?i)gpu", "^[^/]*$", "rack|zone"}),
		rapid.StringMatching(`\^?[a-z.]{1,3}\$?`),
	)
	pools := bootstraptest.ValidPool()
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(pattern, 0, 3).Draw(t, "patterns")
		policy, errs := labels.NewPolicy(labels.Options{SyncLabels: patterns})
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		var compiled []*regexp.Regexp
		for _, pattern := range patterns {
			compiled = append(compiled, regexp.MustCompile(pattern))
		}
		for _, key := range slices.Concat(keys, slices.Sorted(maps.Keys(pools.Draw(t, "pool").Labels))) {
			if want := len(synced(map[string]string{key: ""}, compiled...)) == 1; (policy.Route(key) == labels.RouteMachine) != want {
				t.Fatalf("%q: its route is %s, and Cluster API syncs it: %t", key, policy.Route(key), want)
			}
		}
	})
}
