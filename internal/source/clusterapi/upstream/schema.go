package upstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // users still write v1beta1
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kjson "sigs.k8s.io/json"

	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// The CRDs' schemas are in no Go package, so these tables hold the rules that an edit is apt to break.
// A key is the end of a path, with [] for a list's items. A test holds each to the CRDs.
var (
	enums = map[string][]string{
		"strategy.type":                  {"RollingUpdate", "OnDelete"},
		"deletion.order":                 {"Random", "Newest", "Oldest"},
		"rollingUpdate.deletePolicy":     {"Random", "Newest", "Oldest"},
		"taints[].effect":                {"NoSchedule", "PreferNoSchedule", "NoExecute"},
		"taints[].propagation":           {"Always", "OnInitialization"},
		"readinessGates[].polarity":      {"Positive", "Negative"},
		"definitions[].jsonPatches[].op": {"add", "replace", "remove"},
	}
	required = map[string][]string{
		"MachineDeployment.spec": {"clusterName", "template"},
		"MachinePool.spec":       {"clusterName", "template"},
		"template.spec":          {"bootstrap", "clusterName", "infrastructureRef"},
		"taints[]":               {"effect", "key", "propagation"},
		"readinessGates[]":       {"conditionType"},
		"topology":               {"version"},
		"topology.variables[]":   {"name", "value"},
		"overrides[]":            {"name", "value"},
		"spec.variables[]":       {"name", "required", "schema"},
		"definitions[]":          {"jsonPatches", "selector"},
		"jsonPatches[]":          {"op", "path"},
	}
	requiredInV1Beta2 = map[string][]string{
		"configRef":         {"apiGroup", "kind", "name"},
		"infrastructureRef": {"apiGroup", "kind", "name"},
		"templateRef":       {"apiVersion", "kind", "name"},
		"strategy":          {"type"},
		"topology":          {"classRef"},
	}
	requiredInV1Beta1 = map[string][]string{"topology": {"class"}}
	notEmptyInV1Beta2 = sets.New("taints", "readinessGates", "variables", "overrides", "patches", "jsonPatches",
		"machineDeployments", "machinePools", "workers", "deletion", "remediation", "machineNaming", "naming",
		"healthCheck", "rollout", "rollingUpdate", "failureDomain", "version", "enabledIf")
	// listKeys are the fields by which the items of a list must differ.
	listKeys = map[string][]string{
		"taints": {"key", "effect"}, "readinessGates": {"conditionType"}, "overrides": {"name"}, "topology.variables": {"name"},
	}
	// opaque fields hold the user's own keys.
	opaque = sets.New("labels", "annotations", "matchLabels", "settings", "value", "openAPIV3Schema")
	// defaulted fields are filled in by the mutating webhook, which runs before the schema is applied.
	defaulted = sets.New("MachineDeployment.spec.rollout", "MachineDeployment.spec.rollout.strategy",
		"MachineDeployment.spec.rollout.strategy.rollingUpdate")
)

// constraints are those of one field.
type constraints struct {
	enum, required, listKeys []string
	notEmpty, notNegative    bool
	pattern                  pattern
	maxLength                int
}

// constraintsOf takes a path such as MachinePool.spec.template.spec.taints[].
func constraintsOf(path string, v1beta2 bool) constraints {
	c := constraints{enum: bySuffix(enums, path), required: bySuffix(required, path), listKeys: bySuffix(listKeys, path)}
	c.pattern, c.maxLength = bySuffix(patterns, path), bySuffix(maxLengths, path)
	if !v1beta2 {
		c.required = slices.Concat(c.required, bySuffix(requiredInV1Beta1, path))
	} else if !defaulted.Has(path) {
		if c.pattern == nil {
			c.pattern = bySuffix(patternsInV1Beta2, path)
		}
		c.required = slices.Concat(c.required, bySuffix(requiredInV1Beta2, path))
		c.notEmpty = notEmptyInV1Beta2.Has(path[strings.LastIndex(path, ".")+1:])
		c.notNegative = strings.HasSuffix(path, "Seconds")
	}
	return c
}

func bySuffix[T any](table map[string]T, path string) (none T) {
	for more := true; more; _, path, more = strings.Cut(path, ".") {
		if value, found := table[path]; found {
			return value
		}
	}
	return none
}

const mustNotBeEmpty = "at v1beta2 it may be left out, but not be empty"

type schemaChecker struct {
	v1beta2 bool
	faults  []management.Fault
}

func checkSchema(object management.Object) []management.Fault {
	c := &schemaChecker{v1beta2: object.GroupVersionKind().Version == "v1beta2"}
	if spec := object.Object["spec"]; object.GroupVersionKind().Group == clusterv1.GroupVersion.Group {
		c.check(spec, object.GetKind()+".spec", field.NewPath("spec"))
	} else if c.v1beta2 {
		c.faults = checkNotEmpty(spec, "spec", field.NewPath("spec"))
	}
	labels, _, _ := unstructured.NestedStringMap(object.Object, "metadata", "labels")
	annotations, _, _ := unstructured.NestedStringMap(object.Object, "metadata", "annotations")
	metadata := field.NewPath("metadata")
	for _, err := range slices.Concat(
		metavalidation.ValidateLabels(labels, metadata.Child("labels")),
		validation.ValidateAnnotations(annotations, metadata.Child("annotations")),
	) {
		c.faults = append(c.faults, management.Fault{Field: err.Field, Detail: withoutValue(err.ErrorBody())})
	}
	return c.faults
}

