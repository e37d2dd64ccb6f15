package csinode

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
)

// driverChanges groups the differences between two lists of drivers by what the
// API server lets an update do about them. Its entries are copies.
type driverChanges struct {
	added        []storagev1.CSINodeDriver
	removed      []string
	limitChanged []storagev1.CSINodeDriver // only allocatable differs, which some servers let change
	changed      []storagev1.CSINodeDriver // no server lets these change
}

// compareDrivers ignores the order of drivers and of topology keys.
func compareDrivers(have, want []storagev1.CSINodeDriver) driverChanges {
	var c driverChanges
	for i := range want {
		entry := &want[i]
		switch old := findDriver(have, entry.Name); {
		case old == nil:
			c.added = append(c.added, *entry.DeepCopy())
		case old.NodeID != entry.NodeID || !sameKeys(old.TopologyKeys, entry.TopologyKeys):
			c.changed = append(c.changed, *entry.DeepCopy())
		case limit(old) != limit(entry):
			// The server takes reordered keys for a change, so keep the stored order.
			limitChanged := *old.DeepCopy()
			limitChanged.Allocatable = entry.Allocatable.DeepCopy()
			c.limitChanged = append(c.limitChanged, limitChanged)
		}
	}
	for i := range have {
		if findDriver(want, have[i].Name) == nil {
			c.removed = append(c.removed, have[i].Name)
		}
	}
	return c
}

func findDriver(drivers []storagev1.CSINodeDriver, name string) *storagev1.CSINodeDriver {
	for i := range drivers {
		if drivers[i].Name == name {
			return &drivers[i]
		}
	}
	return nil
}

func withoutDriver(drivers []storagev1.CSINodeDriver, name string) []storagev1.CSINodeDriver {
	return slices.DeleteFunc(slices.Clone(drivers), func(d storagev1.CSINodeDriver) bool { return d.Name == name })
}

// withDrivers returns a copy of drivers in which each entry replaces the driver of the same name.
func withDrivers(drivers []storagev1.CSINodeDriver, entries ...storagev1.CSINodeDriver) []storagev1.CSINodeDriver {
	drivers = slices.Clone(drivers)
	for _, entry := range entries {
		if old := findDriver(drivers, entry.Name); old != nil {
			*old = entry
		}
	}
	return drivers
}

func sameKeys(a, b []string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i] != b[i] && (!slices.Contains(b, a[i]) || !slices.Contains(a, b[i])) {
			return false
		}
	}
	return true
}

// attachLimit is an entry's limit as the scheduler reads it: a nil allocatable
// and an empty one both mean that there is none.
type attachLimit struct {
	set   bool
	count int32
}

func limit(d *storagev1.CSINodeDriver) attachLimit {
	if d.Allocatable == nil || d.Allocatable.Count == nil {
		return attachLimit{}
	}
	return attachLimit{set: true, count: *d.Allocatable.Count}
}

func (l attachLimit) String() string {
	if !l.set {
		return "none"
	}
	return strconv.Itoa(int(l.count))
}

func describeChange(from, to *storagev1.CSINodeDriver) string {
	var parts []string
	if from.NodeID != to.NodeID {
		parts = append(parts, fmt.Sprintf("nodeID %q -> %q", from.NodeID, to.NodeID))
	}
	if !sameKeys(from.TopologyKeys, to.TopologyKeys) {
		parts = append(parts, fmt.Sprintf("topology keys %v -> %v", from.TopologyKeys, to.TopologyKeys))
	}
	if limit(from) != limit(to) {
		parts = append(parts, fmt.Sprintf("attach limit %v -> %v", limit(from), limit(to)))
	}
	return to.Name + ": " + strings.Join(parts, ", ")
}
