package karpenter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
	"github.com/nodekit/nodekit/taints"
)

const (
	never         = "Never"
	defaultExpiry = "720h"
	// limitNodes is the limit on the number of nodes, among those on resources.
	limitNodes = "nodes"
)

var durationPattern = regexp.MustCompile(`^([0-9]+[smh])+$`)

var templateFields = []string{"taints", "startupTaints", "requirements", "nodeClassRef", "terminationGracePeriod", "expireAfter"}

// readSpec reads and validates the NodePool. Karpenter's hash covers all of the template
// but the requirements, so each setting there has the effect Replace.
func (p *pool) readSpec() {
	root := p.Root(p.Document)
	if p.Name == "" {
		root.Get("metadata", "name").Fail(rules.PoolName, "the object has no name", "set metadata.name")
	}
	p.spec = p.fields(root.Get("spec"), "template", "disruption", "limits", "weight", "replicas")
	template := p.fields(p.spec.Get("template"), "metadata", "spec")
	p.template = p.fields(template.Get("spec"), templateFields...)
	p.readClassRef()
	p.readMetadata(p.fields(template.Get("metadata"), "labels", "annotations"))
	p.readTaints()
	p.readRequirements()

	expiry := defaultExpiry
	if p.class.isAutoMode() {
		expiry, p.gracePeriod = autoModeExpiry, new(autoModeGracePeriod)
	}
	p.readDuration(p.template.Get("expireAfter"), expiry, report.Replace)
	if grace := p.template.Get("terminationGracePeriod"); !grace.Absent() {
		p.gracePeriod = new(duration(grace, durationPattern, "write hours, minutes or seconds, such as 48h or 1h30m"))
		p.set(grace, formatDuration(*p.gracePeriod), report.Replace)
	}
	p.readDisruption()
	p.readBounds()
	p.readState(root)
}

// fields checks that a value is a map of known fields, and returns it.
func (p *pool) fields(v poolspec.Value, known ...string) poolspec.Value {
	for _, entry := range v.Fields("a map with " + strings.Join(known, ", ")) {
		if slices.Contains(known, entry.Name()) || entry.Value.Absent() || entry.Misspelt(known) {
			continue
		}
		fix := "keep only " + strings.Join(known, ", ")
		if slices.Contains(templateFields, entry.Name()) {
			fix = "move it under spec.template.spec"
		}
		entry.Key.Report(report.Warning, rules.UnknownField,
			"Karpenter v1.14 has no field "+rules.Quote(entry.Name())+" here, so its effect is not known", fix)
		p.Settings[entry.Value.Path.String()] = entry.Value.HiddenSetting(report.Unknown)
	}
	return v
}

func (p *pool) set(v poolspec.Value, text string, effect report.Action) {
	p.Settings[v.Path.String()] = v.Setting(text, effect)
}

// required returns a string that must not be empty.
func required(v poolspec.Value, example string) string {
	if v.Absent() || v.Node.Type() == manifest.String && v.Node.Value() == "" {
		v.Fail(rules.InvalidValue, "Karpenter requires this field", "set it, such as to "+example)
		return ""
	}
	return v.Text()
}

// fail reports the faults that one of the shared checks found in a value, and whether there were any.
func fail(v poolspec.Value, errs field.ErrorList) bool {
	for _, err := range errs {
		message, fix := rules.Explain(err)
		v.Fail(err.Origin, message, fix)
	}
	return len(errs) > 0
}

func checkCount(v poolspec.Value, most int, what string) {
	if n := v.Node.Len(); n > most {
		v.Fail(rules.TooMany, fmt.Sprintf("%d %s are more than the %d that Karpenter allows", n, what, most), "remove some")
	}
}

