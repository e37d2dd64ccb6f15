package clusterapi

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// contentChanges lists the fields that differ between two templates. A template may hold
// secrets, so only the values that size a node are shown. The caller sets the effect.
func contentChanges(from, to *template) (changes []report.Change) {
	harmless := slices.Concat(harmlessFields(from), harmlessFields(to))
	compareValues(field.NewPath("spec"), from.content, to.content, func(path string, before, after any) {
		inSpec, _ := strings.CutPrefix(path, "spec.template.spec.")
		if to.isObject {
			inSpec = agentPoolSpec.ReplaceAllString(strings.TrimPrefix(path, "spec."), "")
		}
		shown := slices.ContainsFunc(harmless, func(field string) bool { return field != "" && within(inSpec, field) })
		changes = append(changes, report.Change{
			Location: to.location(path),
			From:     poolspec.Shown(asText(before), before != nil, shown), To: poolspec.Shown(asText(after), after != nil, shown),
		})
	})
	return changes
}

func harmlessFields(t *template) []string {
	provider, _ := providerOf(t)
	fields := slices.Concat(provider.hardwareFields(), provider.disk)
	if pool, known := machinePoolProviders[t.kind]; known {
		fields = append(fields, pool.zones, pool.labels, pool.taints, pool.min, pool.max)
	}
	for flag, configField := range map[string]string{kubelet.MaxPods: "maxPods", kubelet.ReservedCPUs: "reservedSystemCPUs"} {
		fields = append(fields, kubeletFields(flag, configField)...)
	}
	for flag, configField := range reservingFields {
		fields = append(fields, kubeletFields(flag, configField)...)
	}
	return fields
}

func kubeletFields(flag, configField string) []string {
	return []string{"joinConfiguration.nodeRegistration.kubeletExtraArgs." + flag, "kubeletExtraArgs." + flag, "kubelet.config." + configField}
}

// compareValues visits the smallest parts in which two unstructured values differ.
func compareValues(path *field.Path, before, after any, visit func(path string, before, after any)) {
	if reflect.DeepEqual(before, after) {
		return
	}
	fromMap, wasMap := before.(map[string]any)
	toMap, isMap := after.(map[string]any)
	fromList, _ := before.([]any)
	toList, _ := after.([]any)
	switch {
	case (wasMap || before == nil) && (isMap || after == nil) && len(fromMap)+len(toMap) > 0:
		for _, key := range sets.List(sets.KeySet(fromMap).Union(sets.KeySet(toMap))) {
			compareValues(path.Child(key), fromMap[key], toMap[key], visit)
		}
	case len(fromList) > 0 && len(fromList) == len(toList):
		for i := range fromList {
			compareValues(path.Index(i), fromList[i], toList[i], visit)
		}
	case wasMap && isMap: // one is nil, and the other empty
	default:
		visit(path.String(), before, after)
	}
}

func asText(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	text, _ := json.Marshal(value) // it was JSON
	return string(text)
}
