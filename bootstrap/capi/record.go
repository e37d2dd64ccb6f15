package capi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/nodekit/nodekit/internal/rules"
)

// KeysAnnotation lists the keys of a MachineDeployment that are the pool's:
//
//	{"labels":["node-role.kubernetes.io/db"],"annotations":["capacity.cluster-autoscaler.kubernetes.io/labels"]}
//
// The labels are those of spec.template.metadata, and the annotations those of the
// object's own metadata. Each list is sorted, and left out when it is empty; with
// both empty, the annotation is absent. This format will not change.
const KeysAnnotation = "nodekit.github.io/nodekit-keys"

type record struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// readRecord is strict, since a key that it skipped would never be removed from the object.
func readRecord(annotations map[string]string) (record, error) {
	text, present := annotations[KeysAnnotation]
	if !present {
		return record{}, nil
	}
	var read *record
	strict, err := strictjson.UnmarshalStrict([]byte(text), &read)
	switch {
	case err != nil:
	case len(strict) > 0:
		err = strict[0]
	case read == nil:
		err = errors.New("it is null")
	default:
		err = read.validate()
	}
	if err != nil {
		return record{}, fmt.Errorf("metadata.annotations[%s] is damaged: %w; "+
			"restore it, or remove it together with the keys that the pool no longer has", KeysAnnotation, err)
	}
	return *read, nil
}

func (r record) validate() error {
	for _, key := range r.Labels {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("%s is not a label key", rules.Quote(key))
		}
	}
	for _, key := range r.Annotations {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			return fmt.Errorf("%s is not an annotation key", rules.Quote(key))
		}
	}
	if slices.Contains(r.Annotations, KeysAnnotation) {
		return fmt.Errorf("it names %s itself", KeysAnnotation)
	}
	return nil
}

// addTo returns annotations with the record among them, unless it is empty.
func (r record) addTo(annotations map[string]string) map[string]string {
	if len(r.Labels)+len(r.Annotations) == 0 {
		return annotations
	}
	text, _ := json.Marshal(r) // lists of strings always encode
	all := map[string]string{KeysAnnotation: string(text)}
	maps.Copy(all, annotations)
	return all
}
