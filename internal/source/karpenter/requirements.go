package karpenter

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const (
	requirementExample = "{key: kubernetes.io/arch, operator: In, values: [amd64]}"

	onDemand, spot, reserved = "on-demand", "spot", "reserved"
)

var (
	operators     = []string{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"}
	capacityTypes = nodepool.Only(onDemand, spot, reserved)
)

// requirement is all that a NodePool requires of one label.
type requirement struct {
	nodepool.Values
	minValues int
	// written has each entry in short, and at is where the first one stands.
	written []string
	at      report.Location
}

// requirements are by stable key.
type requirements map[string]requirement

// allowsAbsent reports whether a node without the label passes. As in Karpenter, it does if the entries for the key
// together amount to DoesNotExist or NotIn.
func allowsAbsent(v nodepool.Values) bool { return v.Finite == (len(v.Listed) == 0) }

// allows reports whether a node's labels pass a requirement.
func allows(v nodepool.Values, labels map[string]string, key string) bool {
	if value, has := labels[key]; has {
		return v.Has(value)
	}
	return allowsAbsent(v)
}

func (p *pool) readRequirements() {
	p.requirements = requirements{}
	list := p.template.Get("requirements")
	p.Locations.Machine = list.Location()
	if list.Absent() {
		list.Fail(rules.InvalidValue, "Karpenter requires this field", "write requirements: [], or list some")
	}
	checkCount(list, rules.MaxEntries, "requirements")
	for _, item := range list.Items("a list: [" + requirementExample + "]") {
		if item.Absent() {
			item.Fail(rules.WrongType, "this requirement is empty", "write it as "+requirementExample)
		}
		if p.fields(item, "key", "operator", "values", "minValues"); item.Node.Type() == manifest.Map {
			p.readRequirement(item)
		}
	}
}

func (p *pool) readRequirement(item poolspec.Value) {
	faults := p.Findings.Count(report.Error)
	key, operator := required(item.Get("key"), "kubernetes.io/arch"), required(item.Get("operator"), "In")
	if key != "" {
		p.checkKey(item.Get("key"), key)
	}
	key = p.class.stableKey(key)
	var values []string
	for _, value := range item.Get("values").Items(`a list: ["a", "b"]`) {
		values = append(values, value.Text())
		fail(value, rules.CheckValue(rules.LabelValue, value.Node.Value(), nil))
	}
	minValues := intBetween(item.Get("minValues"), 1, 50)
	allowed := valuesOf(item, operator, values)
	if operator == "In" && len(values) > 0 {
		p.checkKnownValues(item, key, values, minValues)
	}
	if p.Findings.Count(report.Error) > faults {
		return
	}

	text := operator
	if len(values) > 0 {
		text += " [" + strings.Join(values, ", ") + "]"
	}
	if minValues > 0 {
		text += " minValues " + strconv.Itoa(minValues)
		item.Get("minValues").Report(report.Note, rules.NotEvaluated,
			"minValues is not simulated: Karpenter may refuse a pod that leaves too few values open", "")
	}
	if key == labelCapacityType && operator == "In" && allowed.Has(reserved) {
		item.Report(report.Note, rules.NotEvaluated, "reserved capacity is not simulated: neither how much there is, nor that it is used first", "")
	}
	r, repeated := p.requirements[key]
	if !repeated {
		r.at = item.Location()
	}
	r.Values, r.minValues, r.written = r.Intersect(allowed), max(r.minValues, minValues), append(r.written, text)
	p.requirements[key] = r
}

func valuesOf(item poolspec.Value, operator string, values []string) nodepool.Values {
	switch operator {
	case "In":
		if len(values) == 0 {
			item.Get("values").Fail(rules.InvalidValue, "the operator In needs a value", "list one, or use DoesNotExist")
		}
		return nodepool.Only(values...)
	case "NotIn":
		return nodepool.Except(values...)
	case "DoesNotExist":
		return nodepool.Only()
	case "Gt", "Lt", "Gte", "Lte":
		bound, err := strconv.Atoi(strings.Join(values, ","))
		if err != nil || bound < 0 {
			item.Get("values").Fail(rules.InvalidValue, "the operator "+operator+" needs one whole number, from 0 up", `write it as values: ["4"]`)
		}
		return boundedValues(operator, bound)
	case "Exists", "":
	default:
		item.Get("operator").Fail(rules.InvalidValue, "Karpenter has no operator "+rules.Quote(operator), "write one of "+strings.Join(operators, ", "))
	}
	return nodepool.Values{}
}

func boundedValues(operator string, bound int) nodepool.Values {
	switch {
	case operator == "Gte":
		return nodepool.Between(bound, math.MaxInt)
	case operator == "Lte":
		return nodepool.Between(math.MinInt, bound)
	case operator == "Lt":
		return nodepool.Between(math.MinInt, bound-1)
	case bound == math.MaxInt:
		return nodepool.Only()
	}
	return nodepool.Between(bound+1, math.MaxInt)
}

// checkKnownValues checks an In against minValues, and against the values that its key can have.
func (p *pool) checkKnownValues(item poolspec.Value, key string, values []string, minValues int) {
	known := capacityTypes
	if key == awsTenancy && p.class.isEC2() {
		known = nodepool.Only("default", "dedicated")
	} else if key != labelCapacityType {
		known = nodepool.Values{}
	}
	valid := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !known.Has(value) })
	if len(valid) < len(values) {
		severity := report.Warning
		if len(valid) == 0 {
			severity = report.Error
		}
		item.Get("values").Report(severity, rules.InvalidValue, "Karpenter knows only "+report.List(known.Listed)+" as values of "+key, "use those")
	}
	if len(valid) > 0 && len(valid) < minValues {
		item.Get("minValues").Fail(rules.InvalidValue,
			fmt.Sprintf("minValues is %d, and the requirement has %s", minValues, report.Plural(len(valid), "value")), "list more values, or lower it")
	}
}

// constraints returns what the requirements and the labels together allow of each label.
func (p *pool) constraints() map[string]nodepool.Values {
	all := make(map[string]nodepool.Values, len(p.requirements)+len(p.labels))
	for key, r := range p.requirements {
		all[key] = r.Values
	}
	for key, value := range p.labels {
		key = p.class.stableKey(key)
		all[key] = all[key].Intersect(nodepool.Only(value))
	}
	return all
}

// describeValues words a set that is not empty.
func describeValues(v nodepool.Values) string {
	if v.Finite {
		return either(v.Listed)
	}
	text := "any value"
	switch {
	case !v.Bounded:
	case v.Min == v.Max:
		text = strconv.Itoa(v.Min)
	case v.Max == math.MaxInt:
		text = strconv.Itoa(max(v.Min, 0)) + " or more"
	default:
		text = fmt.Sprintf("%d to %d", max(v.Min, 0), v.Max)
	}
	if len(v.Listed) > 0 {
		text += " but " + either(v.Listed)
	}
	return text
}

func either(values []string) string {
	shown := slices.Clone(values)
	if i := slices.Index(shown, ""); i >= 0 {
		shown[i] = `""`
	}
	return strings.Replace(report.List(shown), " and ", " or ", 1) // no label value has a space
}
