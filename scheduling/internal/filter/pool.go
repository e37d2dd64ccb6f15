package filter

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Unlimited stands for no limit on a count.
const Unlimited = math.MaxInt32

// A Pool is a set of nodes that can grow. Package scheduling documents the first fields.
type Pool struct {
	Name          string
	Labels        map[string]string
	UnknownLabels []string
	Taints        []corev1.Taint
	// InstanceTypes has one without a name for a pool of one size.
	InstanceTypes      []InstanceType
	AttachLimits       map[string]int
	Priority           int
	MinNodes, MaxNodes int
	Limits             corev1.ResourceList

	// NewCluster sets the rest.
	Index int
	// Templates has the instance types, the cheapest first.
	Templates []*Template
	// limits has the number of nodes, without a name, and then the resources.
	limits podspec.Amounts
	// offset is where its limits are in Snapshot.headroom.
	offset int
}

// An InstanceType is one kind of node that a pool can add.
type InstanceType struct {
	Name        string
	Labels      map[string]string
	Allocatable corev1.ResourceList
	Price       float64

	// Cost is Price or, without one, an estimate in the same unit. NewCluster sets it.
	Cost float64
}

// IsLimited reports whether anything bounds the pool's growth.
func (p *Pool) IsLimited() bool { return p.MaxNodes != Unlimited || len(p.Limits) > 0 }

// bounds returns the indexes of the pool's first template, and of the one after its last.
func (p *Pool) bounds() (start, end int) {
	return p.Templates[0].Index, p.Templates[0].Index + len(p.Templates)
}

// NextName advances a pool's serial to a name that no existing node has, as its name or its hostname.
func (c *Cluster) NextName(p *Pool, serial *int) string {
	hostnames := c.index.label(corev1.LabelHostname).values
	for {
		*serial++
		name := p.Name + "-sim-" + strconv.Itoa(*serial)
		_, isName := c.index.names[name]
		if _, isHostname := slices.BinarySearch(hostnames, name); !isName && !isHostname {
			return name
		}
	}
}

func (p *Pool) usageOf(allocatable corev1.ResourceList) []int64 {
	usage := make([]int64, len(p.limits))
	usage[0] = 1
	for i := 1; i < len(usage); i++ {
		usage[i] = sizeOf(allocatable, p.limits[i].Name)
	}
	return usage
}

func (c *Cluster) addPools() {
	slices.SortFunc(c.Pools, func(a, b *Pool) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	c.PoolByName = make(map[string]*Pool, len(c.Pools))
	offset := 0
	for i, pool := range c.Pools {
		c.PoolByName[pool.Name] = pool
		pool.limits = podspec.AppendAmounts(podspec.Amounts{{Value: int64(pool.MaxNodes)}}, pool.Limits)
		for j := 1; j < len(pool.limits); j++ {
			pool.limits[j].Value = sizeOf(pool.Limits, pool.limits[j].Name)
		}
		pool.Index, pool.offset = i, offset
		offset += len(pool.limits)
		pool.Templates = make([]*Template, len(pool.InstanceTypes))
		for j := range pool.InstanceTypes {
			t := c.newTemplate(pool, pool.InstanceTypes[j].Allocatable, pool.AttachLimits)
			t.InstanceType, t.Taints = &pool.InstanceTypes[j], pool.Taints
			pool.Templates[j] = t
		}
	}
	c.setCosts()
	for _, pool := range c.Pools {
		slices.SortFunc(pool.Templates, compareInstanceTypes)
		c.Templates = append(c.Templates, pool.Templates...)
	}
	for i, t := range c.Templates {
		t.Index = i
	}
	c.Simulated = slices.Clip(c.Templates)
}

// compareInstanceTypes looks at all that tells two apart, so that the order of the input does not matter.
func compareInstanceTypes(a, b *Template) int {
	x, y := a.InstanceType, b.InstanceType
	if x.Cost != y.Cost || x.Name != y.Name {
		return cmp.Or(cmp.Compare(x.Cost, y.Cost), cmp.Compare(x.Name, y.Name))
	}
	return cmp.Or(compareLabels(x.Labels, y.Labels), a.Allocatable.Compare(&b.Allocatable), cmp.Compare(x.Price, y.Price))
}

// compareLabels goes by the first key on which the maps differ.
func compareLabels(a, b map[string]string) (order int) {
	var first string
	differ := func(key string, by int) {
		if by != 0 && (order == 0 || key < first) {
			first, order = key, by
		}
	}
	shared := 0
	for key, value := range a {
		if other, ok := b[key]; ok {
			shared++
			differ(key, cmp.Compare(value, other))
		} else {
			differ(key, 1)
		}
	}
	if shared < len(b) {
		for key := range maps.Keys(b) {
			if _, ok := a[key]; !ok {
				differ(key, -1)
			}
		}
	}
	return order
}
