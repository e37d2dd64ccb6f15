package clusterapi

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// skew returns why the pool's workers cannot join the control plane, as a warning, or nil.
// blocks is set if Cluster API's preflight checks then make no Machine.
func (d *deployment) skew() (finding *report.Finding, blocks bool) {
	version := d.Settings[versionField]
	if d.worker != nil { // a topology keeps the two in step
		return nil, false
	}
	skipped := sets.New(strings.Fields(strings.ReplaceAll(d.annotation("machineset."+group+"/skip-preflight-checks").Node.Value(), ",", " "))...)
	sameMinor := d.bootstrap.providerKind() == kubeadmTemplate && !skipped.HasAny("All", "KubeadmVersionSkew")
	message, fix := poolspec.VersionSkew(version.Value, d.cluster.version().Value(), sameMinor)
	if message == "" {
		return nil, false
	}
	blocks = d.Kind == kindDeployment && (sameMinor || !skipped.HasAny("All", "KubernetesVersionSkew"))
	return new(d.Finding(report.Warning, rules.VersionSkew, version.Location, message, fix)), blocks
}

// checkSkew reports the skew of a pool that has no old version. compareSkew does so for the others.
func (d *deployment) checkSkew() {
	finding, _ := d.skew()
	switch {
	case finding == nil, d.before != nil:
	case d.in.Before != nil && !d.isEmpty():
		finding.Severity = report.Error
		d.reader.report(d.ID, *finding)
	default:
		d.Findings = append(d.Findings, *finding)
	}
}

func (c *comparison) compareSkew() {
	finding, blocks := c.after.skew()
	if finding == nil || c.after.refused {
		return
	}
	grows := c.after.Replicas != nil && *c.after.Replicas > c.before.Size
	if rolls := c.replacements() > 0 && c.Held == ""; rolls || grows {
		finding.Severity = report.Error
		if rolls && blocks {
			c.Held = "the new nodes cannot join the control plane"
		}
	}
	c.Findings = append(c.Findings, *finding)
}

// compareSelector reports a selector that the pool's Machines do not match.
func (c *comparison) compareSelector() {
	i := slices.IndexFunc(c.edits, func(e poolspec.Edit) bool { return within(e.Key, "spec.selector") })
	if i < 0 || c.before.isEmpty() || c.after.refused {
		return
	}
	var selector metav1.LabelSelector
	machineLabels := map[string]string{group + "/cluster-name": c.before.ID.Cluster, group + "/deployment-name": c.before.Name}
	if manifest.Decode(c.after.Document, &selector, "spec", "selector") != nil ||
		manifest.Decode(c.before.Document, &machineLabels, "spec", "template", "metadata", "labels") != nil {
		return // reading the pool has told of it
	}
	if parsed, err := metav1.LabelSelectorAsSelector(&selector); err == nil && !parsed.Matches(labels.Set(machineLabels)) {
		c.report(report.Error, rules.SelectorChanged, c.edits[i].Location,
			"the pool's Machines do not match the new selector: it loses sight of them and makes others, and they keep running",
			"first add the labels to the template alone, and change the selector once the Machines have them")
	}
}

const taintsField = "spec.template.spec.taints"

func (d *deployment) templateTaints() poolspec.Value {
	return d.root.Get(strings.Split(taintsField, ".")...)
}

func (d *deployment) checkTaintGate() {
	if taints := d.templateTaints(); taints.Node.Len() > 0 && d.Kind == kindDeployment {
		taints.Report(report.Warning, rules.FeatureGate,
			"Cluster API refuses these taints unless its feature gate MachineTaintPropagation is on, and by default it is off",
			"turn the gate on, or put the taints in the bootstrap template")
	}
}

// compareTaints warns of an edit to a taint that is put on a Node only when it joins.
func (c *comparison) compareTaints() {
	if c.replacements() > 0 || c.before.isEmpty() || c.after.Kind != kindDeployment {
		return
	}
	from, to := c.before.templateTaints(), c.after.templateTaints()
	lacks := func(list poolspec.Value, taint *manifest.Node) bool {
		return taint.Get("propagation").Value() == "OnInitialization" && !slices.ContainsFunc(list.Node.Items(), func(other *manifest.Node) bool {
			same := func(field string) bool { return other.Get(field).Value() == taint.Get(field).Value() }
			return same("key") && same("value") && same("effect")
		})
	}
	warn := func(taint *manifest.Node, what, fix string) {
		c.report(report.Warning, rules.TaintNotPropagated, to.Location(),
			fmt.Sprintf("the taint %s is OnInitialization, so running Nodes %s", rules.Quote(taint.Get("key").Value()), what), fix)
	}
	for _, taint := range to.Node.Items() {
		if lacks(from, taint) {
			warn(taint, "never get it", "use propagation: Always, or replace the nodes")
		}
	}
	for _, taint := range from.Node.Items() {
		if lacks(to, taint) {
			warn(taint, "that have it keep it", "remove it from the Nodes too, or replace them")
		}
	}
}
