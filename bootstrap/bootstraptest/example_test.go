package bootstraptest_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/taints"
)

// lineBackend serves an imaginary system whose config has lines such as
// "label tier=db" and "taint tier=db:NoSchedule". The last line for a label wins.
type lineBackend struct{}

func (b lineBackend) Render(r bootstrap.Registration) ([]byte, error) { return b.Merge(nil, r) }

func (lineBackend) Merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	baseLabels, baseTaints, err := readLines(base)
	if err != nil {
		return nil, err
	}
	out, labels := bytes.Clone(base), r.Labels()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if value, set := baseLabels[key]; !set || value != labels[key] {
			out = fmt.Appendf(out, "label %s=%s\n", key, labels[key])
		}
	}
	for _, taint := range r.Taints() {
		i := slices.IndexFunc(baseTaints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		if i < 0 {
			out = fmt.Appendf(out, "taint %s\n", taints.Format(taint))
		} else if baseTaints[i].Value != taint.Value {
			return nil, fmt.Errorf("the base gives the taint %s another value", taint.Key)
		}
	}
	return out, nil
}

func readLines(config []byte) (map[string]string, []corev1.Taint, error) {
	labels, list := map[string]string{}, []corev1.Taint(nil)
	for line := range strings.SplitSeq(string(config), "\n") {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "label":
			key, value, _ := strings.Cut(rest, "=")
			labels[key] = value
		case "taint":
			taint, err := taints.Parse(rest)
			if err != nil {
				return nil, nil, err
			}
			list = append(list, taint)
		}
	}
	return labels, list, nil
}

// A backend's whole conformance test is one call.
func ExampleRun() {
	_ = func(t *testing.T) { // func TestConformance(t *testing.T)
		bootstraptest.Run(t, bootstraptest.Subject{
			Backend: lineBackend{},
			Base:    []byte("server api.example.com\nlabel rack=r1\ntaint booting:NoSchedule\n"),
			Read:    readLines,
		})
	}
}

// In a test, draw from the generators inside rapid.Check.
func ExampleInvalidPool() {
	pool := bootstraptest.InvalidPool().Example(1)
	_, errs := bootstrap.Policy{}.Resolve(pool, nil)
	fmt.Println(len(errs), "fault")
	// Output: 1 fault
}

// The generator draws what a policy of your own accepts, here with a key that it allows.
func ExampleValidPoolFor() {
	const key = "node-role.kubernetes.io/control-plane"
	taintPolicy, _ := taints.NewPolicy(taints.Options{AllowKeys: []string{key}})
	policy := bootstrap.Policy{Taints: taintPolicy}
	_, errs := policy.Resolve(bootstraptest.ValidPoolFor(policy, key).Example(1), nil)
	fmt.Println(len(errs), "faults")
	// Output: 0 faults
}

func ExampleEditFor() {
	var policy bootstrap.Policy
	edit := bootstraptest.EditFor(policy, bootstrap.EffectInPlace).Example(1)
	plan, _ := policy.Plan(edit.From, edit.To, nil)
	fmt.Println(plan.Effect())
	// Output: in-place
}
