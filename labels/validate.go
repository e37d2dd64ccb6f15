package labels

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/rules"
)

// Validate returns every fault in a pool's labels, in the order of their keys.
// The path is that of the map.
func (p Policy) Validate(labels map[string]string, path *field.Path) field.ErrorList {
	errs, skipEntries := rules.CheckCount(len(labels), "labels", path)
	if skipEntries {
		return errs
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := path.Key(key)
		errs = append(errs, p.validateKey(key, at)...)
		errs = append(errs, rules.CheckValue(rules.LabelValue, labels[key], at)...)
	}
	return errs
}

func (p Policy) validateKey(key string, path *field.Path) field.ErrorList {
	if errs := rules.CheckKey(rules.LabelKey, key, path); errs != nil {
		return errs
	}
	if role, isRole := strings.CutPrefix(key, rules.RolePrefix); isRole {
		return field.ErrorList{rules.Invalid(rules.LabelRole, path, key,
			key+" is a role, and a kubelet given it as a label does not start",
			fmt.Sprintf("remove it and add %q to roles", role))}
	}
	if errs := p.validateOwner(key, path); errs != nil {
		return errs
	}
	if p.Route(key) == RouteNone {
		_, name, _ := strings.Cut(key, "/")
		return field.ErrorList{rules.Invalid(rules.LabelNoRoute, path, key,
			key+" has no route to a Node: the kubelet refuses it and Cluster API does not sync it",
			"use node-restriction.kubernetes.io/"+name+", or a domain of your own")}
	}
	return nil
}

func (p Policy) validateOwner(key string, path *field.Path) field.ErrorList {
	switch p.overrides.For(key) {
	case rules.Reserved:
		return field.ErrorList{rules.Invalid(rules.LabelReserved, path, key, key+" is reserved by the policy", "use another key")}
	case rules.NoOverride:
		if owner, owned := rules.OwnerOf(owners, key); owned {
			return field.ErrorList{rules.Invalid(rules.LabelOwned, path, key,
				key+" belongs to "+owner, "remove it, or allow the key in the policy")}
		}
	}
	return nil
}

// ValidateRoles returns every fault in a pool's roles. The path is that of the list.
func (p Policy) ValidateRoles(roles []string, path *field.Path) field.ErrorList {
	errs, skipEntries := rules.CheckCount(len(roles), "roles", path)
	if skipEntries {
		return errs
	}
	for i, role := range roles {
		at := path.Index(i)
		if len(validation.IsQualifiedName(RoleKey(role))) > 0 {
			errs = append(errs, rules.Invalid(rules.RoleName, at, role,
				fmt.Sprintf("Kubernetes rejects the role %s: it %s", rules.Quote(role), rules.NameFlaw(role)), rules.NameFix))
		} else if first := slices.Index(roles, role); first < i {
			errs = append(errs, rules.Fault(rules.RoleDuplicate, field.ErrorTypeDuplicate, at, role,
				fmt.Sprintf("the role %q is also at %s", role, path.Index(first)), "remove one of the two"))
		} else {
			errs = append(errs, p.validateOwner(RoleKey(role), at)...)
		}
	}
	return errs
}
