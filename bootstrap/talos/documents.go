package talos

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodekit/nodekit/internal/baseconfig"
)

// setting is a field that affects labels and taints, in whichever document holds it.
type setting struct {
	document baseconfig.Value
	path     []string
}

func (s setting) get(keys ...string) baseconfig.Value { return s.document.Get(s.path...).Get(keys...) }

func (s setting) ensureMap() baseconfig.Value { return s.document.EnsureMap(s.path...) }

// findSettings points each setting at its 1.14 document if the base has that, and
// else at the machine section. The two documents are independent.
func (c *machineConfig) findSettings(file *baseconfig.File) error {
	documents := map[string]baseconfig.Value{}
	for _, document := range file.Documents {
		kind := document.Get("kind").Scalar()
		if kind != baseconfig.KubeNodeConfig && kind != baseconfig.KubeletConfig {
			continue
		}
		if first, repeated := documents[kind]; repeated {
			return document.Errorf("merge the two", "this is a second %s, after that on line %d, and Talos takes only one", kind, first.Line)
		}
		if version := document.Get("apiVersion"); version.Scalar() != "v1alpha1" {
			return version.Errorf("write apiVersion: v1alpha1", "this version of %s is not known", kind)
		}
		if err := c.checkReplacedFields(kind); err != nil {
			return err
		}
		documents[kind] = document
	}

	// Each field kept its type when it moved, so the machinery can decode it in its old place.
	oldFormat := baseconfig.Value{Node: baseconfig.Map()}
	for _, field := range []struct {
		setting         *setting
		kind, name, old string
	}{
		{&c.labels, baseconfig.KubeNodeConfig, "labels", "machine.nodeLabels"},
		{&c.nodeTaints, baseconfig.KubeNodeConfig, "taints", "machine.nodeTaints"},
		{&c.skipRegistration, baseconfig.KubeNodeConfig, "skipNodeRegistration", "machine.kubelet.skipNodeRegistration"},
		{&c.kubeletConfig, baseconfig.KubeletConfig, "config", "machine.kubelet.extraConfig"},
		{&c.kubeletArgs, baseconfig.KubeletConfig, "extraArgs", "machine.kubelet.extraArgs"},
	} {
		old := strings.Split(field.old, ".")
		*field.setting = setting{c.root, old}
		if document, moved := documents[field.kind]; moved {
			*field.setting = setting{document, []string{field.name}}
			if err := checkMovedField(document, field.name, old); err != nil {
				return err
			}
		}
		if value := field.setting.get(); !value.IsNull() {
			setPath(oldFormat, old, value.Node)
		}
	}
	if len(documents) == 0 {
		return nil
	}
	if _, err := c.kubeletConfig.get().Lookup(registerWithTaints); err != nil {
		return err
	}
	setPath(oldFormat, []string{"machine", "type"}, baseconfig.Quoted(c.decoded.MachineType))
	config, ok := decode(oldFormat.Node)
	if !ok {
		return c.root.Errorf("", "Talos cannot read this config")
	}
	c.decoded, c.since114 = config.MachineConfig, true
	return nil
}

func checkMovedField(document baseconfig.Value, name string, old []string) error {
	loads := func(n *yaml.Node) bool {
		alone := baseconfig.Value{Node: baseconfig.Map()}
		setPath(alone, old, n)
		_, ok := decode(alone.Node)
		return ok
	}
	value, err := document.Lookup(name)
	if err == nil && !value.IsNull() && !loads(value.Node) {
		return locateError(value, len(old), loads)
	}
	return err
}

func setPath(root baseconfig.Value, path []string, value *yaml.Node) {
	last := len(path) - 1
	root.EnsureMap(path[:last]...).Append(baseconfig.Plain(path[last]), value)
}

func (c *machineConfig) checkReplacedFields(kind string) error {
	for _, path := range baseconfig.ReplacedByTalosDocument(kind) {
		if field := c.root.Get(path...); !field.IsNull() {
			return field.Errorf("move its settings to that document", "Talos refuses this field beside a %s document", kind)
		}
	}
	return nil
}
