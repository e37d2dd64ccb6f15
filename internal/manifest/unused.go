package manifest

import "slices"

// fieldSet names fields below a map, or below each map of a list. A nil entry is the whole field.
type fieldSet map[string]fieldSet

// What makes up most of a dump and bears on no plan. A field that is not named here is kept.
var (
	unusedMetadata = fieldSet{
		"managedFields": nil,
		"annotations":   {"kubectl.kubernetes.io/last-applied-configuration": nil},
	}
	unusedContainer = fieldSet{
		"env": nil, "envFrom": nil, "lifecycle": nil, "livenessProbe": nil, "readinessProbe": nil, "startupProbe": nil,
		"terminationMessagePath": nil, "terminationMessagePolicy": nil, "volumeMounts": nil,
	}
	unusedPodSpec = fieldSet{
		"containers": unusedContainer, "initContainers": unusedContainer,
		"volumes": {"projected": {"sources": nil}},
	}
	unusedContainerStatus = fieldSet{
		"containerID": nil, "image": nil, "imageID": nil, "lastState": nil, "state": nil, "user": nil, "volumeMounts": nil,
	}
	unusedPodStatus = fieldSet{
		"conditions":        {"lastProbeTime": nil, "lastTransitionTime": nil},
		"containerStatuses": unusedContainerStatus, "initContainerStatuses": unusedContainerStatus,
		"hostIPs": nil, "podIPs": nil,
	}

	unusedByKind = map[string]fieldSet{
		"Pod":                   {"metadata": unusedMetadata, "spec": unusedPodSpec, "status": unusedPodStatus},
		"ReplicaSet":            {"metadata": unusedMetadata, "spec": {"template": {"spec": unusedPodSpec}}},
		"Node":                  {"metadata": unusedMetadata, "status": {"images": nil}},
		"Deployment":            {"metadata": unusedMetadata},
		"StatefulSet":           {"metadata": unusedMetadata},
		"Job":                   {"metadata": unusedMetadata},
		"PersistentVolume":      {"metadata": unusedMetadata},
		"PersistentVolumeClaim": {"metadata": unusedMetadata},
	}
	// A DaemonSet's pod may stand for it, and its containers tell which device or CSI plugin it is.
	unusedInDaemonPod = fieldSet{"metadata": unusedMetadata, "status": unusedPodStatus}
)

// unusedFields returns what need not be kept of an object. Only what a server has stored is
// trimmed: in anything else, a value of the wrong type is an error wherever it stands.
func unusedFields(object *Node, listKind string) fieldSet {
	if object.Get("metadata", "uid") == nil {
		return nil
	}
	kind := listKind
	if own := object.Get("kind"); own != nil {
		kind = own.value
	}
	isDaemonSet := func(owner *Node) bool { return owner.Get("kind").Value() == "DaemonSet" }
	if kind == "Pod" && slices.ContainsFunc(object.Get("metadata", "ownerReferences").Items(), isDaemonSet) {
		return unusedInDaemonPod
	}
	return unusedByKind[kind]
}
