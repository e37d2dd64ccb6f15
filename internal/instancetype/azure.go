package instancetype

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// azureName is a series, the cores, fewer cores that are left active, features and a version.
var azureName = regexp.MustCompile(`^([def])([1-9]\d*)(?:-([1-9]\d*))?([ap]?b?[lm]?d?s?)(?:_v([2-6]))?$`)

// Azure returns a VM size of the series D, E, F or NC.
func Azure(name string) (Type, bool) {
	short, standard := strings.CutPrefix(strings.ToLower(name), "standard_")
	if rest, premium := strings.CutPrefix(short, "ds"); premium && strings.HasSuffix(rest, "_v2") {
		short = "d" + rest // DS2_v2 is D2_v2 with other disks
	}
	if s, listed := azureListed[short]; listed {
		return newType(name, amd64, s.cores, int64(s.gib*gib), s.gpus), standard
	}
	match := azureName.FindStringSubmatch(short)
	if !standard || match == nil {
		return Type{}, false
	}
	series, features, version := match[1], match[4], match[5]
	cores, _ := strconv.ParseInt(match[2], 10, 64)
	active, _ := strconv.ParseInt(match[3], 10, 64)
	if !slices.Contains([]int64{1, 2, 4, 8, 16, 20, 32, 48, 64, 72, 96}, cores) || active >= cores {
		return Type{}, false
	}
	arch := amd64
	if strings.HasPrefix(features, "p") {
		arch = arm64
	}
	memory := azureGiB(series, features, version, cores)
	return newType(name, arch, cmp.Or(active, cores), memory*gib, 0), memory > 0
}

// azureGiB returns 0 outside the scheme.
func azureGiB(series, features, version string, cores int64) int64 {
	has := func(feature string) bool { return strings.Contains(features, feature) }
	intel := !has("a") && !has("p")
	switch {
	case series == "f" && version <= "2" && (features == "" || features == "s"):
		return 2 * cores
	case version <= "2", series == "f" && version != "6", cores == 1, cores == 72, cores == 20 && series != "e":
		return 0
	case has("l") && series != "e":
		return 2 * cores
	case has("m") && series == "f":
		return 8 * cores
	case has("l"), has("m"):
		return 0
	// The largest sizes have what their hosts can spare.
	case has("p") && version == "5" && (series == "d" && cores == 64 || series == "e" && cores == 32):
		return 208
	case series != "e":
		return 4 * cores
	case cores == 64 && intel && version == "3":
		return 432
	case cores == 64 && intel && version == "4":
		return 504
	case cores == 96 && (!intel || version != "6"):
		return 672
	}
	return 8 * cores
}

// azureListed has the sizes that follow no rule.
var azureListed = map[string]size{
	"d1_v2": {1, 3.5, 0}, "d2_v2": {2, 7, 0}, "d3_v2": {4, 14, 0}, "d4_v2": {8, 28, 0}, "d5_v2": {16, 56, 0},
	"d11_v2": {2, 14, 0}, "d12_v2": {4, 28, 0}, "d13_v2": {8, 56, 0}, "d14_v2": {16, 112, 0}, "d15_v2": {20, 140, 0},

	"nc6": {6, 56, 1}, "nc12": {12, 112, 2}, "nc24": {24, 224, 4}, "nc24r": {24, 224, 4},
	"nc6s_v2": {6, 112, 1}, "nc12s_v2": {12, 224, 2}, "nc24s_v2": {24, 448, 4}, "nc24rs_v2": {24, 448, 4},
	"nc6s_v3": {6, 112, 1}, "nc12s_v3": {12, 224, 2}, "nc24s_v3": {24, 448, 4}, "nc24rs_v3": {24, 448, 4},
	"nc4as_t4_v3": {4, 28, 1}, "nc8as_t4_v3": {8, 56, 1}, "nc16as_t4_v3": {16, 110, 1}, "nc64as_t4_v3": {64, 440, 4},
	"nc24ads_a100_v4": {24, 220, 1}, "nc48ads_a100_v4": {48, 440, 2}, "nc96ads_a100_v4": {96, 880, 4},
	"nc40ads_h100_v5": {40, 320, 1}, "nc80adis_h100_v5": {80, 640, 2},
}