func (c *schemaChecker) add(kind management.FaultType, at *field.Path, detail string) {
	c.faults = append(c.faults, management.Fault{Type: kind, Field: at.String(), Detail: detail})
}

func (c *schemaChecker) check(value any, path string, at *field.Path) {
	wanted, empty := constraintsOf(path, c.v1beta2), false
	switch value := value.(type) {
	case string:
		empty = value == ""
		if wanted.enum != nil && !empty && !slices.Contains(wanted.enum, value) {
			c.add(management.Invalid, at, "must be one of "+strings.Join(wanted.enum, ", "))
		}
		if wanted.pattern != nil && !empty && !wanted.pattern().MatchString(value) {
			c.add(management.Invalid, at, "must match "+wanted.pattern().String())
		}
		if wanted.maxLength > 0 && utf8.RuneCountInString(value) > wanted.maxLength {
			c.add(management.Invalid, at, fmt.Sprintf("may have at most %d characters", wanted.maxLength))
		}
	case int64:
		if wanted.notNegative && value < 0 {
			c.add(management.Invalid, at, "must not be negative")
		}
	case []any:
		empty = len(value) == 0
		c.checkList(value, wanted.listKeys, path, at)
	case map[string]any:
		empty = len(value) == 0
		for _, name := range wanted.required {
			if value[name] == nil {
				c.add(management.Missing, at.Child(name), name+" is required")
			}
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !opaque.Has(name) {
				c.check(value[name], path+"."+name, at.Child(name))
			}
		}
	}
	if empty && wanted.notEmpty {
		c.add(management.Invalid, at, mustNotBeEmpty)
	}
}

func (c *schemaChecker) checkList(items []any, keys []string, path string, at *field.Path) {
	seen := sets.New[string]()
	for i, item := range items {
		c.check(item, path+"[]", at.Index(i))
		fields, isMap := item.(map[string]any)
		if keys == nil || !isMap {
			continue
		}
		identity := ""
		for _, key := range keys {
			identity += fmt.Sprintf("%q", fields[key])
		}
		if seen.Has(identity) {
			c.add(management.Invalid, at.Index(i), "an earlier item has the same "+strings.Join(keys, " and "))
		}
		seen.Insert(identity)
	}
}

// unmarshalStrict fills a Go type, whose fields and types are the schema's. It returns the
// spec's unknown fields, and a fault if a value is of the wrong type.
func unmarshalStrict(fields map[string]any, into any) (unknown []management.Fault, wrongType *management.Fault) {
	text := toJSON(fields)
	strict, err := kjson.UnmarshalStrict(text, into, kjson.DisallowUnknownFields)
	if err != nil {
		fault := &management.Fault{Field: "spec", Detail: "a duration, date or number in it cannot be parsed"}
		// Only the standard decoder's error names the field.
		if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(text, into)); ok {
			fault.Field, fault.Detail = typeErr.Field, "the value is of the wrong type"
		}
		return nil, fault
	}
	for _, err := range strict {
		if fieldErr, ok := errors.AsType[kjson.FieldError](err); ok && strings.HasPrefix(fieldErr.FieldPath(), "spec.") {
			unknown = append(unknown, unknownField(fieldErr.FieldPath()))
		}
	}
	return unknown, nil
}

func unknownField(path string) management.Fault {
	fault := management.Fault{Type: management.UnknownField, Field: path, Detail: "this version of the API has no such field here"}
	name := path[strings.LastIndex(path, ".")+1:]
	if _, near := rules.Nearest(name, fieldNames()); near || slices.Contains(fieldNames(), name) {
		fault.Type = management.MisplacedField
	}
	return fault
}

// fieldNames are those of every field of a spec, in both versions.
var fieldNames = sync.OnceValue(func() []string {
	names, seen := sets.New[string](), sets.New[reflect.Type]()
	var add func(t reflect.Type)
	add = func(t reflect.Type) {
		if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			add(t.Elem())
		} else if t.Kind() == reflect.Struct && !seen.Has(t) {
			seen.Insert(t)
			for f := range t.Fields() {
				name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
				names.Insert(name)
				add(f.Type)
			}
		}
	}
	for _, spec := range []any{
		clusterv1.MachineDeploymentSpec{}, clusterv1.MachinePoolSpec{}, clusterv1.ClusterSpec{}, clusterv1.ClusterClassSpec{},
		clusterv1beta1.MachineDeploymentSpec{}, clusterv1beta1.MachinePoolSpec{}, clusterv1beta1.ClusterSpec{}, clusterv1beta1.ClusterClassSpec{},
	} {
		add(reflect.TypeOf(spec))
	}
	return sets.List(names.Delete("", "-"))
})
