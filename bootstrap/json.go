package bootstrap

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/taints"
)

// Layout has no JSON methods of its own: a struct that embeds it would inherit them, and lose its other fields.

type registrationJSON struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
	// Fingerprint is written even when empty, which is the only sign that all the labels are platform labels.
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
	labels := map[string]string{}
	maps.Copy(labels, j.Labels)
	r := newRegistration(labels, nil, j.Taints)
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

// validate accepts reserved and owned keys, since the policy may have allowed the key.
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
