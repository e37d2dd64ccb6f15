package manifest

import (
	"regexp"
	"strings"
)

// helmAction does not match the templates that others fill in later, such as
// cloud-init's {{ ds.meta_data.zone }}.
var helmAction = regexp.MustCompile(`\{\{-?\s*((include|template)\s+"|[^}]*\.(Values|Release|Chart)\.)`)

func holdsHelmAction(n *Node) bool {
	return n.kind == String && strings.Contains(n.value, "{{") && helmAction.MatchString(n.value)
}

// findHelmAction finds an action that quotes or a prefix have made a valid string.
// It looks only in fields where that cannot be meant: a chart's own values may hold
// actions, which the chart passes to tpl.
func findHelmAction(n *Node, judged bool) *Error {
	if judged && holdsHelmAction(n) {
		return unrenderedTemplate(n.Line())
	}
	for i, child := range n.children {
		childJudged := judged
		if n.kind == Map && i%2 == 1 {
			field := n.children[i-1].value
			if !judged && (holdsProse(field) || strings.HasPrefix(field, "values")) {
				continue
			}
			childJudged = judged || namesOrSelects(field)
		}
		if fault := findHelmAction(child, childJudged); fault != nil {
			return fault
		}
	}
	return nil
}

func namesOrSelects(field string) bool {
	switch field {
	case "affinity", "image", "labels", "matchLabels", "name", "namespace", "nodeLabels", "nodeSelector",
		"priorityClassName", "roles", "runtimeClassName", "taints", "tolerations":
		return true
	}
	return false
}
