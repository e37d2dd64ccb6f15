package cozystack

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
)

func TestAllocatable(t *testing.T) {
	for values, want := range map[string]string{
		"roles: []":                "900m 3297Mi pods=110 gpus=0",
		"instanceType: u1.xlarge":  "3600m 13599Mi pods=110 gpus=0",
		"instanceType: u1.2xlarge": "7200m 28426Mi pods=110 gpus=0",
		"instanceType: u1.8xlarge": "31 119848Mi pods=110 gpus=0",
		"instanceType: gn1.xlarge": "3600m 13599Mi pods=110 gpus=1",
		"instanceType: unheard-of\nresources: {cpu: 4, memory: 16Gi}\ngpus: [{name: a}, {name: a}]": "3600m 13599Mi pods=110 gpus=2",
		"kubelet: {systemReservedCpu: 0.2, kubeReservedMemory: 1Gi, evictionHardMemory: 100Mi}":     "750m 2716Mi pods=110 gpus=0",
		"kubelet: {evictionHardMemory: 50%}":                                                        "900m 1536Mi pods=110 gpus=0",
		"allocatable: {cpu: 4, memory: 8Gi, nvidia.com/gpu: 10}\ngpus: [{name: a}]":                 "4 8Gi pods=110 gpus=10",
		"allocatable: {cpu: 4, pods: 0}":                                                            "4 0 pods=0 gpus=0",
		"instanceType: unheard-of":                                                                  "give the size as resources",
		"instanceType: gn1.xlarge\nresources: {cpu: 0, memory: 0}":                                  "3600m 13599Mi pods=110 gpus=1",
		"instanceType: u1.nano":                                                                     "use a larger size",
	} {
		documents, err := manifest.Parse("pool.yaml", []byte(values))
		if err != nil {
			t.Fatal(err)
		}
		fleet := &nodepool.Fleet{Addons: map[nodepool.ID][]nodepool.Addon{}, SourceState: map[string]any{}}
		if err := (Source{}).Read(&nodepool.Input{Documents: documents, Used: sets.New[*manifest.Document]()}, fleet); err != nil {
			t.Fatal(err)
		}
		free := fleet.Pools[0].Node.Allocatable
		got := fmt.Sprintf("%s %s pods=%s gpus=%s", free.Cpu(), free.Memory(), free.Pods(), free.Name("nvidia.com/gpu", resource.DecimalSI))
		if free == nil {
			got = fleet.Pools[0].Node.Unsized.Fix
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s:\ngot %s, want %s", values, got, want)
		}
	}
}

func TestACatalogGivesOtherResources(t *testing.T) {
	documents, err := manifest.Parse("pool.yaml", []byte("instanceType: big\ngpus: [{name: a}]"))
	if err != nil {
		t.Fatal(err)
	}
	capacity := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]string{
		"cpu": "4", "memory": "16Gi", "hugepages-2Mi": "1Gi", "example.com/fpga": "2", "nvidia.com/gpu": "1",
	} {
		capacity[name] = resource.MustParse(amount)
	}
	in := &nodepool.Input{Documents: documents, Used: sets.New[*manifest.Document]()}
	in.InstanceTypes = instancetype.Catalog{{Name: "big", Capacity: capacity}}
	fleet := &nodepool.Fleet{Addons: map[nodepool.ID][]nodepool.Addon{}, SourceState: map[string]any{}}
	if err := (Source{}).Read(in, fleet); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[corev1.ResourceName]string{
		"cpu": "3600m", "memory": "12575Mi", "hugepages-2Mi": "1Gi", "example.com/fpga": "2", "nvidia.com/gpu": "2",
	} {
		if got := fleet.Pools[0].Node.Allocatable[name]; got.String() != want {
			t.Errorf("%s: got %s, want %s", name, &got, want)
		}
	}
}
