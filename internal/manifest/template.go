package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// helmAction does not match the templates that others fill in later, such as
// cloud-init's {{ ds.meta_data.zone }}.
var helmAction = regexp.MustCompile(`\{\{-?\s*((include|template)\s+"|[^}]*\.(Values|Release|Chart)\.)`)

func holdsHelmAction(n *Node) bool {
	return n.kind == String && strings.Contains(n.value, "{{") && helmAction.MatchString(n.value)
}

// findHelmAction finds a Helm action that is still valid YAML, since it is quoted or follows other
// text. It reports one only below fields such as name or labels, where strict is set: a chart's own
// values may hold actions on purpose, for tpl.
func findHelmAction(n *Node, strict bool) *Error {
	if strict && holdsHelmAction(n) {
		return unrenderedTemplate(n.Line())
	}
	children := n.nodes()
	for i, child := range children {
		childStrict := strict
		if n.kind == Map && i%2 == 1 {
			field := children[i-1].value
			if !strict && (isFreeText(field) || strings.HasPrefix(field, "values")) {
				continue
			}
			childStrict = strict || namesOrSelects(field)
		}
		if fault := findHelmAction(child, childStrict); fault != nil {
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

// variable is what Flux, clusterctl and envsubst replace before they apply a file.
var variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)[^}]*\}`)

// Variables returns each ${VARIABLE} that is left for Flux or clusterctl to replace, and the path of the first.
// It passes over those that a machine fills in as it boots.
func (d *Document) Variables() (path string, names []string) {
	const optOut = "kustomize.toolkit.fluxcd.io/substitute"
	metadata := d.Root.Get("metadata")
	if !d.mayBeTemplate() || cmp.Or(metadata.Get("labels", optOut), metadata.Get("annotations", optOut)).Value() == "disabled" {
		return "", nil
	}
	d.Root.visitVariables(nil, func(at *field.Path, name string) {
		if len(names) == 0 {
			path = at.String()
		}
		if name = "${" + name + "}"; !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	return path, names
}

// scriptField matches the fields whose text a shell on the machine expands.
var scriptField = regexp.MustCompile(`(?i)(commands?|cmd|content|contents|script|userData)$`)

func (n *Node) visitVariables(path *field.Path, visit func(at *field.Path, name string)) {
	if strings.Contains(n.value, "${") && !strings.Contains(n.value, "\n") {
		// Flux turns $${A} into ${A}. ${COREOS_...} is instance metadata, which Flatcar fills in at boot.
		for _, match := range variable.FindAllStringSubmatch(strings.ReplaceAll(n.value, "$$", ""), -1) {
			if !strings.HasPrefix(match[1], "COREOS_") {
				visit(path, match[1])
			}
		}
	}
	for i, item := range n.Items() {
		item.visitVariables(path.Index(i), visit)
	}
	for key, value := range n.Entries() {
		mayHold := value.Len() > 0 || strings.Contains(value.value, "${")
		if mayHold && !isFreeText(key.value) && !scriptField.MatchString(key.value) {
			value.visitVariables(path.Child(key.value), visit)
		}
	}
}

// unsubstitutedIn finds a variable in a scalar, or in a key or scalar directly within a map or list.
func unsubstitutedIn(n *Node) *Error {
	if n == nil {
		return nil
	}
	for _, part := range append([]*Node{n}, n.nodes()...) {
		if match := variable.FindStringSubmatch(part.value); match != nil {
			return unsubstituted(0, match[1])
		}
	}
	return nil
}

// orVariable gives the true cause if the value at fault holds a variable.
func (e *Error) orVariable(n *Node) *Error {
	if fault := unsubstitutedIn(n); fault != nil && n.IsScalar() {
		e.Message, e.Fix = fault.Message, fault.Fix
	}
	return e
}

// unsubstituted leaves out the variable's default, which may be a secret.
func unsubstituted(line int, name string) *Error {
	return &Error{Line: line, Message: "the variable ${" + name + "} was not substituted", Fix: "give the output of flux build or flux envsubst"}
}
