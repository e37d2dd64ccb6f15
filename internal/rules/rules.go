// Package rules holds the tables behind the label and taint policy. The Go
// packages and the generated Helm, schema and admission rules all read them from
// here, so that no rule is typed twice.
package rules

import (
	"strings"

	kubeletapis "k8s.io/kubelet/pkg/apis"
)

// MaxEntries is the most roles, labels or taints that a pool may have, each.
// It is the limit that Cluster API's v1beta2 kubeadm types put on taints.
const MaxEntries = 100

// RolePrefix turns a role into its label key.
const RolePrefix = "node-role.kubernetes.io/"

// Owner is a component that writes or reads a set of keys.
type Owner struct {
	// Name completes the sentence "this key belongs to".
	Name string
	// Keys match exactly.
	Keys []string
	// Prefixes match the start of a key.
	Prefixes []string
	// Domains match the part before the slash, subdomains included.
	Domains []string
}

// Owns reports whether key is one of the owner's.
func (o *Owner) Owns(key string) bool {
	for _, owned := range o.Keys {
		if key == owned {
			return true
		}
	}
	for _, prefix := range o.Prefixes {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	domain, _, qualified := strings.Cut(key, "/")
	return qualified && Under(domain, o.Domains)
}

// OwnerOf returns the name of the first owner of key.
func OwnerOf(owners []Owner, key string) (name string, owned bool) {
	for i := range owners {
		if owners[i].Owns(key) {
			return owners[i].Name, true
		}
	}
	return "", false
}

// Under reports whether name is one of the domains or a subdomain of one.
func Under(name string, domains []string) bool {
	for _, domain := range domains {
		if rest, ok := strings.CutSuffix(name, domain); ok && (rest == "" || strings.HasSuffix(rest, ".")) {
			return true
		}
	}
	return false
}

// LabelOwners lists the other writers of Node labels.
func LabelOwners() []Owner {
	return []Owner{
		{Name: "the kubelet", Keys: []string{
			"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
			"beta.kubernetes.io/os", "beta.kubernetes.io/arch", "node.kubernetes.io/windows-build",
		}},
		{Name: "the cloud controller", Keys: []string{
			"node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type",
			"topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone",
			"topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region",
			// KubeVirt's cloud controller takes it for the name of the node's VM.
			"node.kubernetes.io/instance-id",
		}},
		{Name: "Cluster API", Keys: []string{"machine-template-hash"}, Prefixes: []string{"cluster.x-k8s.io/"}},
		{Name: "kubeadm and Talos, on control-plane nodes", Keys: []string{RolePrefix + "control-plane"}},
		{Name: "Talos", Prefixes: []string{"extensions.talos.dev/"}},
		{Name: "node feature discovery", Domains: []string{"feature.node.kubernetes.io"}},
		// The rest of nvidia.com stays free: gpu.deploy.*, gpu.workload.config and
		// mig.config are how an administrator instructs the operator.
		{Name: "the GPU operator", Keys: []string{"nvidia.com/gpu.present"}},
		{
			Name: "GPU feature discovery",
			Keys: []string{
				"nvidia.com/gpu.product", "nvidia.com/gpu.count", "nvidia.com/gpu.memory",
				"nvidia.com/gpu.family", "nvidia.com/gpu.machine", "nvidia.com/gpu.replicas",
				"nvidia.com/gpu.sharing-strategy", "nvidia.com/gfd.timestamp", "nvidia.com/mig.capable",
			},
			Prefixes: []string{"nvidia.com/cuda.", "nvidia.com/gpu.compute."},
		},
	}
}

// TaintOwners lists the reserved taint keys. The API server lets a node register
// with any of them, so only this policy keeps them off a pool.
func TaintOwners() []Owner {
	return []Owner{
		{
			Name:    "the cluster autoscaler",
			Keys:    []string{"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"},
			Domains: []string{"cluster-autoscaler.kubernetes.io"},
		},
		{Name: "Kubernetes", Domains: KubernetesDomains()},
		{Name: "Cluster API", Domains: []string{"cluster.x-k8s.io"}},
	}
}

// KubernetesDomains lists the domains in which a kubelet may set only the labels
// that k8s.io/kubelet/pkg/apis names.
func KubernetesDomains() []string { return []string{"kubernetes.io", "k8s.io"} }

// KubeletAccepts reports whether a kubelet may set a label key on its own Node.
func KubeletAccepts(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	return !qualified || !Under(domain, KubernetesDomains()) || kubeletapis.IsKubeletLabel(key)
}

// SyncedDomains lists the domains whose labels Cluster API copies from a Machine
// to its Node, subdomains included. It also copies roles.
func SyncedDomains() []string {
	return []string{"node-restriction.kubernetes.io", "node.cluster.x-k8s.io"}
}

// Effects lists the valid taint effects.
func Effects() []string { return []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} }
