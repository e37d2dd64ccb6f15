package karpenter

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// ec2Field says what an edit to a field of an EC2NodeClass does.
type ec2Field struct {
	effect report.Action
	// secret is set for what may hold one.
	secret bool
}

// ec2Fields follows the provider's hash, version v6. The selectors are not in it: their
// nodes drift if what they select is no longer what the node has.
var ec2Fields = map[string]ec2Field{
	"amiFamily": {effect: report.Replace}, "associatePublicIPAddress": {effect: report.Replace},
	"blockDeviceMappings": {effect: report.Replace}, "connectionTracking": {effect: report.Replace},
	"cpuOptions": {effect: report.Replace}, "detailedMonitoring": {effect: report.Replace},
	"instanceProfile": {effect: report.Replace}, "instanceStorePolicy": {effect: report.Replace},
	"kubelet": {effect: report.Replace}, "metadataOptions": {effect: report.Replace},
	"networkInterfaces": {effect: report.Replace}, "placementGroupSelector": {effect: report.Replace},
	"role": {effect: report.Replace},

	"context": {report.Replace, true}, "tags": {report.Replace, true}, "userData": {report.Replace, true},

	"ipPrefixCount": {effect: report.InPlace},

	"amiSelectorTerms": {effect: report.Unknown}, "capacityReservationSelectorTerms": {effect: report.Unknown},
	"securityGroupSelectorTerms": {effect: report.Unknown}, "subnetSelectorTerms": {effect: report.Unknown},
}

var metadataDefaults = map[string]string{
	"httpEndpoint": "enabled", "httpProtocolIPv6": "disabled", "httpPutResponseHopLimit": "1", "httpTokens": "required",
}

// amiFamily returns the family in lower case: the field, or else that of the alias.
func amiFamily(spec *manifest.Node) string {
	family, _, _ := strings.Cut(alias(spec), "@")
	return strings.ToLower(cmp.Or(spec.Get("amiFamily").Value(), family, familyCustom))
}

func alias(spec *manifest.Node) string {
	for _, term := range spec.Get("amiSelectorTerms").Items() {
		if alias := term.Get("alias").Value(); alias != "" {
			return alias
		}
	}
	return ""
}

// diffEC2 compares the specs of two versions of an EC2NodeClass.
func diffEC2(before, after poolspec.Value) (changes []report.Change) {
	from, to := ec2Values(before.Node), ec2Values(after.Node)
	for _, path := range sets.List(sets.KeySet(from).Union(sets.KeySet(to))) {
		old, had := from[path]
		value, has := to[path]
		if had == has && old == value {
			continue
		}
		name, _, _ := strings.Cut(path, ".")
		field, known := ec2Fields[name]
		if field.effect == report.Unknown {
			field.effect = selectorEffect(name, before.Node, after.Node)
		}
		at, shown := after.Get(strings.Split(path, ".")...).Location(), known && !field.secret
		at.Field = kindEC2 + ".spec." + path
		changes = append(changes, report.Change{
			Location: at, Effect: cmp.Or(field.effect, report.Unknown), From: poolspec.Shown(old, had, shown), To: poolspec.Shown(value, has, shown),
		})
	}
	return changes
}

// nodeSettings returns the lines of userData that seem to shape the Node. One that opens a TOML table,
// a YAML block or a continued command takes the lines up to the next table or blank line with it.
func nodeSettings(userData poolspec.Value) (lines []string) {
	inBlock := false
	for line := range strings.Lines(userData.Node.Value()) {
		line = strings.TrimSpace(line)
		inBlock = inBlock && line != "" && line[0] != '['
		mentions := kubelet.MentionsNodeSetting(line)
		if mentions || inBlock {
			lines = append(lines, line)
		}
		inBlock = inBlock || mentions && strings.ContainsAny(line[len(line)-1:], `:[]{\`)
	}
	return lines
}

// ec2Values returns the fields of a spec as the hash sees them, once the API server has filled in the defaults.
func ec2Values(spec *manifest.Node) map[string]string {
	values := map[string]string{"amiFamily": amiFamily(spec)}
	for name, fallback := range metadataDefaults {
		values["metadataOptions."+name] = fallback
	}
	for key, value := range spec.Entries() {
		switch name := key.Value(); {
		case name == "amiFamily", isUnset(name, value):
		case name == "metadataOptions", name == "kubelet":
			for inner, setting := range value.Entries() {
				if setting.Type() != manifest.Null {
					values[name+"."+inner.Value()] = setting.Canonical()
				}
			}
		case name == "tags": // its keys are the user's
			values[name] = value.Canonical()
		default:
			values[name] = unordered(name, value)
		}
	}
	return values
}

// isUnset reports whether the hash skips a field. It skips a zero value only where Go cannot tell it from none.
func isUnset(name string, value *manifest.Node) bool {
	zero := map[string]string{"role": "", "rootVolume": "false"}
	text, hasZero := zero[name]
	return value.Type() == manifest.Null || hasZero && value.IsScalar() && value.Value() == text
}

// unordered writes a value so that the order of its lists does not count.
func unordered(name string, value *manifest.Node) string {
	var parts []string
	switch value.Type() {
	case manifest.List:
		for _, item := range value.Items() {
			parts = append(parts, unordered("", item))
		}
		return "[" + strings.Join(slices.Sorted(slices.Values(parts)), ", ") + "]"
	case manifest.Map:
		for key, field := range value.Entries() {
			if !isUnset(key.Value(), field) {
				parts = append(parts, key.Value()+": "+unordered(key.Value(), field))
			}
		}
		return "{" + strings.Join(slices.Sorted(slices.Values(parts)), ", ") + "}"
	}
	if size, err := manifest.ParseQuantity(value.Value()); name == "volumeSize" && err == nil {
		return size.String()
	}
	if strings.ContainsAny(value.Value(), ",{}[]") {
		return strconv.Quote(value.Value())
	}
	return value.Value()
}

// selectorEffect says what an edit to a list of selector terms does, where the terms alone tell.
func selectorEffect(name string, before, after *manifest.Node) report.Action {
	from, to := before.Get(name), after.Get(name)
	switch name {
	case "amiSelectorTerms":
		if namesOtherRelease(alias(before), alias(after)) || allByID(from, to) && !termsOf(from).HasAny(sets.List(termsOf(to))...) {
			return report.Replace
		}
	case "securityGroupSelectorTerms": // a node must have each of them, and no other
		if allByID(from, to) && !termsOf(from).Equal(termsOf(to)) {
			return report.Replace
		}
	default: // a node's subnet or reservation need only be among them
		if termsOf(to).IsSuperset(termsOf(from)) {
			return report.InPlace
		}
	}
	return report.Unknown
}

// namesOtherRelease compares two aliases. The latest release may be the one that the other pins.
func namesOtherRelease(from, to string) bool {
	oldFamily, oldVersion, oldValid := strings.Cut(from, "@")
	family, version, valid := strings.Cut(to, "@")
	return oldValid && valid && (oldFamily != family || oldVersion != version && oldVersion != "latest" && version != "latest")
}

func termsOf(list *manifest.Node) sets.Set[string] {
	terms := sets.New[string]()
	for _, term := range list.Items() {
		terms.Insert(unordered("", term))
	}
	return terms
}

// allByID reports whether the lists have terms, and each is nothing but an ID.
func allByID(lists ...*manifest.Node) bool {
	for _, list := range lists {
		for _, term := range list.Items() {
			if term.Get("id").Value() == "" || term.Len() > 1 {
				return false
			}
		}
		if list.Len() == 0 {
			return false
		}
	}
	return true
}
