package kairos

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/baseconfig"
)

// Format is a way of giving kubeadm its join configuration.
type Format string

const (
	// FormatCAPIV1Beta1 is the spec.template.spec of a v1beta1 KubeadmConfigTemplate,
	// where kubeletExtraArgs is a map.
	FormatCAPIV1Beta1 Format = "capi-v1beta1"
	// FormatCAPIV1Beta2 is the spec.template.spec of a v1beta2 KubeadmConfigTemplate,
	// where kubeletExtraArgs is a list and node-labels holds 1,024 bytes at most.
	FormatCAPIV1Beta2 Format = "capi-v1beta2"
	// FormatCloudConfig is a Kairos cloud-config for provider-kubeadm.
	FormatCloudConfig Format = "cloud-config"
)

// Backend is the [bootstrap.OSBackend] for Kairos.
type Backend struct {
	// Format defaults to [FormatCAPIV1Beta2].
	Format Format
}

var _ bootstrap.OSBackend = Backend{}

func (b Backend) format() (Format, error) {
	switch format := cmp.Or(b.Format, FormatCAPIV1Beta2); format {
	case FormatCAPIV1Beta1, FormatCAPIV1Beta2, FormatCloudConfig:
		return format, nil
	}
	return "", fmt.Errorf("unknown Kairos format %q; use %s, %s or %s", b.Format, FormatCAPIV1Beta1, FormatCAPIV1Beta2, FormatCloudConfig)
}

// Render returns a fragment that holds r, or nil when r is empty. It fails when the
// labels are too long for the format.
//
// A cloud-config fragment has the list of arguments of Kubernetes 1.31 and later.
// Its cluster.config is one string, which would replace that of another file: use
// [Backend.Merge] to get a config that boots.
func (b Backend) Render(r bootstrap.Registration) ([]byte, error) {
	format, err := b.format()
	if err != nil || r.IsEmpty() {
		return nil, err
	}
	out, indent := make([]byte, 0, 1024), ""
	if format == FormatCloudConfig {
		out, indent = append(out, cloudConfigHeader+"\ncluster:\n  config: |\n"...), "    "
	}
	out = baseconfig.Append(out, indent, "joinConfiguration:\n", indent, "  nodeRegistration:\n")
	indent += "    "
	if labels := joinLabels(nil, r.Labels()); labels != "" {
		if format == FormatCAPIV1Beta2 && len(labels) > maxArgBytes {
			return nil, fmt.Errorf("%s.kubeletExtraArgs: "+tooLong+"; "+tooLongFix, nodeRegistrationField, len(labels), maxArgBytes)
		}
		out = baseconfig.Append(out, indent, "kubeletExtraArgs:\n")
		if format == FormatCAPIV1Beta1 {
			out = baseconfig.Append(out, indent, `  node-labels: "`, labels, "\"\n")
		} else {
			out = baseconfig.Append(out, indent, "  - name: \"node-labels\"\n", indent, `    value: "`, labels, "\"\n")
		}
	}
	if taints := r.Taints(); len(taints) > 0 {
		out = baseconfig.Append(out, indent, "taints:\n")
		out = baseconfig.AppendTaints(out, indent+"  ", taints)
	}
	return out, nil
}

// Merge returns base, a whole config in the backend's format, with r added. It
// keeps the base's other arguments, labels and taints, and leaves one node-labels
// argument, in which a label of r replaces the base's value for that key. When base
// already holds all of r, the result is a copy of it.
//
// It fails on a base that would keep r from the Node, such as one with a
// register-with-taints argument, and when the result is past the format's limits.
// The error is a [*bootstrap.MergeError], with the line and the field.
func (b Backend) Merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	format, err := b.format()
	if err != nil {
		return nil, err
	}
	merged, err := mergeText(base, format, r)
	return merged, baseconfig.AsMergeError(err)
}

func mergeText(base []byte, format Format, r bootstrap.Registration) ([]byte, error) {
	if r.IsEmpty() {
		return bytes.Clone(base), nil
	}
	file, err := baseconfig.Parse(base)
	if err != nil {
		return nil, err
	}
	root, err := file.Only()
	if err != nil {
		return nil, err
	}
	merge := mergeSpec
	if format == FormatCloudConfig {
		merge = mergeCloudConfig
	}
	if changed, err := merge(root, format, r); err != nil {
		return nil, err
	} else if !changed {
		return bytes.Clone(base), nil
	}
	out, err := file.Bytes()
	if err == nil && format == FormatCloudConfig {
		out = withHeader(out)
	}
	return out, err
}
