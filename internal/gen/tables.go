package main

import (
	"k8s.io/apimachinery/pkg/util/validation"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/rules"
)

// Kubernetes exports functions and not their patterns, so a test holds these to
// the functions. They leave lengths out: a counted repeat is slow to compile, and
// Helm compiles a pattern at each use.
const (
	name    = `[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?`
	segment = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	domain  = segment + `(\.` + segment + `)*`

	namePattern  = `^` + name + `$`
	valuePattern = `^(` + name + `)?$`
	keyPattern   = `^(` + domain + `/)?` + name + `$`

	maxName   = validation.LabelValueMaxLength
	maxDomain = validation.DNS1123SubdomainMaxLength
)

// tables is everything that the charts' templates know of the policy.
type tables struct {
	MaxEntries  int    `json:"maxEntries"`
	MaxName     int    `json:"maxName"`
	MaxDomain   int    `json:"maxDomain"`
	NamePattern string `json:"namePattern"`
	KeyPattern  string `json:"keyPattern"`
	NameFix     string `json:"nameFix"`
	KeyFix      string `json:"keyFix"`

	RolePrefix        string   `json:"rolePrefix"`
	SyncedDomains     []string `json:"syncedDomains"`
	KubernetesDomains []string `json:"kubernetesDomains"`
	KubeletKeys       []string `json:"kubeletKeys"`
	KubeletDomains    []string `json:"kubeletDomains"`
	LabelOwners       []owner  `json:"labelOwners"`

	Effects     []string `json:"effects"`
	TaintOwners []owner  `json:"taintOwners"`

	GPUType     string            `json:"gpuType"`
	Annotations map[string]string `json:"annotations"`
}

// owner has the fields of rules.Owner, so a new one there stops this compiling.
type owner struct {
	Name     string   `json:"name"`
	Keys     []string `json:"keys,omitempty"`
	Prefixes []string `json:"prefixes,omitempty"`
	Domains  []string `json:"domains,omitempty"`
}

func newTables() tables {
	return tables{
		MaxEntries:  rules.MaxEntries,
		MaxName:     maxName,
		MaxDomain:   maxDomain,
		NamePattern: namePattern,
		KeyPattern:  keyPattern,
		NameFix:     rules.NameFix,
		KeyFix:      rules.KeyFix,

		RolePrefix:        rules.RolePrefix,
		SyncedDomains:     rules.SyncedDomains(),
		KubernetesDomains: rules.KubernetesDomains(),
		KubeletKeys:       kubeletapis.KubeletLabels(),
		KubeletDomains:    kubeletapis.KubeletLabelNamespaces(),
		LabelOwners:       owners(rules.LabelOwners()),

		Effects:     rules.Effects(),
		TaintOwners: owners(rules.TaintOwners()),

		GPUType: string(gpu.NVIDIAResource),
		Annotations: map[string]string{
			"labels":   autoscaler.Labels,
			"taints":   autoscaler.Taints,
			"gpuType":  autoscaler.GPUType,
			"gpuCount": autoscaler.GPUCount,
		},
	}
}

func owners(list []rules.Owner) []owner {
	converted := make([]owner, len(list))
	for i := range list {
		converted[i] = owner(list[i])
	}
	return converted
}
