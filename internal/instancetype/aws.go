package instancetype

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
)

// awsFamily is a series, a generation, a processor (a, g or i) and further options.
var awsFamily = regexp.MustCompile(`^([cmr])([5-9])([agi]?)[bdenz]*(?:-flex)?$`)

// AWS returns an EC2 instance type of the series c, m, r, t, g or p.
func AWS(name string) (Type, bool) {
	family, size, _ := strings.Cut(name, ".")
	arch := amd64
	if family == "t4g" || family == "g5g" {
		arch = arm64
	}
	if sizes, listed := awsListed[family]; listed {
		s, known := sizes[size]
		t := newType(name, arch, s.cores, int64(s.gib*gib), s.gpus)
		if family == "g4ad" {
			delete(t.Capacity, gpu.NVIDIAResource)
			t.Capacity[gpu.AMDResource] = *resource.NewQuantity(s.gpus, resource.DecimalSI)
		}
		return t, known
	}
	match := awsFamily.FindStringSubmatch(family)
	if match == nil {
		return Type{}, false
	}
	if match[3] == "g" {
		arch = arm64
	}
	cores := awsCores(family, size)
	if size == "medium" && match[3] != "g" && (match[3] != "a" || match[2] < "7") {
		cores = 0
	}
	gibPerCore := map[string]int64{"c": 2, "m": 4, "r": 8}[match[1]]
	return newType(name, arch, cores, cores*gibPerCore*gib, 0), cores > 0
}

// awsCores returns 0 for a size that the family does not have.
func awsCores(family, size string) int64 {
	switch size {
	case "medium":
		return 1
	case "large":
		return 2
	case "xlarge":
		return 4
	case "metal":
		return awsMetalCores(family)
	}
	digits, found := strings.CutSuffix(size, "xlarge")
	if metal, isMetal := strings.CutPrefix(size, "metal-"); isMetal {
		digits, found = strings.CutSuffix(metal, "xl")
	}
	sizes := []string{"2", "4", "8", "12", "16", "24", "32", "48", "96"}
	if strings.HasSuffix(family, "zn") {
		sizes = append(sizes, "3", "6")
	} else if family == "c5" || family == "c5d" {
		sizes = append(sizes, "9", "18")
	}
	if !found || !slices.Contains(sizes, digits) {
		return 0
	}
	n, _ := strconv.ParseInt(digits, 10, 64)
	return 4 * n
}

func awsMetalCores(family string) int64 {
	switch rest := family[1:]; {
	case rest == "5zn":
		return 48
	case rest[0] == '5' && !strings.HasPrefix(rest, "5a"):
		return 96
	case strings.HasPrefix(rest, "6g"), strings.HasPrefix(rest, "7g"):
		return 64
	case strings.HasPrefix(rest, "6i"):
		return 128
	case rest == "6a":
		return 192
	}
	return 0
}

type size struct {
	cores int64
	gib   float64
	gpus  int64
}

var (
	awsBurstable = map[string]size{
		"nano": {2, 0.5, 0}, "micro": {2, 1, 0}, "small": {2, 2, 0}, "medium": {2, 4, 0},
		"large": {2, 8, 0}, "xlarge": {4, 16, 0}, "2xlarge": {8, 32, 0},
	}
	awsG5 = map[string]size{
		"xlarge": {4, 16, 1}, "2xlarge": {8, 32, 1}, "4xlarge": {16, 64, 1}, "8xlarge": {32, 128, 1},
		"12xlarge": {48, 192, 4}, "16xlarge": {64, 256, 1}, "24xlarge": {96, 384, 4}, "48xlarge": {192, 768, 8},
	}
	awsP5 = map[string]size{"48xlarge": {192, 2048, 8}}
)

