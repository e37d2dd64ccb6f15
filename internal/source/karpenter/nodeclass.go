package karpenter

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

var (
	// coreKeys are the labels that every provider gives a node.
	coreKeys = []string{
		corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelInstanceTypeStable,
		corev1.LabelArchStable, corev1.LabelOSStable, labelCapacityType,
	}
	architectures    = nodepool.Only("amd64", "arm64")
	operatingSystems = nodepool.Only("linux", "windows")
)

type classRef struct{ group, kind, name string }

// nodeClass is what a pool knows of its provider.
type nodeClass struct {
	classRef
	// document is nil, and spec absent, if the class is not in the input.
	document *manifest.Document
	spec     poolspec.Value
	// digest stands for the spec of each definition in the input. With several, none is read.
	digest   string
	repeated bool
	sizing   sizing
}

func (p *pool) readClassRef() {
	ref := p.fields(p.template.Get("nodeClassRef"), "group", "kind", "name")
	if ref.Absent() {
		ref.Fail(rules.InvalidValue, "Karpenter requires this field", "write it as {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}")
	}
	if ref.Node.Type() != manifest.Map {
		return
	}
	p.class.classRef = classRef{required(ref.Get("group"), awsGroup), required(ref.Get("kind"), kindEC2), required(ref.Get("name"), "default")}
	if strings.Contains(p.class.group, "/") {
		ref.Get("group").Fail(rules.InvalidValue, "a group has no version", "leave out the slash and what follows it")
	}
	for _, name := range []string{"group", "kind", "name"} {
		p.set(ref.Get(name), ref.Get(name).Node.Value(), report.Replace)
	}
}

func (p *pool) findClass() error {
	c := &p.class
	for _, d := range p.in.Objects.Get(c.kind, "", c.name) {
		if d.Group() != c.group {
			continue
		}
		if err := d.Check(); err != nil {
			return err
		}
		p.in.Used.Insert(d)
		digest := p.in.Objects.Digest(d, d.Root.Get("spec"))
		if c.document == nil || digest != c.digest {
			c.repeated, c.digest = c.document != nil, c.digest+digest
		}
		c.document, c.spec = d, p.Root(d).Get("spec")
	}
	if c.isRead() {
		c.sizing = readSizing(c.spec)
	}
	return nil
}

// checkClassName warns of a class that is missing beside an unused one of nearly its name. Any
// other missing class may be defined elsewhere.
func (p *pool) checkClassName() {
	c := &p.class
	if c.document != nil || c.name == "" {
		return
	}
	var unused []string
	for _, d := range p.in.Documents {
		if d.Kind == c.kind && d.Group() == c.group && !p.in.Used.Has(d) {
			unused = append(unused, d.Name)
		}
	}
	if meant, near := rules.Nearest(c.name, unused); near {
		p.template.Get("nodeClassRef", "name").Report(report.Warning, rules.InvalidValue,
			"the input has no "+c.kind+" "+rules.Quote(c.name)+", and no pool uses its "+rules.Quote(meant),
			"write "+meant+", or add the class to the input")
	}
}

func (c *nodeClass) isEC2() bool { return c.group == awsGroup && c.kind == kindEC2 }

// isRead reports whether the class is in the input, and its fields are known.
func (c *nodeClass) isRead() bool {
	return c.isEC2() && c.document != nil && !c.repeated && c.document.APIVersion == awsGroup+"/v1"
}

// labelKey is that of the label which names a node's class.
func (c *nodeClass) labelKey() string { return c.group + "/" + strings.ToLower(c.kind) }

// stableKey is nodepool.StableKey, whose alias from EBS only the AWS provider has.
func (c *nodeClass) stableKey(key string) string {
	if strings.HasSuffix(key, ".aws.com/zone") && !c.onAWS() {
		return key
	}
	return nodepool.StableKey(key)
}

func (c *nodeClass) isOfProvider(key string) bool {
	return strings.HasPrefix(key, c.group+"/") && key != c.labelKey()
}

// wellKnownKeys are the labels whose values come from the machine that is launched, as far as they can be listed.
func (c *nodeClass) wellKnownKeys() []string {
	keys := slices.Clone(coreKeys)
	if c.onAWS() {
		for _, key := range awsKeys {
			keys = append(keys, c.fromAWSKey(key))
		}
	}
	return keys
}

func (c *nodeClass) isWellKnown(key string) bool {
	return slices.Contains(coreKeys, key) || key == corev1.LabelWindowsBuild || c.isOfProvider(key) || c.onAWS() && key == awsZoneID
}

func (c *nodeClass) isOnEveryNode(key string) bool {
	if c.isAutoMode() && (key == computeType || strings.HasPrefix(key, awsGroup)) {
		return key == computeType
	}
	return slices.Contains(coreKeys, key) || c.onAWS() && slices.Contains(awsKeysOnEveryNode, c.toAWSKey(key))
}

// implied returns what the class itself requires of a node's labels.
func (c *nodeClass) implied() map[string]nodepool.Values {
	switch {
	case c.isAutoMode():
		return map[string]nodepool.Values{corev1.LabelOSStable: nodepool.Only("linux"), computeType: nodepool.Only("auto")}
	case !c.isRead():
		return nil
	case c.sizing.isWindows():
		return map[string]nodepool.Values{corev1.LabelOSStable: nodepool.Only("windows"), corev1.LabelArchStable: nodepool.Only("amd64")}
	}
	return map[string]nodepool.Values{corev1.LabelOSStable: nodepool.Only("linux")}
}

// diffClass compares the classes of two pools that name the same one.
func (p *pool) diffClass(before *pool, diff *nodepool.Diff) {
	from, to := &before.class, &p.class
	ref := p.template.Get("nodeClassRef", "name").Location()
	object := to.kind + " " + rules.Quote(to.name)
	unknown := func(at report.Location, message, fix string) {
		diff.Findings = append(diff.Findings, p.Finding(report.Warning, rules.NotEvaluated, at, message, fix))
	}
	switch {
	case from.document != nil && to.document == nil:
		diff.Findings = append(diff.Findings, p.Finding(report.Error, rules.ReferenceMissing, ref,
			"BEFORE has the pool's "+to.kind+", and AFTER has no "+object+"; without it the pool launches no node", "add it to AFTER, or correct the name"))
	case from.classRef != to.classRef, from.digest == to.digest:
	case from.document == nil:
		unknown(ref, object+" is only in AFTER, so whether it changes is not known", "add it to BEFORE")
	case from.isRead() && to.isRead():
		changes := diffEC2(from.spec, to.spec)
		diff.Changes = append(diff.Changes, changes...)
		for _, change := range changes {
			if change.Effect == report.Unknown {
				unknown(change.Location, "whether nodes drift depends on what this means to AWS: they do if their AMI, subnet, security groups or reservation no longer match", "")
			}
		}
		if data := to.spec.Get("userData"); !slices.Equal(nodeSettings(from.spec.Get("userData")), nodeSettings(data)) {
			unknown(data.Location(),
				"a part of userData changes that seems to set the node's labels, taints or reservations, and what it does is not worked out",
				"move the setting to the NodePool or to spec.kubelet, or check it yourself")
		}
	default:
		at := to.spec.Location()
		at.Field = to.kind + ".spec"
		diff.Changes = append(diff.Changes, report.Change{Location: at, From: new(report.Hidden), To: new(report.Hidden), Effect: report.Unknown})
		unknown(to.spec.Location(), object+" changes, and which edits to it drift nodes is not known", "")
	}
}
