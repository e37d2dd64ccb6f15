package clusterapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
	"github.com/nodekit/nodekit/labels"
)

const kubeadmTemplate = "KubeadmConfigTemplate"

// cloud-init fills in Jinja at boot, and a shell its variables.
const (
	jinja = "{{"
	shell = "$"
)

// bootstrapProvider is a kind of bootstrap template.
type bootstrapProvider struct {
	read func(*template) (*kubeletConfig, error)
	// os is the one whose config can be rendered for it.
	os string
	// mutable is set if an edit is accepted, and machines made later use it. immutable
	// is set if one is known to be refused.
	mutable, immutable bool
}

var bootstrapProviders = map[string]bootstrapProvider{
	kubeadmTemplate:           {read: readKubeadm, os: nodepool.Kairos, mutable: true},
	"TalosConfigTemplate":     {read: readTalos, os: nodepool.Talos, immutable: true},
	"RKE2ConfigTemplate":      {read: readAgentConfig("kubelet", "extraArgs"), mutable: true},
	"KThreesConfigTemplate":   {read: readAgentConfig("kubeletArgs"), mutable: true},
	"K0sWorkerConfigTemplate": {read: readK0s},
	"EKSConfigTemplate":       {read: readEKS, mutable: true},
	"NodeadmConfigTemplate":   {read: readNodeadm},
}

func (d *deployment) readBootstrap() (err error) {
	t := &d.bootstrap
	provider, known := bootstrapProviders[t.providerKind()]
	pool, _ := d.poolProvider()
	if d.Kind == kindDeployment { // only templates are rendered
		d.Bootstrap.OS = provider.os
	}
	if t.kind == kubeadmTemplate && t.document != nil {
		d.Bootstrap.Format = "capi-" + versionOf(t.document)
	}
	const assumed = ", so the autoscaler's annotations are taken for the labels and taints that nodes register with"
	switch {
	case t.kind == "" && pool.registration != nil, d.ignoresBootstrap():
		d.kubelet = newKubeletConfig()
		if kubelet.MentionsNodeSetting(t.spec.Node.Canonical()) {
			t.ref.Report(report.Warning, rules.LabelWrongRoute,
				"the cloud makes this pool's nodes without "+t.describe()+", so its labels, taints and reservations do not reach them",
				"set them in the "+d.infrastructure.kind+"; on EKS, a pool with an awsLaunchTemplate does use the config")
		}
		return nil
	case t.document == nil && d.worker != nil: // the topology says why
	case t.kind == "":
		t.ref.Report(report.Note, rules.NotEvaluated, "the pool names no bootstrap template"+assumed, "")
	case !known:
		t.ref.Report(report.Note, rules.NotEvaluated, "a "+t.kind+" is not read"+assumed, "")
	case t.document == nil:
		t.ref.Report(report.Warning, rules.NotEvaluated, fmt.Sprintf("%s is not in the input%s", t.describe(), assumed), "add the template to the input")
	default:
		d.kubelet, err = provider.read(t)
		return err
	}
	d.kubelet, d.Node.RegistrationUnknown = d.advertisedKubeletConfig(), true
	return nil
}

// advertisedKubeletConfig stands in for a bootstrap template that cannot be read.
func (d *deployment) advertisedKubeletConfig() *kubeletConfig {
	config := newKubeletConfig()
	for key, value := range d.annotations.labels {
		if _, owned := rules.OwnerOf(labelOwners, key); !owned && d.in.Policy.Labels.Route(key) == labels.RouteBootstrap {
			config.labels[key] = label{value, d.annotation(autoscaler.Labels)}
		}
	}
	for _, t := range d.annotations.taints {
		config.taints = append(config.taints, taint{t, d.annotation(autoscaler.Taints)})
	}
	return config
}

// eachString visits the items of a list of strings.
func eachString(list poolspec.Value, visit func(text string, at poolspec.Value)) {
	for _, item := range list.Items("a list of strings") {
		visit(item.Scalar(), item)
	}
}

// readAgentConfig reads RKE2 and k3s, which differ in where the kubelet's flags are.
func readAgentConfig(flagsAt ...string) func(*template) (*kubeletConfig, error) {
	return func(t *template) (*kubeletConfig, error) {
		config, agent := newKubeletConfig(jinja, shell), t.spec.Get("agentConfig")
		known := []string{"nodeLabels", "nodeTaints"}
		for _, entry := range agent.Fields("a map of fields") {
			if !slices.Contains(known, entry.Name()) {
				entry.Misspelt(known)
			}
		}
		eachString(agent.Get("nodeLabels"), config.addLabels)
		eachString(agent.Get("nodeTaints"), config.addTaints)
		eachString(agent.Get(flagsAt...), func(text string, at poolspec.Value) {
			name, value, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
			// name+=value adds to what the agent passes.
			if name, adds := strings.CutSuffix(name, "+"); adds && kubelet.FlagName(name) == kubelet.RegisterWithTaints {
				config.addTaints(value, at)
			} else {
				config.setFlag(name, value, at)
			}
		})
		return config, nil
	}
}

// readK0s reads the arguments of "k0s worker", which the provider joins into one command line.
func readK0s(t *template) (*kubeletConfig, error) {
	config, arguments := newKubeletConfig(jinja, shell), t.spec.Get("args")
	var words []string
	places := map[string]poolspec.Value{}
	eachString(arguments, func(text string, at poolspec.Value) {
		words = append(words, text)
		for _, flag := range kubelet.SplitFlags(text) {
			places[flag.Name] = at
		}
	})
	var kubeletFlags string
	for _, flag := range kubelet.SplitFlags(strings.Join(words, " ")) {
		at, found := places[flag.Name]
		if !found {
			at = arguments
		}
		switch flag.Name {
		case "labels":
			config.addLabels(flag.Value, at)
		case "taints":
			config.addTaints(flag.Value, at)
		case "kubelet-extra-args":
			kubeletFlags, arguments = flag.Value, at
		}
	}
	config.setFlags(kubeletFlags, arguments)
	return config, nil
}

// The provider pastes each value into a command line, from which the kubelet gets it without quotes.
var shellQuotes = strings.NewReplacer(`"`, "", `'`, "")

func readEKS(t *template) (*kubeletConfig, error) {
	config := newKubeletConfig(jinja, shell)
	for _, entry := range t.spec.Get("kubeletExtraArgs").Entries("a map: {node-labels: team=ml}") {
		config.setFlag(entry.Name(), shellQuotes.Replace(entry.Value.Scalar()), entry.Value)
	}
	return config, nil
}

func readNodeadm(t *template) (*kubeletConfig, error) {
	config := newKubeletConfig(jinja, shell)
	config.setFields(t.spec.Get("kubelet", "config"))
	eachString(t.spec.Get("kubelet", "flags"), config.setFlags)
	return config, nil
}
