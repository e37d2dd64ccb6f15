package clusterapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// judgeMachinePoolEdit gives its effect to an edit that would replace the nodes of a MachineDeployment.
func (c *comparison) judgeMachinePoolEdit(e *poolspec.Edit) {
	provider, known := c.after.poolProvider()
	t := &c.after.infrastructure
	order, hasVersions := c.compareMinors()
	var why string
	switch {
	case !known:
		why = "Cluster API leaves a MachinePool's nodes to its provider, and what a " + t.kind + " does is not known"
	case e.Key == versionField && !t.field(provider.image).Absent():
		why = "the image is fixed, so a new version alone replaces no node"
	case e.Key == versionField && hasVersions && order == 0 && c.after.followsEKSMinor(),
		within(e.Key, "spec.template.spec.bootstrap") && c.after.ignoresBootstrap():
		e.Effect = report.InPlace
		return
	case e.Key == versionField && t.kind == eksMachinePool && (!hasVersions || order <= 0):
		why = "EKS replaces a node group's nodes for a later minor version, and for any other only if that chooses another image"
	case e.Key == versionField, e.Key == failureDomains && t.kind == "AzureMachinePool":
		return
	case within(e.Key, "spec.template.spec.bootstrap") && provider.rollsOnBootstrapName:
		return
	case within(e.Key, "spec.template.spec.bootstrap"):
		why = "a " + t.kind + " replaces no node for new bootstrap data, which only later nodes get"
	default:
		why = "what a " + t.kind + " does with this edit is not known"
	}
	e.Effect = report.Unknown
	c.report(report.Warning, rules.NotEvaluated, e.Location, why, "")
}

var agentPoolSpec = regexp.MustCompile(`^resources\[\d+\]\.spec\.`)

// addMachinePoolChanges gives their effects to the changes within the provider's object.
func (c *comparison) addMachinePoolChanges(t *template, changes []report.Change) {
	provider, _ := c.after.poolProvider()
	for _, change := range changes {
		field := agentPoolSpec.ReplaceAllString(strings.TrimPrefix(change.Field, t.kind+".spec."), "")
		in := func(list []string) bool {
			return slices.ContainsFunc(list, func(parent string) bool { return within(field, parent) })
		}
		switch change.Effect = report.Unknown; {
		case c.renamed(t):
		case in(provider.replace):
			change.Effect = report.Replace
		case in(provider.inPlace):
			change.Effect = report.InPlace
		case in(provider.immutable) && change.From != nil && change.To != nil: // a field that is left out may have that default
			c.report(report.Error, rules.EditRefused, change.Location,
				fmt.Sprintf("the provider refuses this %s: the field is immutable", t.kind), immutableFix)
		default:
			c.report(report.Warning, rules.NotEvaluated, change.Location, "what a "+t.kind+" does with this edit is not known", "")
		}
		c.Changes = append(c.Changes, change)
	}
}

// compareLaunchTemplates refuses what the table of immutable fields cannot say.
func (c *comparison) compareLaunchTemplates() {
	from, to := &c.before.infrastructure, &c.after.infrastructure
	if to.kind != eksMachinePool || from.document == nil || to.document == nil || c.renamed(to) {
		return
	}
	if (c.before.launchTemplate() == nil) != (c.after.launchTemplate() == nil) {
		c.Held = refused
		c.report(report.Error, rules.EditRefused, to.location("spec.awsLaunchTemplate"),
			"the provider refuses this "+to.kind+": a launch template can be neither added nor removed", immutableFix)
	}
}

const immutableFix = "add a new pool, and remove this one"

// compareMinors orders the pool's new minor version against its old one, if both sides have one.
func (c *comparison) compareMinors() (order int, known bool) {
	from, fromErr := version.ParseGeneric(c.before.Settings[versionField].Value)
	to, toErr := version.ParseGeneric(c.after.Settings[versionField].Value)
	if fromErr != nil || toErr != nil {
		return 0, false
	}
	return cmp.Compare(to.Minor(), from.Minor()), true
}
