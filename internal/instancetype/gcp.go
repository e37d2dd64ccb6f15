package instancetype

import (
	"cmp"
	"regexp"
	"strconv"
)

var (
	gcpPredefined = regexp.MustCompile(`^([a-z]\d[a-z]?)-(standard|highmem|highcpu)-([1-9]\d{0,2})(?:-lssd)?$`)
	// gcpCustom gives the memory in MiB.
	gcpCustom = regexp.MustCompile(`^(?:(n1|n2|n2d|n4|e2)-)?custom-([1-9]\d{0,2})-([1-9]\d{2,6})(?:-ext)?$`)
)

// gcpSeries has the GiB for each core of the kinds that a series has.
var gcpSeries = map[string]struct {
	standard, highmem, highcpu float64
	arch                       string
}{
	"n1": {3.75, 6.5, 0.9, amd64},
	"e2": {4, 8, 1, amd64}, "n2": {4, 8, 1, amd64}, "n2d": {4, 8, 1, amd64},
	"n4": {4, 8, 2, amd64}, "c2d": {4, 8, 2, amd64}, "c3": {4, 8, 2, amd64}, "c3d": {4, 8, 2, amd64},
	"c4": {3.75, 7.75, 2, amd64}, "c4a": {4, 8, 2, arm64},
	"c2": {4, 0, 0, amd64}, "t2d": {4, 0, 0, amd64}, "t2a": {4, 0, 0, arm64}, "g2": {4, 0, 0, amd64},
}

// gcpGiB has the types whose memory is not their series'.
var gcpGiB = map[string]float64{"n2-highmem-128": 864, "c4-standard-2": 7, "c4-highmem-2": 15}

// GCP returns a standard, highmem, highcpu or custom machine type.
func GCP(name string) (Type, bool) {
	if match := gcpCustom.FindStringSubmatch(name); match != nil {
		cores, _ := strconv.ParseInt(match[2], 10, 64)
		memory, _ := strconv.ParseInt(match[3], 10, 64)
		return newType(name, amd64, cores, memory, 0), true
	}
	match := gcpPredefined.FindStringSubmatch(name)
	if match == nil {
		return Type{}, false
	}
	series := gcpSeries[match[1]]
	perCore := map[string]float64{"standard": series.standard, "highmem": series.highmem, "highcpu": series.highcpu}[match[2]]
	cores, _ := strconv.ParseInt(match[3], 10, 64)
	known := perCore > 0 && (cores == 1 || cores%2 == 0)
	var gpus int64
	if match[1] == "g2" {
		gpus = map[int64]int64{4: 1, 8: 1, 12: 1, 16: 1, 32: 1, 24: 2, 48: 4, 96: 8}[cores]
		known = known && gpus > 0
	}
	memory := cmp.Or(gcpGiB[name], perCore*float64(cores))
	return newType(name, series.arch, cores, int64(memory*gib), gpus), known
}
