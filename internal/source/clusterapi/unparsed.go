package clusterapi

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// unparsedSettings returns the commands and files of the bootstrap template that seem to shape
// the Node, and whose effect is not worked out.
func (d *deployment) unparsedSettings() sets.Set[string] {
	found := sets.New[string]()
	add := func(text string) {
		if kubelet.MentionsNodeSetting(text) {
			found.Insert(text)
		}
	}
	for key, value := range d.bootstrap.spec.Node.Entries() {
		switch name := key.Value(); {
		case name == "ignition":
			add(value.Canonical())
		case strings.HasSuffix(name, "Commands"):
			for _, command := range value.Items() {
				add(command.Value())
			}
		case name == "files":
			for _, file := range value.Items() {
				if read, forKubelet := d.kubelet.files[file.Get("path").Value()]; !forKubelet {
					add(file.Get("content").Value())
				} else if !read {
					found.Insert(file.Canonical())
				}
			}
		}
	}
	return found
}

// compareUnparsedSettings quotes none of the text, which may hold secrets.
func (c *comparison) compareUnparsedSettings(to *template) {
	if !c.before.unparsedSettings().Equal(c.after.unparsedSettings()) {
		c.report(report.Warning, rules.NotEvaluated, to.location("spec"),
			"a command or file changes that seems to set the node's labels, taints or reservations, and what it does is not worked out",
			"move the setting to the template's own fields, or check it yourself")
	}
}

// reportUnsupportedTemplate warns of an edit to a kind of bootstrap template that is not read.
func (c *comparison) reportUnsupportedTemplate(to *template, changes []report.Change) {
	if len(changes) > 0 && c.after.Node.RegistrationUnknown {
		c.report(report.Warning, rules.NotEvaluated, to.location("spec"),
			to.describe()+" changes and is not read, so what that does to the nodes' labels and taints is not known",
			"check it yourself, and keep the autoscaler's annotations for labels and taints in step")
	}
}
