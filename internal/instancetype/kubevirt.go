package instancetype

import (
	"maps"
	"slices"
	"strings"
)

// KubeVirt returns one of KubeVirt's common instance types, as Cozystack installs them.
func KubeVirt(name string) (Type, bool) {
	size, known := kubeVirtSizes[name]
	var gpus int64
	if strings.HasPrefix(name, "gn1.") {
		gpus = 1
	}
	return newType(name, "", size.cores, size.memory, gpus), known
}

// KubeVirtNames lists the names that KubeVirt knows.
func KubeVirtNames() []string { return slices.Sorted(maps.Keys(kubeVirtSizes)) }

// kubeVirtSizes has cores, and memory in MiB.
var kubeVirtSizes = map[string]struct{ cores, memory int64 }{
	"cx1.medium": {1, 2 * gib}, "cx1.medium1gi": {1, 2 * gib}, "cx1.large": {2, 4 * gib},
	"cx1.large1gi": {2, 4 * gib}, "cx1.xlarge": {4, 8 * gib}, "cx1.xlarge1gi": {4, 8 * gib},
	"cx1.2xlarge": {8, 16 * gib}, "cx1.2xlarge1gi": {8, 16 * gib}, "cx1.4xlarge": {16, 32 * gib},
	"cx1.4xlarge1gi": {16, 32 * gib}, "cx1.8xlarge": {32, 64 * gib}, "cx1.8xlarge1gi": {32, 64 * gib},

	"d1.nano": {1, 512}, "d1.micro": {1, 1 * gib}, "d1.small": {1, 2 * gib},
	"d1.medium": {1, 4 * gib}, "d1.2xmedium": {2, 4 * gib}, "d1.large": {2, 8 * gib},
	"d1.xlarge": {4, 16 * gib}, "d1.2xlarge": {8, 32 * gib}, "d1.4xlarge": {16, 64 * gib},
	"d1.8xlarge": {32, 128 * gib},

	"gn1.xlarge": {4, 16 * gib}, "gn1.2xlarge": {8, 32 * gib}, "gn1.4xlarge": {16, 64 * gib},
	"gn1.8xlarge": {32, 128 * gib},

	"m1.large": {2, 16 * gib}, "m1.large1gi": {2, 16 * gib}, "m1.xlarge": {4, 32 * gib},
	"m1.xlarge1gi": {4, 32 * gib}, "m1.2xlarge": {8, 64 * gib}, "m1.2xlarge1gi": {8, 64 * gib},
	"m1.4xlarge": {16, 128 * gib}, "m1.4xlarge1gi": {16, 128 * gib}, "m1.8xlarge": {32, 256 * gib},
	"m1.8xlarge1gi": {32, 256 * gib},

	"n1.medium": {4, 4 * gib}, "n1.large": {4, 8 * gib}, "n1.xlarge": {8, 16 * gib},
	"n1.2xlarge": {16, 32 * gib}, "n1.4xlarge": {32, 64 * gib}, "n1.8xlarge": {64, 128 * gib},

	"o1.nano": {1, 512}, "o1.micro": {1, 1 * gib}, "o1.small": {1, 2 * gib},
	"o1.medium": {1, 4 * gib}, "o1.large": {2, 8 * gib}, "o1.xlarge": {4, 16 * gib},
	"o1.2xlarge": {8, 32 * gib}, "o1.4xlarge": {16, 64 * gib}, "o1.8xlarge": {32, 128 * gib},

	"rt1.micro": {1, 1 * gib}, "rt1.small": {1, 2 * gib}, "rt1.medium": {1, 4 * gib},
	"rt1.large": {2, 8 * gib}, "rt1.xlarge": {4, 16 * gib}, "rt1.2xlarge": {8, 32 * gib},
	"rt1.4xlarge": {16, 64 * gib}, "rt1.8xlarge": {32, 128 * gib},

	"u1.nano": {1, 512}, "u1.micro": {1, 1 * gib}, "u1.small": {1, 2 * gib},
	"u1.medium": {1, 4 * gib}, "u1.2xmedium": {2, 4 * gib}, "u1.large": {2, 8 * gib},
	"u1.xlarge": {4, 16 * gib}, "u1.2xlarge": {8, 32 * gib}, "u1.4xlarge": {16, 64 * gib},
	"u1.8xlarge": {32, 128 * gib},
}
