package poolspec

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// VersionSkew says why workers cannot join a control plane, or nothing if they can or if a version is not known.
// sameMinor is for kubeadm, which joins only a control plane of its own minor version.
func VersionSkew(workers, controlPlane string, sameMinor bool) (message, fix string) {
	const oldestKubelet = 3 // minor versions behind the API server
	ours, err := version.ParseGeneric(workers)
	theirs, controlPlaneErr := version.ParseGeneric(controlPlane)
	if err != nil || controlPlaneErr != nil || ours.Major() != theirs.Major() {
		return "", ""
	}
	message = fmt.Sprintf("workers at v%d.%d cannot join the control plane at v%[1]d.%[3]d: ", ours.Major(), ours.Minor(), theirs.Minor())
	upgrade := fmt.Sprintf("take the pool to v%d.%d", theirs.Major(), theirs.Minor())
	switch {
	case ours.Minor() > theirs.Minor():
		return message + "a kubelet may not be newer than the API server", "upgrade the control plane first"
	case ours.Minor()+oldestKubelet < theirs.Minor():
		return message + "a kubelet may be three minor versions older at most", upgrade
	case ours.Minor() < theirs.Minor() && sameMinor:
		return message + "kubeadm joins only its own minor version", upgrade
	}
	return "", ""
}
