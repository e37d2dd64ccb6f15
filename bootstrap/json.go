package bootstrap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/taints"
)

type registrationJSON struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
	// Fingerprint is always written: only it says whether all the labels are the platform's.
	Fingerprint *string `json:"fingerprint"`
}

// MarshalJSON writes the keys labels, taints and fingerprint.
func (r Registration) MarshalJSON() ([]byte, error) {
	return json.Marshal(registrationJSON{Labels: r.labels, Taints: r.taints, Fingerprint: &r.fingerprint})
}

// UnmarshalJSON reads what [Registration.MarshalJSON] wrote. It refuses an unknown
// key, a label or taint that no policy accepts, and a fingerprint that is not that
// of the labels and taints. After an error r is unchanged.
func (r *Registration) UnmarshalJSON(data []byte) error {
	var read *registrationJSON
	strictErrs, err := strictjson.UnmarshalStrict(data, &read)
	if err := errors.Join(append(strictErrs, err)...); err != nil {
		return fmt.Errorf("reading a Registration: %w", err)
	}
	if read == nil {
		return nil
	}
	registration, errs := read.registration()
	if len(errs) > 0 {
		return fmt.Errorf("reading a Registration: %w", errs.ToAggregate())
	}
	*r = registration
	return nil
}

func (j registrationJSON) registration() (Registration, field.ErrorList) {
	if errs := j.validate(); len(errs) > 0 {
		return Registration{}, errs
	}
	const fix = "resolve the pool again"
	path := field.NewPath("fingerprint")
	r := newRegistration(nonNil(j.Labels), nil, j.Taints)
	switch {
	case j.Fingerprint == nil && r.IsEmpty():
		return r, nil
	case j.Fingerprint == nil:
		return Registration{}, field.ErrorList{field.Required(path, fix)}
	case *j.Fingerprint == "" && len(j.Taints) == 0:
		return newRegistration(map[string]string{}, j.Labels, nil), nil
	case *j.Fingerprint != r.fingerprint:
		return Registration{}, field.ErrorList{field.Invalid(path, *j.Fingerprint, "it is not that of these labels and taints; "+fix)}
	}
	return r, nil
}

// validate asks nothing about a key's owner, since the policy may have allowed the key.
func (j registrationJSON) validate() field.ErrorList {
	path := field.NewPath("labels")
	if most := 2 * rules.MaxEntries; len(j.Labels) > most { // the user's and the platform's
		return field.ErrorList{field.TooMany(path, len(j.Labels), most)}
	}
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(j.Labels)) {
		errs = append(errs, validateKubeletLabel(key, j.Labels[key], path.Key(key))...)
	}
	taintErrs := taints.Policy{}.Validate(j.Taints, field.NewPath("taints"))
	return append(errs, slices.DeleteFunc(taintErrs, func(err *field.Error) bool { return err.Origin == rules.TaintReserved })...)
}

// UnmarshalJSON reads a marshalled Layout. It refuses an unknown key, invalid labels
// or annotations, and what [Registration.UnmarshalJSON] refuses. It also refuses a
// Layout that has lost its Registration, as its annotations show. After an error l
// is unchanged.
func (l *Layout) UnmarshalJSON(data []byte) error {
	var read *struct {
		MachineLabels, Annotations map[string]string
		Registration               json.RawMessage
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&read); err != nil {
		return fmt.Errorf("reading a Layout: %w", err)
	}
	if read == nil {
		return nil
	}
	layout := Layout{MachineLabels: nonNil(read.MachineLabels), Annotations: nonNil(read.Annotations)}
	var keys map[string]json.RawMessage
	if read.Registration != nil {
		if err := layout.Registration.UnmarshalJSON(read.Registration); err != nil {
			return err
		}
		_ = json.Unmarshal(read.Registration, &keys) // it has just been read
	}
	errs := metav1validation.ValidateLabels(layout.MachineLabels, field.NewPath("MachineLabels"))
	errs = append(errs, apivalidation.ValidateAnnotations(layout.Annotations, field.NewPath("Annotations"))...)
	if len(keys) == 0 && layout.annotatesRegistration() {
		errs = append(errs, field.Required(field.NewPath("Registration"),
			"the annotations name labels or taints that belong here; resolve the pool again"))
	}
	if len(errs) > 0 {
		return fmt.Errorf("reading a Layout: %w", errs.ToAggregate())
	}
	*l = layout
	return nil
}

// annotatesRegistration reports whether the annotations name a taint, or a label
// that is not a machine label.
func (l Layout) annotatesRegistration() bool {
	for item := range strings.SplitSeq(l.Annotations[autoscaler.Labels], ",") {
		key, _, _ := strings.Cut(item, "=")
		if _, onMachine := l.MachineLabels[key]; key != "" && !onMachine {
			return true
		}
	}
	return l.Annotations[autoscaler.Taints] != ""
}

func nonNil(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}
