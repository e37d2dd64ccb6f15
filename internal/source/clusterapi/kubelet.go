package clusterapi

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// kubeletConfig is what a bootstrap template tells the kubelet about its Node.
type kubeletConfig struct {
	labels map[string]label
	taints []taint
	// placeholders start the text that is filled in at boot.
	placeholders []string
	// files has the path of each file that configures the kubelet, and whether it could be read.
	files map[string]bool

	// reserved holds the amounts under the fields kubeReserved, systemReserved and evictionHard.
	reserved     map[string]map[corev1.ResourceName]reservation
	reservedCPUs int
	maxPods      int
	podsPerCore  int
}

type label struct {
	value string
	at    poolspec.Value
}

type taint struct {
	corev1.Taint
	at poolspec.Value
}

// reservation is an amount, or else a part of the capacity.
type reservation struct {
	amount  resource.Quantity
	percent float64
}

// reservingFields has the field of the kubelet's configuration that each flag replaces.
var reservingFields = map[string]string{
	kubelet.KubeReserved: "kubeReserved", kubelet.SystemReserved: "systemReserved", kubelet.EvictionHard: "evictionHard",
}

func newKubeletConfig(placeholders ...string) *kubeletConfig {
	return &kubeletConfig{
		labels: map[string]label{}, placeholders: placeholders, files: map[string]bool{},
		reserved: map[string]map[corev1.ResourceName]reservation{},
	}
}

func (c *kubeletConfig) isFilledAtBoot(text string) bool {
	return slices.ContainsFunc(c.placeholders, func(start string) bool { return strings.Contains(text, start) })
}

func (c *kubeletConfig) addLabels(text string, at poolspec.Value) {
	for _, pair := range kubelet.Pairs(text, "=") {
		c.labels[pair.Key] = label{pair.Value, at}
	}
}

// addTaints takes a list in the form key=value:Effect,key:Effect.
func (c *kubeletConfig) addTaints(text string, at poolspec.Value) {
	for item := range strings.SplitSeq(text, ",") {
		if c.isFilledAtBoot(item) {
			at.Report(report.Warning, rules.NotEvaluated, "the taint "+rules.Quote(item)+" is filled in at boot, so it is left out", "")
		} else if item != "" {
			c.taints = append(c.taints, taint{kubelet.Taint(item), at})
		}
	}
}

func (c *kubeletConfig) addTaintObjects(list poolspec.Value) {
	for _, item := range list.Taints() {
		c.taints = append(c.taints, taint{item.Taint(), item})
	}
}

// setFields applies a KubeletConfiguration. It must come before the flags, which win.
func (c *kubeletConfig) setFields(config poolspec.Value) {
	c.addTaintObjects(config.Get("registerWithTaints"))
	for _, field := range reservingFields {
		for _, entry := range config.Get(field).Entries("a map of strings") {
			c.setResource(field, entry.Name(), entry.Value.Scalar(), entry.Value)
		}
	}
	c.setFlag(kubelet.RegisterNode, config.Get("registerNode").Node.Value(), config.Get("registerNode"))
	c.maxPods = config.Get("maxPods").Int(0, c.maxPods)
	c.podsPerCore = config.Get("podsPerCore").Int(0, c.podsPerCore)
	if cpus := config.Get("reservedSystemCPUs"); !cpus.Absent() {
		c.setFlag(kubelet.ReservedCPUs, cpus.Scalar(), cpus)
	}
}

func (c *kubeletConfig) setFlags(line string, at poolspec.Value) {
	for _, flag := range kubelet.SplitFlags(line) {
		c.setFlag(flag.Name, flag.Value, at)
	}
}

