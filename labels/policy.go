package labels

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/rules"
)

var (
	owners        = rules.LabelOwners()
	syncedDomains = rules.SyncedDomains()
)

// Options widens or narrows the default policy.
type Options struct {
	// SyncLabels are the values of Cluster API's --additional-sync-machine-labels:
	// regular expressions, unanchored, over the whole key.
	SyncLabels []string
	// AllowKeys are accepted although another component owns them. An entry is a
	// key, or "domain/*" for every key of exactly that domain. Nothing allows bad
	// syntax, a role among the labels, or a key with no route.
	AllowKeys []string
	// ReserveKeys are refused. Entries are as in AllowKeys; across the two lists,
	// an entry for a key beats one for its domain.
	ReserveKeys []string
}

// Policy is a set of rules for a pool's labels. The zero value is the default
// policy. A Policy is immutable and safe for concurrent use.
type Policy struct {
	synced    []*regexp.Regexp
	overrides rules.Overrides
}

// NewPolicy returns the default policy adjusted by opts.
func NewPolicy(opts Options) (Policy, field.ErrorList) {
	overrides, errs := rules.NewOverrides(opts.AllowKeys, opts.ReserveKeys)
	policy := Policy{overrides: overrides}
	for i, pattern := range opts.SyncLabels {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			errs = append(errs, rules.Invalid(rules.PolicyOption, field.NewPath("syncLabels").Index(i), pattern,
				err.Error(), "give a Go regular expression, as Cluster API takes"))
		}
		policy.synced = append(policy.synced, compiled)
	}
	if len(errs) > 0 {
		return Policy{}, errs
	}
	return policy, nil
}

// Route is the way by which a label gets from a pool to its Nodes.
type Route string

const (
	// RouteMachine is the MachineDeployment's template. Cluster API copies the
	// label to each Node, so an edit applies in place.
	RouteMachine Route = "machine"
	// RouteBootstrap is the bootstrap config. The node reads it once, so an edit
	// replaces the pool's nodes.
	RouteBootstrap Route = "bootstrap"
	// RouteNone means that Cluster API does not sync the key and the kubelet
	// refuses it.
	RouteNone Route = "none"
)

// Route returns the route of a key, preferring [RouteMachine] where both work.
// It does not say whether a pool may use the key; [Policy.Validate] does.
func (p Policy) Route(key string) Route {
	// Cluster API reads a key without a slash as a domain; the kubelet does not.
	domain, _, _ := strings.Cut(key, "/")
	if domain+"/" == rules.RolePrefix || rules.Under(domain, syncedDomains) {
		return RouteMachine
	}
	for _, pattern := range p.synced {
		if pattern.MatchString(key) {
			return RouteMachine
		}
	}
	if rules.KubeletAccepts(key) {
		return RouteBootstrap
	}
	return RouteNone
}

// RoleKey returns the key of the label that marks a role. Its value is empty.
func RoleKey(role string) string { return rules.RolePrefix + role }
