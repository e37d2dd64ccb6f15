package kairos

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/kubelet"
)

// The limits of Cluster API's CRDs.
const (
	maxArgBytes = 1024 // in v1beta2
	maxArgs     = 100  // in v1beta2
	maxTaints   = 100
)

const (
	nodeRegistrationField = "joinConfiguration.nodeRegistration"

	tooLong    = "node-labels would be %d bytes long, and Cluster API's v1beta2 allows %d"
	tooLongFix = "use fewer or shorter labels, or move some under node-restriction.kubernetes.io/, which Cluster API sets itself"
)

// joinConfig is the kubelet arguments and taints of a base's joinConfiguration, read from text or from a typed spec.
type joinConfig struct {
	format Format
	args   []baseconfig.Arg
	taints []baseconfig.Taint
	// defaultTaint is set for a control plane that lists no taints, and so gets kubeadm's.
	defaultTaint bool
	// argsAt and taintsAt are the places of the two lists.
	argsAt, taintsAt baseconfig.Place
}

// edit is the change that adds a registration to a joinConfig.
type edit struct {
	// nodeLabels is the value for the one node-labels argument, or "" to leave the
	// arguments as they are.
	nodeLabels string
	addTaints  []corev1.Taint
}

func (j joinConfig) plan(r bootstrap.Registration) (edit, error) {
	taints := r.Taints()
	if err := baseconfig.CheckArgs(j.args, taints, "nodeRegistration.taints"); err != nil {
		return edit{}, err
	}
	missing, err := baseconfig.MissingTaints(j.taints, taints)
	if err != nil {
		return edit{}, err
	}
	if total := len(j.taints) + len(missing); total > maxTaints && j.format != FormatCloudConfig {
		return edit{}, j.taintsAt.Errorf("remove some",
			"the base and the pool have %d taints together, and Cluster API allows %d", total, maxTaints)
	}
	if len(missing) > 0 && j.defaultTaint {
		return edit{}, j.taintsAt.Errorf("list the control-plane taint here, or write [] to do without it",
			"this joins a control plane, and any taint here would take the place of kubeadm's node-role.kubernetes.io/control-plane")
	}
	nodeLabels, err := j.planLabels(r.Labels())
	return edit{nodeLabels: nodeLabels, addTaints: missing}, err
}

func (j joinConfig) planLabels(ours map[string]string) (string, error) {
	var theirs []baseconfig.Label
	values, found, at := map[string]string{}, 0, j.argsAt
	for _, arg := range j.args {
		if !arg.Is(kubelet.NodeLabels) {
			continue
		}
		labels, err := arg.Labels()
		if err != nil {
			return "", err
		}
		own := map[string]string{}
		for _, label := range labels {
			own[label.Key] = label.Value
		}
		// If the argument is repeated, the value that sorts last wins in kubeadm, and the last one in provider-kubeadm.
		for key, value := range own {
			_, replaced := ours[key]
			if earlier, set := values[key]; set && earlier != value && !replaced {
				return "", arg.Place.Errorf("keep one node-labels argument",
					"this argument and an earlier one give one label different values")
			}
		}
		maps.Copy(values, own)
		theirs, found, at = append(theirs, labels...), found+1, arg.Place
	}
	unchanged := found <= 1
	for key, want := range ours {
		value, set := values[key]
		unchanged = unchanged && set && value == want
	}
	if unchanged {
		return "", nil
	}
	joined := joinLabels(theirs, ours)
	if j.format == FormatCAPIV1Beta2 {
		if len(joined) > maxArgBytes {
			return "", at.Errorf(tooLongFix, tooLong, len(joined), maxArgBytes)
		}
		if len(j.args)-found >= maxArgs {
			return "", j.argsAt.Errorf("remove one",
				"there is no room for node-labels among the %d arguments that Cluster API's v1beta2 allows", maxArgs)
		}
	}
	return joined, nil
}

// joinLabels keeps the base's items as written and in order, and puts the pool's after them.
func joinLabels(theirs []baseconfig.Label, ours map[string]string) string {
	items := make([]string, 0, len(theirs)+len(ours))
	for _, label := range theirs {
		if _, replaced := ours[label.Key]; !replaced {
			items = append(items, label.Text)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		items = append(items, key+"="+ours[key])
	}
	return strings.Join(items, ",")
}

func isNodeLabels(name string) bool { return baseconfig.Arg{Name: name}.Is(kubelet.NodeLabels) }

// replaceFirst puts item in place of the first match, or else at the end, and
// removes the other matches.
func replaceFirst[T any](list []T, matches func(T) bool, item T) []T {
	i := slices.IndexFunc(list, matches)
	if i < 0 {
		return append(list, item)
	}
	return slices.Insert(slices.DeleteFunc(list, matches), i, item)
}
