package filter

import (
	"fmt"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// portInUse returns the index of a port of the pod that is taken, or -1.
func (a *Available) portInUse(pod *Requests) int {
	return slices.IndexFunc(pod.Ports, func(p podspec.HostPort) bool {
		return slices.ContainsFunc(a.ports, func(used podspec.HostPort) bool {
			return p.Port == used.Port && p.Protocol == used.Protocol &&
				(p.IP == used.IP || p.IP == podspec.AnyIP || used.IP == podspec.AnyIP)
		})
	})
}

func (r *Rejection) describeHostPort() string {
	p := r.pod.Ports[r.available.portInUse(r.pod.Requests)]
	return fmt.Sprintf("has the host port %d/%s in use", p.Port, p.Protocol)
}