// setFlag gives a flag its effect, as the kubelet parses it.
func (c *kubeletConfig) setFlag(name, value string, at poolspec.Value) {
	switch name = kubelet.FlagName(name); name {
	case kubelet.NodeLabels:
		c.addLabels(value, at)
	case kubelet.RegisterWithTaints:
		if len(c.taints) > 0 {
			at.Fail(rules.TaintsOverridden, "this argument replaces the config's list of taints, which is then ignored", "move its taints to that list, and remove the argument")
		}
		c.taints = nil
		c.addTaints(value, at)
	case kubelet.KubeReserved, kubelet.SystemReserved, kubelet.EvictionHard:
		separator := "="
		if name == kubelet.EvictionHard {
			separator = "<"
		}
		delete(c.reserved, reservingFields[name])
		for _, pair := range kubelet.Pairs(value, separator) {
			c.setResource(reservingFields[name], pair.Key, pair.Value, at)
		}
	case kubelet.ReservedCPUs:
		var err error
		c.reservedCPUs, err = countCPUs(value)
		c.check(err, name, value, at)
	case kubelet.RegisterNode:
		if register, err := strconv.ParseBool(value); err == nil && !register {
			at.Report(report.Warning, rules.InvalidValue,
				"the kubelet does not create its Node, so a machine never joins unless something else creates that", "remove this setting")
		}
	case kubelet.PodsPerCore:
		pods, err := strconv.ParseUint(value, 10, 31)
		c.podsPerCore = int(pods)
		c.check(err, name, value, at)
	case kubelet.MaxPods:
		pods, err := strconv.ParseUint(value, 10, 31)
		c.maxPods = int(pods)
		c.check(err, name, value, at)
	}
}

// setResource takes one entry of kubeReserved, systemReserved or evictionHard.
func (c *kubeletConfig) setResource(field, key, value string, at poolspec.Value) {
	name, counts := map[string]corev1.ResourceName{
		"cpu": corev1.ResourceCPU, "memory": corev1.ResourceMemory, "ephemeral-storage": corev1.ResourceEphemeralStorage,
		"memory.available": corev1.ResourceMemory, "nodefs.available": corev1.ResourceEphemeralStorage,
	}[key]
	if !counts {
		return
	}
	var r reservation
	var err error
	if digits, relative := strings.CutSuffix(value, "%"); relative {
		r.percent, err = strconv.ParseFloat(digits, 64)
	} else {
		r.amount, err = manifest.ParseQuantity(value)
	}
	if err == nil && (r.amount.Sign() < 0 || !(r.percent >= 0 && r.percent <= 100)) {
		err = strconv.ErrRange
	}
	if c.check(err, key, value, at); err != nil || r.percent == 100 { // which turns a threshold off
		return
	}
	if c.reserved[field] == nil {
		c.reserved[field] = map[corev1.ResourceName]reservation{}
	}
	c.reserved[field][name] = r
}

func (c *kubeletConfig) check(err error, name, value string, at poolspec.Value) {
	switch {
	case err == nil:
	case c.isFilledAtBoot(value):
		at.Report(report.Note, rules.NotEvaluated, "the kubelet's "+name+" is filled in at boot, so it is left out of the node's size", "")
	default:
		at.Fail(rules.InvalidValue, "the kubelet does not start with "+rules.Quote(value)+" for "+name, "correct the value")
	}
}

// allocatable takes from a machine's capacity what the config reserves.
func (c *kubeletConfig) allocatable(capacity corev1.ResourceList) corev1.ResourceList {
	reserved := []corev1.ResourceList{{corev1.ResourceCPU: nodepool.Count(int64(c.reservedCPUs))}}
	for _, amounts := range c.reserved {
		for name, r := range amounts {
			if whole := capacity[name]; r.percent > 0 {
				r.amount = *resource.NewQuantity(int64(float64(whole.Value())*r.percent/100), resource.BinarySI)
			}
			if name != corev1.ResourceCPU || c.reservedCPUs == 0 { // whole cores take the place of both amounts
				reserved = append(reserved, corev1.ResourceList{name: r.amount})
			}
		}
	}
	free := kubelet.Allocatable(capacity, reserved...)
	if c.maxPods > 0 {
		free[corev1.ResourcePods] = nodepool.Count(int64(c.maxPods))
	}
	if pods := int64(c.podsPerCore) * capacity.Cpu().Value(); pods > 0 {
		free[corev1.ResourcePods] = nodepool.Count(min(pods, int64(cmp.Or(c.maxPods, nodepool.DefaultMaxPods))))
	}
	return free
}

var longNumber = regexp.MustCompile(`\d{5}`)

// countCPUs counts the cores in a list such as 0-3,8.
func countCPUs(list string) (int, error) {
	// The parser would spell out a range of billions.
	if longNumber.MatchString(list) {
		return 0, strconv.ErrRange
	}
	cpus, err := cpuset.Parse(list)
	return cpus.Size(), err
}
