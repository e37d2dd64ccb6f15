package rules

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Override is what a policy's options say of a key.
type Override int

// The overrides.
const (
	NoOverride Override = iota
	Allowed
	Reserved
)

// Overrides maps a key, or "domain/*", to what the options say of it.
type Overrides map[string]Override

// NewOverrides checks and indexes the allowed and reserved keys of a policy.
func NewOverrides(allow, reserve []string) (Overrides, field.ErrorList) {
	overrides := Overrides{}
	var errs field.ErrorList
	add := func(entries []string, override Override, path *field.Path) {
		for i, entry := range entries {
			key := entry
			if domain, wildcard := strings.CutSuffix(entry, "/*"); wildcard {
				key = domain + "/any"
			}
			switch {
			case len(validation.IsQualifiedName(key)) > 0:
				errs = append(errs, Invalid(PolicyOption, path.Index(i), entry,
					Quote(entry)+" is not a valid key", "give a key such as example.com/team, or a domain as example.com/*"))
			case overrides[entry] != NoOverride && overrides[entry] != override:
				errs = append(errs, Invalid(PolicyOption, path.Index(i), entry,
					Quote(entry)+" is both allowed and reserved", "keep one of the two"))
			default:
				overrides[entry] = override
			}
		}
	}
	add(allow, Allowed, field.NewPath("allowKeys"))
	add(reserve, Reserved, field.NewPath("reserveKeys"))
	return overrides, errs
}

// For returns the override for key. An exact entry beats its domain's.
func (o Overrides) For(key string) Override {
	if override, ok := o[key]; ok || len(o) == 0 {
		return override
	}
	if domain, _, qualified := strings.Cut(key, "/"); qualified {
		return o[domain+"/*"]
	}
	return NoOverride
}
