package talos

import (
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"go.yaml.in/yaml/v3"

	"github.com/nodekit/nodekit/internal/baseconfig"
)

// machineConfig is a config both as YAML nodes, for editing, and as Talos decodes it.
type machineConfig struct {
	// root is the v1alpha1 document.
	root baseconfig.Value

	labels, nodeTaints, skipRegistration, kubeletConfig, kubeletArgs setting
	// decoded has the machine's type, and those settings in their v1alpha1 fields.
	decoded *v1alpha1.MachineConfig
	// since114 says that the config is known to be for Talos 1.14 or later.
	since114 bool
}

// load decodes the v1alpha1 document and the settings that have moved out of it. It
// leaves the rest undecoded, so that what a newer Talos adds passes through.
func load(file *baseconfig.File) (*machineConfig, error) {
	var root baseconfig.Value
	for _, document := range file.Documents {
		switch {
		case document.Get("kind").Scalar() != "":
		case root.Node != nil:
			return nil, document.Errorf("merge the two, or give this one its kind",
				"this is a second document without a kind, after that on line %d, and Talos takes only one", root.Line)
		default:
			root = document
		}
	}
	if root.Get("machine").Node == nil {
		return nil, root.Errorf("give a whole config, as talosctl gen config writes it",
			"this is not a Talos machine config: it has no machine section")
	}
	if _, err := root.Lookup("machine", "kubelet", "extraConfig", registerWithTaints); err != nil {
		return nil, err
	}
	config, ok := decode(root.Node)
	if !ok {
		return nil, locateError(root, 0, func(n *yaml.Node) bool {
			// Talos recognises the v1alpha1 document by its machine key.
			if (baseconfig.Value{Node: n}).Get("machine").Node == nil {
				n = baseconfig.Map(append(slices.Clone(n.Content), baseconfig.Plain("machine"), baseconfig.Map())...)
			}
			_, ok := decode(n)
			return ok
		})
	}
	if config.MachineConfig == nil {
		config.MachineConfig = &v1alpha1.MachineConfig{}
	}
	loaded := &machineConfig{root: root, decoded: config.MachineConfig}
	return loaded, loaded.findSettings(file)
}

// decode drops the machinery's error, which can quote whole sections of the config.
func decode(document *yaml.Node) (config *v1alpha1.Config, ok bool) {
	// The machinery panics when it copies a free-form section that JSON could not
	// hold, such as a map with a number for a key.
	defer func() {
		if recover() != nil {
			config, ok = nil, false
		}
	}()
	text, err := baseconfig.Canonical(document)
	if err != nil {
		return nil, false
	}
	provider, err := configloader.NewFromBytes(text)
	if err != nil {
		return nil, false
	}
	config = provider.RawV1Alpha1()
	return config, config != nil
}

// locateError returns an error at the field of v that Talos cannot load, which it finds by bisection.
// loads reports whether Talos accepts a config that has only its argument, at the path of v.
func locateError(v baseconfig.Value, depth int, loads func(*yaml.Node) bool) error {
	refused := v.Errorf("check its type and encoding against Talos's configuration reference", "Talos cannot read this value")
	with := func(content ...*yaml.Node) *yaml.Node {
		return &yaml.Node{Kind: v.Node.Kind, Tag: v.Node.Tag, Content: content}
	}
	children, width := v.Items(), 1
	for _, child := range v.Entries() {
		children, width = append(children, child), 2
	}
	// Each level costs a few loads, and only free-form sections go deeper.
	const deepest = 8
	if len(children) == 0 || depth == deepest || !loads(with()) {
		return refused
	}
	content := v.Node.Content
	for len(children) > 1 {
		if half := len(children) / 2; loads(with(content[:half*width]...)) {
			children, content = children[half:], content[half*width:]
		} else {
			children, content = children[:half], content[:half*width]
		}
	}
	if loads(with(content...)) {
		return refused
	}
	if v.IsList() {
		return locateError(children[0], depth+1, func(n *yaml.Node) bool { return loads(with(n)) })
	}
	key := content[0]
	if !loads(with(key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"})) {
		return children[0].Errorf("check its spelling and indentation", "Talos does not know this field")
	}
	return locateError(children[0], depth+1, func(n *yaml.Node) bool { return loads(with(key, n)) })
}

func (c *machineConfig) hasLabels(labels map[string]string) bool {
	for key, want := range labels {
		if value, set := c.decoded.MachineNodeLabels[key]; !set || value != want {
			return false
		}
	}
	return true
}