// awsListed has the families whose sizes follow no rule. Those with a part of a GPU are left out.
var awsListed = map[string]map[string]size{
	"t2": {
		"nano": {1, 0.5, 0}, "micro": {1, 1, 0}, "small": {1, 2, 0}, "medium": {2, 4, 0},
		"large": {2, 8, 0}, "xlarge": {4, 16, 0}, "2xlarge": {8, 32, 0},
	},
	"t3": awsBurstable, "t3a": awsBurstable, "t4g": awsBurstable,

	"c3": {"large": {2, 3.75, 0}, "xlarge": {4, 7.5, 0}, "2xlarge": {8, 15, 0}, "4xlarge": {16, 30, 0}, "8xlarge": {32, 60, 0}},
	"c4": {"large": {2, 3.75, 0}, "xlarge": {4, 7.5, 0}, "2xlarge": {8, 15, 0}, "4xlarge": {16, 30, 0}, "8xlarge": {36, 60, 0}},
	"c5n": {
		"large": {2, 5.25, 0}, "xlarge": {4, 10.5, 0}, "2xlarge": {8, 21, 0}, "4xlarge": {16, 42, 0},
		"9xlarge": {36, 96, 0}, "18xlarge": {72, 192, 0}, "metal": {72, 192, 0},
	},
	"m3": {"medium": {1, 3.75, 0}, "large": {2, 7.5, 0}, "xlarge": {4, 15, 0}, "2xlarge": {8, 30, 0}},
	"m4": {
		"large": {2, 8, 0}, "xlarge": {4, 16, 0}, "2xlarge": {8, 32, 0}, "4xlarge": {16, 64, 0},
		"10xlarge": {40, 160, 0}, "16xlarge": {64, 256, 0},
	},
	"r3": {"large": {2, 15, 0}, "xlarge": {4, 30.5, 0}, "2xlarge": {8, 61, 0}, "4xlarge": {16, 122, 0}, "8xlarge": {32, 244, 0}},
	"r4": {
		"large": {2, 15.25, 0}, "xlarge": {4, 30.5, 0}, "2xlarge": {8, 61, 0}, "4xlarge": {16, 122, 0},
		"8xlarge": {32, 244, 0}, "16xlarge": {64, 488, 0},
	},

	"g4ad": {"xlarge": {4, 16, 1}, "2xlarge": {8, 32, 1}, "4xlarge": {16, 64, 1}, "8xlarge": {32, 128, 2}, "16xlarge": {64, 256, 4}},
	"g4dn": {
		"xlarge": {4, 16, 1}, "2xlarge": {8, 32, 1}, "4xlarge": {16, 64, 1}, "8xlarge": {32, 128, 1},
		"12xlarge": {48, 192, 4}, "16xlarge": {64, 256, 1}, "metal": {96, 384, 8},
	},
	"g5": awsG5, "g6": awsG5,
	"g5g": {
		"xlarge": {4, 8, 1}, "2xlarge": {8, 16, 1}, "4xlarge": {16, 32, 1}, "8xlarge": {32, 64, 1},
		"16xlarge": {64, 128, 2}, "metal": {64, 128, 2},
	},
	"g6e": {
		"xlarge": {4, 32, 1}, "2xlarge": {8, 64, 1}, "4xlarge": {16, 128, 1}, "8xlarge": {32, 256, 1},
		"12xlarge": {48, 384, 4}, "16xlarge": {64, 512, 1}, "24xlarge": {96, 768, 4}, "48xlarge": {192, 1536, 8},
	},
	"g7": {
		"2xlarge": {8, 32, 1}, "4xlarge": {16, 64, 1}, "8xlarge": {32, 128, 1},
		"12xlarge": {48, 192, 2}, "24xlarge": {96, 384, 4}, "48xlarge": {192, 768, 8},
	},
	"g7e": {
		"2xlarge": {8, 64, 1}, "4xlarge": {16, 128, 1}, "8xlarge": {32, 256, 1},
		"12xlarge": {48, 512, 2}, "24xlarge": {96, 1024, 4}, "48xlarge": {192, 2048, 8},
	},
	"gr6": {"4xlarge": {16, 128, 1}, "8xlarge": {32, 256, 1}},

	"p3":   {"2xlarge": {8, 61, 1}, "8xlarge": {32, 244, 4}, "16xlarge": {64, 488, 8}},
	"p3dn": {"24xlarge": {96, 768, 8}},
	"p4d":  {"24xlarge": {96, 1152, 8}}, "p4de": {"24xlarge": {96, 1152, 8}},
	"p5":  {"4xlarge": {16, 256, 1}, "48xlarge": {192, 2048, 8}},
	"p5e": awsP5, "p5en": awsP5, "p6-b200": awsP5,
	"p6-b300": {"48xlarge": {192, 4096, 8}},
}
