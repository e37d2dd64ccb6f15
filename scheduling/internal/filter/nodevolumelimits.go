package filter

import (
	"fmt"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A SharedVolume is one that counts towards an attach limit once for all the pods that use it.
type SharedVolume struct {
	// Index is that of the driver in Resources.Other.
	Index      int
	driver, id string
}

// addVolumes counts a pod's own volumes as it does a resource.
func (c *Cluster) addVolumes(r *Requests, volumes []podspec.Volume) {
	for _, v := range volumes {
		if v.Driver == "" {
			continue
		}
		dimension := Dimension{Driver: v.Driver}
		if v.ID != "" {
			r.Shared = append(r.Shared, SharedVolume{c.dimensions[dimension], v.Driver, v.ID})
		} else if i := slices.IndexFunc(r.Other, func(own Request) bool { return own.Dimension == dimension }); i >= 0 {
			r.Other[i].Value++
		} else {
			r.Other = append(r.Other, Request{c.dimensions[dimension], 1, dimension})
		}
	}
}

// overAttached returns the index of a shared volume of the pod whose driver would go over its limit, or -1.
func (a *Available) overAttached(pod *Requests) int {
	return slices.IndexFunc(pod.Shared, func(v SharedVolume) bool {
		return a.newAttachments(pod, v.Index) > max(a.Other[v.Index], 0)
	})
}

func (a *Available) newAttachments(pod *Requests, dimension int) (n int64) {
	for _, v := range pod.Shared {
		if v.Index == dimension && !slices.Contains(a.volumes, v.id) {
			n++
		}
	}
	for _, own := range pod.Other {
		if own.Index == dimension {
			n += own.Value
		}
	}
	return n
}

func (a *Available) attach(volumes []SharedVolume) {
	for _, v := range volumes {
		if !slices.Contains(a.volumes, v.id) {
			a.volumes = append(slices.Clip(a.volumes), v.id)
			a.Other[v.Index]--
		}
	}
}

func (r *Rejection) describeVolumeLimit() string {
	pod, left := r.pod.Requests, r.available
	var driver string
	var dimension int
	if i := left.overAttached(pod); i >= 0 {
		driver, dimension = pod.Shared[i].driver, pod.Shared[i].Index
	} else {
		own := pod.Other[slices.IndexFunc(pod.Other, func(own Request) bool { return own.Value > left.Other[own.Index] })]
		driver, dimension = own.Driver, own.Index
	}
	return fmt.Sprintf("has %d of %d attachments of %s free, and the pod needs %d",
		max(left.Other[dimension], 0), r.At.Template.Allocatable.Other[dimension], driver, left.newAttachments(pod, dimension))
}
