package bootstraptest

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/nodekit/nodekit/bootstrap"
)

// checkRest checks that a merge kept what is neither a label nor a taint.
func (s Subject) checkRest(base, merged []byte) error {
	if s.ReadRest == nil {
		if lost := s.lostFields(base, merged); len(lost) > 0 {
			return fmt.Errorf("it removes from the base: %s\nin:\n%s", strings.Join(lost, ", "), merged)
		}
		return nil
	}
	before, err := s.ReadRest(bytes.Clone(base))
	if err != nil {
		return fmt.Errorf("reading the rest of the base: %w", err)
	}
	after, err := s.ReadRest(bytes.Clone(merged))
	if err != nil {
		return fmt.Errorf("the rest of its output cannot be read: %w\n%s", err, merged)
	}
	if !reflect.DeepEqual(before, after) {
		return fmt.Errorf("it changes the rest of the base:\n%s", diff.Diff(before, after))
	}
	return nil
}

// lostFields returns the paths at which merged has fewer values than a YAML base.
// It has no schema, so it accepts a rewritten value, an omitted zero value, and any
// change to the fields that hold labels or taints.
func (s Subject) lostFields(base, merged []byte) []string {
	before, baseIsYAML := parseTree(base)
	after, mergedIsYAML := parseTree(merged)
	if !baseIsYAML || !mergedIsYAML {
		return nil
	}
	added := map[string][]string{}
	for _, e := range after.entries() {
		if e.value.Kind != yaml.SequenceNode {
			added[e.path] = append(added[e.path], e.value.Value)
		}
	}
	removed := map[string][]entry{}
	for _, e := range before.entries() {
		if e.value.Kind != yaml.ScalarNode {
			continue
		}
		if i := slices.Index(added[e.path], e.value.Value); i >= 0 {
			added[e.path] = slices.Delete(added[e.path], i, i+1)
		} else if !isZero(e.value) {
			removed[e.path] = append(removed[e.path], e)
		}
	}
	var lost []string
	for _, path := range slices.Sorted(maps.Keys(removed)) {
		if len(removed[path]) <= len(added[path]) {
			continue
		}
		others := slices.DeleteFunc(removed[path], func(e entry) bool { return s.holdsRegistration(base, before, e) })
		if len(others) > len(added[path]) {
			lost = append(lost, strings.TrimPrefix(path, "."))
		}
	}
	return lost
}

func isZero(scalar *yaml.Node) bool {
	return slices.Contains([]string{"", "null", "false", "0"}, scalar.Value)
}

// holdsRegistration reports whether an entry of base affects its labels or taints.
func (s Subject) holdsRegistration(base []byte, t tree, e entry) bool {
	labels, list, err := s.Read(bytes.Clone(base))
	if err != nil {
		return true
	}
	for key := range labels {
		// If a label is given twice, removing one entry changes nothing, so the check below would miss it.
		if strings.Contains(e.value.Value, key+"=") {
			return true
		}
	}
	return !s.variantReadsAs(t.encodeWith(e), labels, list)
}

// variantReadsAs is readsAs for a base that the suite has edited. That may be no valid
// config, so Read, which is written for valid ones, is allowed to panic on it.
func (s Subject) variantReadsAs(base []byte, labels map[string]string, list []corev1.Taint) bool {
	defer func() { _ = recover() }()
	return s.readsAs(base, labels, list) == nil
}

// checkAliases rewrites a YAML base so that it reads the same, with one of the
// entries that hold its labels and taints behind an alias or a merge key.
func (s Subject) checkAliases() error {
	t, isYAML := parseTree(s.Base)
	labels, list, err := s.Read(bytes.Clone(s.Base))
	if !isYAML || t.isJSON || err != nil {
		return err
	}
	r := register(bootstrap.Pool{
		Labels: map[string]string{"bootstraptest": "alias"},
		Taints: []corev1.Taint{{Key: "bootstraptest", Effect: corev1.TaintEffectNoSchedule}},
	})
	for _, e := range t.entries() {
		if e.parent.Kind != yaml.MappingNode || !s.holdsRegistration(s.Base, t, e) {
			continue
		}
		for _, nodes := range aliasForms(e.parent.Content[e.start], e.value) {
			base := t.encodeWith(e, nodes...)
			if !s.variantReadsAs(base, labels, list) {
				continue // the operating system does not take this form
			}
			if _, err := s.Backend.Merge(bytes.Clone(base), r); err != nil {
				continue // a backend may refuse it
			}
			if _, err := s.checkMerge(base, r); err != nil {
				return fmt.Errorf("in Merge, with %s behind an alias: %w\nthe base:\n%s", strings.TrimPrefix(e.path, "."), err, base)
			}
		}
	}
	return nil
}

// aliasForms returns two ways to write "key: value". Each defines its anchor
// under a merge key, since a strict parser would refuse a new field for it:
//
//	<<: {key: &shared value}
//	key: *shared
//
//	<<: [&shared {key: value}, *shared]
func aliasForms(key, value *yaml.Node) [][]*yaml.Node {
	const anchor = "shared"
	mergeKey := &yaml.Node{Kind: yaml.ScalarNode, Value: "<<"}
	alias := &yaml.Node{Kind: yaml.AliasNode, Value: anchor}
	anchoredValue := *value
	anchoredValue.Anchor = anchor
	anchoredMap := &yaml.Node{Kind: yaml.MappingNode, Anchor: anchor, Content: []*yaml.Node{key, value}}
	return [][]*yaml.Node{
		{mergeKey, {Kind: yaml.MappingNode, Content: []*yaml.Node{key, &anchoredValue}}, key, alias},
		{mergeKey, {Kind: yaml.SequenceNode, Content: []*yaml.Node{anchoredMap, alias}}},
	}
}
