package workload

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// registrationPath finds the driver in the path at which a plugin registers with the kubelet.
var registrationPath = regexp.MustCompile(`kubelet-registration-path[= ]\S*[/\\]plugins[/\\]+([\w.-]+)[/\\]`)

// csiDriverOf returns the driver whose node plugin a pod is. By convention, its socket is in a folder of that name.
func csiDriverOf(pod *corev1.Pod) string {
	for _, c := range pod.Spec.Containers {
		line := strings.Join(slices.Concat(c.Command, c.Args), " ")
		if !strings.Contains(line, "kubelet-registration-path") {
			continue
		}
		for _, variable := range c.Env {
			line = strings.ReplaceAll(line, "$("+variable.Name+")", variable.Value)
		}
		if match := registrationPath.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return ""
}
