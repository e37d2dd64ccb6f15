package taints

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/rules"
)

var (
	owners  = rules.TaintOwners()
	effects = rules.Effects()
)

// Options widens or narrows the default policy.
type Options struct {
	// AllowKeys are accepted although they are reserved. An entry is a key, or
	// "domain/*" for every key of exactly that domain.
	AllowKeys []string
	// ReserveKeys are refused. Entries are as in AllowKeys; across the two lists,
	// an entry for a key beats one for its domain.
	ReserveKeys []string
}

// Policy is a set of rules for a pool's taints. The zero value is the default
// policy, which reserves the keys of Kubernetes, Cluster API and the cluster
// autoscaler. A Policy is immutable and safe for concurrent use.
type Policy struct {
	overrides rules.Overrides
}

// NewPolicy returns the default policy adjusted by opts.
func NewPolicy(opts Options) (Policy, field.ErrorList) {
	overrides, errs := rules.NewOverrides(opts.AllowKeys, opts.ReserveKeys)
	if len(errs) > 0 {
		return Policy{}, errs
	}
	return Policy{overrides: overrides}, nil
}

// Validate returns every fault in a pool's taints. The path is that of the list.
func (p Policy) Validate(taints []corev1.Taint, path *field.Path) field.ErrorList {
	errs, skipEntries := rules.CheckCount(len(taints), "taints", path)
	if skipEntries {
		return errs
	}
	for i, taint := range taints {
		at := path.Index(i)
		errs = append(errs, validateSyntax(taint, at)...)
		errs = append(errs, p.validateOwner(taint.Key, at.Child("key"))...)
		if taint.TimeAdded != nil {
			errs = append(errs, rules.Fault(rules.TaintTimeAdded, field.ErrorTypeForbidden, at.Child("timeAdded"), "",
				"the kubelet refuses to register a taint that has timeAdded", "remove it"))
		}
		first := slices.IndexFunc(taints[:i], func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		if first >= 0 {
			errs = append(errs, rules.Fault(rules.TaintDuplicate, field.ErrorTypeDuplicate, at, Format(taint),
				fmt.Sprintf("%s has the key and effect of %s (%s), and the API server refuses such a Node",
					rules.Quote(Format(taint)), path.Index(first), rules.Quote(Format(taints[first]))),
				"remove one of the two"))
		}
	}
	return errs
}

func (p Policy) validateOwner(key string, path *field.Path) field.ErrorList {
	switch p.overrides.For(key) {
	case rules.Reserved:
		return field.ErrorList{rules.Invalid(rules.TaintReserved, path, key, rules.Quote(key)+" is reserved by the policy", "use another key")}
	case rules.NoOverride:
		if owner, owned := rules.OwnerOf(owners, key); owned {
			return field.ErrorList{rules.Invalid(rules.TaintReserved, path, key,
				rules.Quote(key)+" is reserved for "+owner, "use a domain of your own, or allow the key in the policy")}
		}
	}
	return nil
}

func validateSyntax(taint corev1.Taint, path *field.Path) field.ErrorList {
	errs := rules.CheckKey(rules.TaintKey, taint.Key, path.Child("key"))
	errs = append(errs, rules.CheckValue(rules.TaintValue, taint.Value, path.Child("value"))...)
	const anyEffect = "NoSchedule, PreferNoSchedule or NoExecute"
	switch effect := string(taint.Effect); {
	case effect == "":
		errs = append(errs, rules.Fault(rules.TaintEffect, field.ErrorTypeRequired, path.Child("effect"), effect,
			"a taint needs an effect", "add "+anyEffect))
	case !slices.Contains(effects, effect):
		fix := "use " + anyEffect
		letters := strings.NewReplacer("-", "", "_", "", " ", "").Replace(effect)
		if meant, ok := rules.Nearest(letters, effects); ok {
			fix = "write " + meant
		}
		errs = append(errs, rules.Fault(rules.TaintEffect, field.ErrorTypeNotSupported, path.Child("effect"), effect,
			rules.Quote(effect)+" is not a taint effect", fix))
	}
	return errs
}
