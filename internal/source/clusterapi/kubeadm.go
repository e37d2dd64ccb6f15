package clusterapi

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

func readKubeadm(t *template) (*kubeletConfig, error) {
	// On Flatcar, a command before the join fills in variables.
	config := newKubeletConfig(jinja, "${COREOS_")
	join := t.spec.Get("joinConfiguration")
	node := join.Get("nodeRegistration")
	checkKubeadmFields(t.spec, node)

	type argument struct {
		name  string
		value poolspec.Value
	}
	var arguments []argument
	if extra := node.Get("kubeletExtraArgs"); versionOf(t.document) == "v1beta1" {
		for _, entry := range extra.Entries("a map at v1beta1: {node-labels: team=ml}") {
			arguments = append(arguments, argument{entry.Name(), entry.Value})
		}
	} else {
		for _, item := range extra.Items("a list at v1beta2: [{name: node-labels, value: team=ml}]") {
			arguments = append(arguments, argument{item.Get("name").Scalar(), item.Get("value")})
		}
	}

	patches := path.Clean(join.Get("patches", "directory").Scalar())
	for _, file := range t.spec.Get("files").Items("a list of files") {
		name := file.Get("path").Scalar()
		isPatch := path.Dir(name) == patches && strings.HasPrefix(path.Base(name), "kubeletconfiguration")
		if isPatch || slices.ContainsFunc(arguments, func(a argument) bool { return a.name == "config" && a.value.Node.Value() == name }) {
			config.readFile(file)
		}
	}
	// kubeadm passes its own list as a flag, which takes the place of one in a file.
	if taints := node.Get("taints"); taints.Node.Len() > 0 {
		config.taints = nil
	}
	config.addTaintObjects(node.Get("taints"))
	for _, a := range arguments {
		config.setFlag(a.name, a.value.Scalar(), a.value)
	}
	return config, nil
}

// readFile applies a KubeletConfiguration, or a patch that is merged into one.
func (c *kubeletConfig) readFile(file poolspec.Value) {
	content := file.Get("content")
	documents, err := manifest.Parse("", []byte(content.Node.Value()))
	read := err == nil && len(documents) > 0 && file.Get("encoding").Absent()
	if c.files[file.Get("path").Scalar()] = read; !read {
		file.Report(report.Note, rules.NotEvaluated, "this file configures the kubelet and cannot be read, so what it reserves is left out of the node's size", "")
		return
	}
	for _, d := range documents {
		c.setFields(content.Embedded(d))
	}
}

func checkKubeadmFields(spec, node poolspec.Value) {
	known := []string{"name", "criSocket", "taints", "kubeletExtraArgs", "ignorePreflightErrors", "imagePullPolicy", "imagePullSerial"}
	for _, entry := range node.Fields("a map of fields") {
		if !slices.Contains(known, entry.Name()) && !entry.Misspelt(known) {
			entry.Key.Report(report.Note, rules.UnknownField,
				fmt.Sprintf("nodeRegistration has no field %.80q that nodekit knows, and Cluster API drops one that it lacks", entry.Name()),
				"put labels in the node-labels argument, and taints in taints")
		}
	}
	first := spec.Get("initConfiguration", "nodeRegistration")
	if first.Node.Get("taints").Len() > 0 || strings.Contains(first.Node.Get("kubeletExtraArgs").Canonical(), "node-labels") {
		first.Report(report.Warning, rules.LabelWrongRoute, "a worker ignores initConfiguration, so these labels and taints do not reach it",
			"move them to joinConfiguration.nodeRegistration")
	}
}

func normalizeKubeadm(spec map[string]any) {
	if spec["format"] == "cloud-config" {
		delete(spec, "format")
	}
	// v1beta2 has this timeout in another place, and in seconds.
	if discovery := mapAt(spec, "joinConfiguration", "discovery"); discovery["timeout"] != nil {
		if timeout, err := time.ParseDuration(fmt.Sprint(discovery["timeout"])); err == nil &&
			unstructured.SetNestedField(spec, int64(timeout.Seconds()), "joinConfiguration", "timeouts", "tlsBootstrapSeconds") == nil {
			delete(discovery, "timeout")
		}
	}
	delete(spec, "useExperimentalRetryJoin")
	for _, section := range []string{"initConfiguration", "joinConfiguration"} {
		delete(mapAt(spec, section), "apiVersion")
		delete(mapAt(spec, section), "kind")
		node := mapAt(spec, section, "nodeRegistration")
		if node["imagePullPolicy"] == "IfNotPresent" {
			delete(node, "imagePullPolicy")
		}
		if list, isList := node["kubeletExtraArgs"].([]any); isList {
			arguments := map[string]any{}
			for _, item := range list {
				if argument, isMap := item.(map[string]any); isMap && len(argument) == 2 {
					if name, isString := argument["name"].(string); isString && argument["value"] != nil {
						arguments[name] = argument["value"]
					}
				}
			}
			if len(arguments) == len(list) {
				node["kubeletExtraArgs"] = arguments
			}
		}
	}
}

const kubeletArguments = "joinConfiguration.nodeRegistration.kubeletExtraArgs"

// reorderedArguments returns a change if only the order of the kubelet's arguments differs. At v1beta2 they
// are a list, so a topology makes a new template for that.
func reorderedArguments(from, to *template) []report.Change {
	before, after := from.argumentNames(), to.argumentNames()
	if before == "" || after == "" || before == after {
		return nil
	}
	return []report.Change{{Location: to.location(to.field(kubeletArguments).Path.String()), From: &before, To: &after}}
}

// argumentNames lists them in their order. It is empty for the map of v1beta1.
func (t *template) argumentNames() string {
	var names []string
	for _, argument := range at(t.spec.Node, kubeletArguments).Items() {
		names = append(names, argument.Get("name").Value())
	}
	return strings.Join(names, ", ")
}
