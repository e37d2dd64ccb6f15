// Package kubelet parses flags and sizes a Node as the kubelet does. It checks no
// label or taint, so that the caller can report every fault.
package kubelet

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The flags that shape a Node.
const (
	NodeLabels         = "node-labels"
	RegisterWithTaints = "register-with-taints"
	KubeReserved       = "kube-reserved"
	SystemReserved     = "system-reserved"
	ReservedCPUs       = "reserved-cpus"
	EvictionHard       = "eviction-hard"
	MaxPods            = "max-pods"
	PodsPerCore        = "pods-per-core"
	RegisterNode       = "register-node"
)

// FlagName returns the flag that a name sets. The kubelet reads "_" as "-".
func FlagName(name string) string { return strings.ReplaceAll(name, "_", "-") }

var nodeSetting = regexp.MustCompile(`(?i)register[-_]?with[-_]?taints|node[-_]?(label|taint)|(kube|system)[-_]?reserved|` +
	`reserved[-_]?(system)?cpus|eviction[-_]?hard|max[-_]?pods|pods[-_]?per[-_]?core|kubectl\b.*\b(taint|label)\s+no`)

// MentionsNodeSetting reports whether a script or a file seems to set a Node's labels, taints or size.
func MentionsNodeSetting(text string) bool { return nodeSetting.MatchString(text) }

// Pair is one item of a flag that holds a map.
type Pair struct {
	Key, Value string
	// Text is the item as typed.
	Text string
}

// Pairs reads items such as a=b,c=d. Spaces are trimmed, and the separator is optional.
func Pairs(value, separator string) (pairs []Pair) {
	for item := range strings.SplitSeq(value, ",") {
		if key, value, _ := strings.Cut(item, separator); item != "" {
			pairs = append(pairs, Pair{strings.TrimSpace(key), strings.TrimSpace(value), item})
		}
	}
	return pairs
}

// Taint takes key=value:Effect apart.
func Taint(text string) corev1.Taint {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}

// Flag is a name, without its dashes, and a value.
type Flag struct{ Name, Value string }

var (
	// What cloud-init or a shell fills in at boot may hold spaces, as a quotation may.
	word   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\{\{.*?\}\}|\$\([^)]*\)|\S)+`)
	quoted = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// SplitFlags reads a command line as a shell passes it on, in the forms --a=b and --a b.
func SplitFlags(line string) (flags []Flag) {
	wantsValue := false
	for _, text := range word.FindAllString(line, -1) {
		isFlag := strings.HasPrefix(text, "-")
		text = quoted.ReplaceAllString(text, "$1$2")
		if wantsValue && !isFlag {
			flags[len(flags)-1].Value, wantsValue = text, false
		} else if strings.HasPrefix(text, "-") {
			name, value, given := strings.Cut(strings.TrimLeft(text, "-"), "=")
			flags, wantsValue = append(flags, Flag{name, value}), !given
		}
	}
	return flags
}