// intBetween returns 0 for an absent or refused number.
func intBetween(v poolspec.Value, least, most int) int {
	n, err := strconv.Atoi(v.Node.Value())
	if !v.Is(manifest.Number, "digits, without quotes") {
		return 0
	}
	if err != nil || n < least || n > most {
		v.Fail(rules.InvalidValue, fmt.Sprintf("%.80s is not a whole number from %d to %d", v.Node.Text(), least, most), "write a number in that range")
		return 0
	}
	return n
}

func duration(v poolspec.Value, pattern *regexp.Regexp, fix string) time.Duration {
	text := v.Scalar()
	d, err := time.ParseDuration(text)
	if err != nil || !pattern.MatchString(text) {
		v.Fail(rules.InvalidValue, "Karpenter refuses the duration "+rules.Quote(text), fix)
	}
	return d
}

// formatDuration writes equal durations alike, without the units that are zero.
func formatDuration(d time.Duration) string {
	text := strings.Replace(d.String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

// readDuration is for one that may be Never, and that the API server gives a default.
func (p *pool) readDuration(v poolspec.Value, fallback string, effect report.Action) {
	switch {
	case v.Absent():
		p.set(v, fallback, effect)
	case v.Node.Value() == never:
		p.set(v, never, effect)
	default:
		p.set(v, formatDuration(duration(v, durationPattern, "write Never, or hours, minutes or seconds, such as 720h")), effect)
	}
}

func (p *pool) readMetadata(metadata poolspec.Value) {
	p.labels = map[string]string{}
	checkCount(metadata.Get("labels"), rules.MaxEntries, "labels")
	for _, entry := range metadata.Get("labels").Entries("a map, one label a line: team: ml") {
		key, value := entry.Key.Text(), entry.Value.Text()
		p.checkKey(entry.Key, key)
		fail(entry.Value, rules.CheckValue(rules.LabelValue, value, nil))
		p.labels[key] = value
		p.set(entry.Value, value, report.Replace)
	}
	for _, entry := range metadata.Get("annotations").Entries("a map, one annotation a line") {
		entry.Value.Text()
		p.Settings[entry.Value.Path.String()] = entry.Value.HiddenSetting(report.Replace)
	}
}

// checkKey validates the key of a label or requirement by Karpenter's rules.
func (p *pool) checkKey(v poolspec.Value, key string) {
	if fail(v, rules.CheckKey(rules.LabelKey, key, nil)) {
		return
	}
	// The CRD compares the end of the text before any slash, not whole parts of a domain.
	switch domain, _, _ := strings.Cut(key, "/"); {
	case key == corev1.LabelHostname, key == labelNodePool:
		v.Fail(rules.LabelReserved, "Karpenter sets "+key+" itself, and refuses it in a NodePool", "remove it")
	case strings.HasSuffix(domain, group) && key != labelCapacityType:
		v.Fail(rules.LabelReserved, "Karpenter keeps "+group+" for itself, and refuses "+key, keyFix(key, []string{labelCapacityType}))
	case p.class.isEC2() && strings.HasSuffix(domain, awsGroup) && !slices.Contains(awsKeys, key):
		v.Fail(rules.LabelReserved, "the AWS provider keeps "+awsGroup+" for itself, and refuses "+key, keyFix(key, awsKeys))
	}
}

func keyFix(key string, known []string) string {
	if meant, near := rules.Nearest(key, known); near {
		return "write " + meant
	}
	return "use a domain of your own"
}

func (p *pool) readTaints() {
	p.Locations.Taints = map[corev1.Taint]report.Location{}
	seen := map[corev1.Taint]bool{}
	for _, name := range []string{"taints", "startupTaints"} {
		list := p.template.Get(name)
		for _, item := range list.Taints() {
			taint := item.Taint("timeAdded")
			if item.Node.Type() == manifest.Map {
				checkTaint(item, taint)
			}
			identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
			if seen[identity] {
				item.Fail(rules.TaintDuplicate, "Karpenter refuses a key and effect twice among the taints and startup taints", "remove one of the two")
			}
			seen[identity], p.Locations.Taints[taint] = true, item.Location()

			// Karpenter launches no node for a pod that does not tolerate one of spec.taints,
			// even if that is a well-known startup taint.
			if name == "startupTaints" || slices.Contains(p.in.StartupTaints, taint.Key) {
				p.Node.StartupTaints = append(p.Node.StartupTaints, taint)
			} else {
				p.Node.Taints = append(p.Node.Taints, taint)
			}
			setting := item.Setting(strings.TrimSpace(taints.Format(taint)+" "+item.Get("timeAdded").Scalar()), report.Replace)
			setting.Field = list.Path.Key(taint.Key).String()
			p.Settings[setting.Field+string(taint.Effect)] = setting
		}
	}
}

func checkTaint(item poolspec.Value, taint corev1.Taint) {
	fail(item.Get("key"), rules.CheckKey(rules.TaintKey, taint.Key, nil))
	fail(item.Get("value"), rules.CheckValue(rules.TaintValue, taint.Value, nil))
	if !slices.Contains(rules.Effects(), string(taint.Effect)) {
		item.Get("effect").Fail(rules.TaintEffect, rules.Quote(string(taint.Effect))+" is not a taint effect", "write one of "+strings.Join(rules.Effects(), ", "))
	}
}

// readBounds reads the weight, the limits, and the size of a static pool.
func (p *pool) readBounds() {
	weight, limits, replicas := p.spec.Get("weight"), p.spec.Get("limits"), p.spec.Get("replicas")
	if p.weight = intBetween(weight, 1, 100); !weight.Absent() {
		p.set(weight, weight.Node.Value(), report.InPlace)
	}
	p.Node.Launch, p.Max, p.Locations.Max = &nodepool.Launch{Limits: corev1.ResourceList{}}, nodepool.Unlimited, limits.Location()
	for _, entry := range limits.Entries("a map: {cpu: 1000, memory: 1000Gi}") {
		limit, ok := entry.Value.Quantity()
		if !ok {
			continue
		}
		p.set(entry.Value, limit.String(), report.InPlace)
		name := corev1.ResourceName(entry.Name())
		if limit.IsZero() && slices.Contains([]corev1.ResourceName{limitNodes, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, name) {
			p.disable("has a limit of 0 on " + entry.Name())
		}
		if name == limitNodes { // a limit removes no node
			p.Max = max(int(min(limit.Value(), int64(p.Max))), p.Size)
		} else {
			p.Node.Launch.Limits[name] = limit
		}
	}
	if replicas.Absent() {
		return
	}
	size := min(replicas.Int(0, 0), p.Max)
	p.Min, p.Max, p.Replicas, p.Size = size, size, &size, max(p.Size, size)
	p.Locations.Min, p.Locations.Max = replicas.Location(), replicas.Location()
	p.set(replicas, replicas.Node.Value(), report.InPlace)
	if !weight.Absent() {
		weight.Fail(rules.InvalidValue, "a NodePool with replicas can have no weight", "remove one of the two")
	}
	if len(p.Node.Launch.Limits) > 0 {
		limits.Fail(rules.InvalidValue, "a NodePool with replicas can limit only nodes", "remove the other limits")
	}
}

// readState reads what a NodePool from a cluster says of itself.
func (p *pool) readState(root poolspec.Value) {
	if !root.Get("metadata", "deletionTimestamp").Absent() {
		p.disable("is being deleted")
	}
	// In an edited copy of a stored NodePool, the status is that of the old one.
	if p.in.Before != nil {
		return
	}
	for _, condition := range root.Get("status", "conditions").Node.Items() {
		if condition.Get("type").Value() == "Ready" && condition.Get("status").Value() == "False" {
			p.disable("is not Ready")
		}
	}
}

// disable keeps the first reason for which the pool launches no node.
func (p *pool) disable(why string) {
	if p.Disabled == "" {
		p.Disabled = why
	}
}
