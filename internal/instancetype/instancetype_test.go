package instancetype

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
)

func describe(t Type, known bool) string {
	if !known {
		return "unknown"
	}
	text := fmt.Sprint(t.Capacity.Cpu(), " ", t.Capacity.Memory(), " ", t.Labels[corev1.LabelArchStable])
	for _, name := range []corev1.ResourceName{gpu.NVIDIAResource, gpu.AMDResource} {
		if count, has := t.Capacity[name]; has {
			text += fmt.Sprint(" ", &count, " ", name)
		}
	}
	return text
}

func TestNamingSchemes(t *testing.T) {
	for _, cloud := range []struct {
		scheme  func(string) (Type, bool)
		sizes   map[string]string
		unknown string
	}{
		{AWS, map[string]string{
			"m5.xlarge": "4 16Gi amd64", "c7g.medium": "1 2Gi arm64", "r6idn.metal": "128 1Ti amd64", "m7i-flex.large": "2 8Gi amd64",
			"m8g.metal-24xl": "96 384Gi arm64", "c5.9xlarge": "36 72Gi amd64", "c5n.large": "2 5376Mi amd64", "t2.small": "1 2Gi amd64",
			"t4g.nano": "2 512Mi arm64", "g5.12xlarge": "48 192Gi amd64 4 nvidia.com/gpu", "g5g.xlarge": "4 8Gi arm64 1 nvidia.com/gpu",
			"g4ad.8xlarge": "32 128Gi amd64 2 amd.com/gpu", "p4d.24xlarge": "96 1152Gi amd64 8 nvidia.com/gpu",
		}, "m1.large m5 m5. m5.medium m5.5xlarge m5.huge m5q.large M5.large i3.large g6f.xlarge g9.xlarge t3.4xlarge m7i.metal ${TYPE}"},
		{Azure, map[string]string{
			"Standard_D4s_v3": "4 16Gi amd64", "standard_d8lds_v5": "8 16Gi amd64", "Standard_D4ps_v5": "4 16Gi arm64",
			"Standard_DS2_v2": "2 7Gi amd64", "Standard_D3_v2": "4 14Gi amd64", "Standard_E64s_v3": "64 432Gi amd64",
			"Standard_E8-4as_v5": "4 64Gi amd64", "Standard_E96ds_v5": "96 672Gi amd64", "Standard_F72s_v2": "72 144Gi amd64",
			"Standard_F4as_v6": "4 16Gi amd64", "Standard_NC4as_T4_v3": "4 28Gi amd64 1 nvidia.com/gpu",
		}, "D4s_v3 Standard_B2s Standard_D5s_v3 Standard_D4 Standard_D8_v2 Standard_DC4s_v3 Standard_NV6 Standard_D4s_v9 Standard_"},
		{GCP, map[string]string{
			"n1-standard-2": "2 7680Mi amd64", "n2-highmem-4": "4 32Gi amd64", "e2-highcpu-8": "8 8Gi amd64", "c3-highcpu-4": "4 8Gi amd64",
			"t2a-standard-4": "4 16Gi arm64", "custom-6-20480": "6 20Gi amd64", "n2-custom-2-32768-ext": "2 32Gi amd64",
			"g2-standard-24": "24 96Gi amd64 2 nvidia.com/gpu",
		}, "e2-medium c2-highmem-4 z9-standard-4 n2-standard-3 n2-standard-0 g2-standard-2 a2-highgpu-1g custom-2"},
	} {
		for _, name := range strings.Fields(cloud.unknown) {
			cloud.sizes[name] = "unknown"
		}
		for name, want := range cloud.sizes {
			if got := describe(cloud.scheme(name)); got != want {
				t.Errorf("%s is %s, want %s", name, got, want)
			}
		}
	}
}

func TestKubeVirtTypesAreThoseRecorded(t *testing.T) {
	data, err := os.ReadFile("testdata/kubevirt.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		column := strings.Fields(line)
		got, _ := KubeVirt(column[0])
		if !got.Capacity.Cpu().Equal(resource.MustParse(column[1])) || !got.Capacity.Memory().Equal(resource.MustParse(column[2])) {
			t.Errorf("got %v for %s", got.Capacity, line)
		}
	}
}

func read(t *testing.T, text string) (Catalog, error) {
	t.Helper()
	documents, err := manifest.Parse("types.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Read("types.yaml", documents)
}

func TestLookupJoinsTheEntriesOfAName(t *testing.T) {
	catalog, err := read(t, `instanceTypes:
- {name: a, capacity: {cpu: 2, memory: 4Gi}, price: 1, labels: {kubernetes.io/arch: arm64, topology.kubernetes.io/zone: z1}}
- {name: a, capacity: {cpu: 2, memory: 4Gi}, price: 2.5, labels: {kubernetes.io/arch: arm64, topology.kubernetes.io/zone: z2}}`)
	if err != nil {
		t.Fatal(err)
	}
	for zone, want := range map[string]string{"": "2.5 1", "z1": "1 2", "z3": "2.5 1"} {
		found, known := catalog.Lookup("a", zone)
		if got := fmt.Sprint(found.Price, " ", len(found.Labels)); got != want || describe(found, known) != "2 4Gi arm64" {
			t.Errorf("in the zone %q: %+v", zone, found)
		}
	}
	if _, known := catalog.Lookup("b", "z1"); known {
		t.Error("b is known")
	}
}

func TestReadNamesTheFaultAndItsPlace(t *testing.T) {
	const sized = "name: a, capacity: {cpu: 1, memory: 1Gi"
	for entry, want := range map[string]string{
		"{capacity: {cpu: 1, memory: 1Gi}}":      "types.yaml:2: instanceTypes[0].name: an instance type needs a name",
		"{name: a, capacity: {cpu: 1}}":          "types.yaml:2: instanceTypes[0].capacity: the capacity lacks",
		"{name: a, capacity: {memory: 4GB}}":     `instanceTypes[0].capacity[memory]: "4GB" is not a quantity`,
		"{" + sized + ", gpu: 1}}":               `capacity[gpu]: "gpu" is not a resource`,
		"{" + sized + ", pods: -1}}":             "capacity[pods]: -1 is not between",
		"{" + sized + "}, prise: 1}":             "instanceTypes[0].prise: there is no such field; write price",
		"{" + sized + "}, price: -1}":            "price: the price is negative",
		"{" + sized + "}, price: $1}":            "price: this is a string, not a number",
		"{" + sized + "}, labels: {a: b c}}":     "labels[a]: Kubernetes rejects the value",
		"{" + sized + "}}\n- {" + sized + "}}":   `types.yaml:3: instanceTypes[1].name: "a" is listed twice`,
		"{" + sized + "}}\n---\ninstanceTypes: ": "types.yaml: this is not one document",
	} {
		if _, err := read(t, "instanceTypes:\n- "+entry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}
