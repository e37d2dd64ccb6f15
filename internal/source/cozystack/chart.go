package cozystack

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// This file checks a pool against what the chart, its schema and the objects that it renders accept.

// The minor versions of Kubernetes that the chart offers.
const oldestMinor, newestMinor = 31, 35

// refuse reports a value that the chart refuses. For a plain pool, which may be deployed without the
// chart, that is only a warning.
func refuse(p *poolspec.Pool, at poolspec.Value, message, fix string) {
	at.Report(refusal(p), rules.EditRefused, "Cozystack refuses this: "+message, fix)
}

// withoutRepeatedRefusals keeps one refusal for each field, and none for a field that has another error.
func withoutRepeatedRefusals(findings report.Findings) report.Findings {
	reported := map[string]bool{}
	for _, f := range findings {
		reported[f.Field] = reported[f.Field] || f.Severity == report.Error && f.Rule != rules.EditRefused
	}
	return slices.DeleteFunc(findings, func(f report.Finding) bool {
		repeated := f.Rule == rules.EditRefused && reported[f.Field]
		reported[f.Field] = reported[f.Field] || f.Rule == rules.EditRefused
		return repeated
	})
}

func refusal(p *poolspec.Pool) report.Severity {
	if p.Kind == "" {
		return report.Warning
	}
	return report.Error
}

// A valueCheck returns what is wrong with a value that is not null, and a fix.
type valueCheck func(value *manifest.Node) (message, fix string)

func isString(value *manifest.Node) (message, fix string) {
	if value.Type() != manifest.String {
		return fmt.Sprintf("it is %s, not a string", value.Type()), "quote it"
	}
	return "", ""
}

func isBoolean(value *manifest.Node) (message, fix string) {
	if value.Type() != manifest.Bool {
		return fmt.Sprintf("it is %s, not a boolean", value.Type()), "write true or false, without quotes"
	}
	return "", ""
}

func isQuantity(value *manifest.Node) (message, fix string) {
	quantity, err := manifest.ParseQuantity(value.Value())
	switch {
	case err != nil || quantity.Sign() < 0:
		return rules.Quote(value.Value()) + " is not a quantity of 0 or more", "write one such as 2, 500m or 20Gi"
	case value.Type() == manifest.Number && quantity.MilliValue()%1000 != 0:
		return "a number here must be whole", "quote it"
	}
	return "", ""
}

// KubeVirt takes the text as a number of cores.
func isCores(value *manifest.Node) (message, fix string) {
	if cores, err := strconv.ParseFloat(value.Value(), 64); err != nil || cores != float64(uint32(cores)) {
		return rules.Quote(value.Value()) + " is not a whole number of cores", "write one such as 4"
	}
	return "", ""
}

func matches(pattern, what, example string) valueCheck {
	expression := regexp.MustCompile(`^(` + pattern + `)$`)
	return func(value *manifest.Node) (message, fix string) {
		if !expression.MatchString(value.Value()) {
			return rules.Quote(value.Value()) + " is not " + what, "write one such as " + example
		}
		return isString(value)
	}
}

const (
	decimal = `\d+(\.\d+)?`
	amount  = decimal + `([eE][+-]?\d+)?([KMGTPE]i|[kMGTPE])?`
)

var (
	isVersion  = matches(`v\d+\.\d+`, "a minor version", "v1.35")
	isDuration = matches(`[1-9]\d{0,4}[smh](\d{1,5}[smh]){0,2}`, "a duration above 0 in whole s, m or h", "30m or 1h30m")
	isCount    = matches(`\d+%?`, "a whole number or percentage", `"1" or "50%"`)
	// Under kubelet, an empty string stands for the default.
	isCPU       = matches(`|\d+m|`+decimal, "an amount of CPU", `100m or "0.5"`)
	isMemory    = matches(`|`+amount, "an amount of memory", "256Mi")
	isThreshold = matches(`|`+decimal+`%|`+amount, "a percentage or an amount of memory", "7%")
)

// The chart passes this one on unread, to Cluster API's webhook.
func isStartupTimeout(value *manifest.Node) (message, fix string) {
	timeout, err := time.ParseDuration(value.Value())
	if value.Value() != "" && (err != nil || value.Value() == "0" || timeout != 0 && timeout < 30*time.Second) {
		return rules.Quote(value.Value()) + " is not a duration of 30s or more", "write one such as 20m, or 0s for no limit"
	}
	return isString(value)
}

// checkValue runs a field's check, and for the version also compares it with those that the chart offers.
func checkValue(p *poolspec.Pool, name string, value poolspec.Value) {
	if message, fix := chartFields[name].check(value.Node); message != "" {
		refuse(p, value, message, fix)
		return
	}
	if name != "version" {
		return
	}
	var major, minor int
	_, _ = fmt.Sscanf(value.Scalar(), "v%d.%d", &major, &minor) // it has matched
	offered := fmt.Sprintf("the chart at %s offers v1.%d to v1.%d", Revision, oldestMinor, newestMinor)
	switch {
	case major > 1 || major == 1 && minor > newestMinor:
		value.Report(report.Warning, rules.NotEvaluated, offered, "check that your Cozystack offers this version")
	case minor < oldestMinor || value.Scalar() != fmt.Sprintf("v1.%d", minor):
		refuse(p, value, offered, "write one of those")
	}
}

// number returns a setting that has passed its check, as the chart's arithmetic sees it.
func number(text string) (value float64, ok bool) {
	quantity, err := manifest.ParseQuantity(strings.TrimSuffix(text, "%"))
	return quantity.AsApproximateFloat64(), err == nil
}

func checkKubelet(p *poolspec.Pool, kubelet poolspec.Value) {
	for _, name := range reservationFields {
		least := 0.001 // of a core, or of a byte
		if reserved, ok := number(setting(p, "kubelet."+name)); ok && reserved < least {
			refuse(p, kubelet.Get(name), "a reservation must be above 0", "raise it, or remove it for the default")
		}
	}
	const hardName, softName = "evictionHardMemory", "evictionSoftMemory"
	hardText, softText := setting(p, "kubelet."+hardName), setting(p, "kubelet."+softName)
	hard, hardOK := number(hardText)
	soft, softOK := number(softText)
	at := kubelet.Get(hardName)
	if at.Node.Value() == "" {
		at = kubelet.Get(softName)
	}
	both := fmt.Sprintf("%s is %s and %s is %s", hardName, hardText, softName, softText)
	switch relative := strings.HasSuffix(hardText, "%"); {
	case !hardOK || !softOK:
	case relative != strings.HasSuffix(softText, "%"):
		refuse(p, at, both+", and they need one kind of unit", "set both, as percentages or as amounts such as 500Mi and 1Gi")
	case hard >= soft:
		refuse(p, at, both+", and the first must be the lower", "lower "+hardName+", or raise "+softName)
	case relative && soft > 100:
		refuse(p, kubelet.Get(softName), "a percentage may be 100 at most", "write one such as 10%")
	}
}

// checkPodCPU checks the limit and the request of the pod that runs the VM.
func checkPodCPU(p *poolspec.Pool, values poolspec.Value, hasInstanceType bool) {
	limitAt, requestAt := values.Get("podCpuLimit"), values.Get("podCpuRequest")
	limit, hasLimit := number(limitAt.Node.Value())
	request, hasRequest := number(requestAt.Node.Value())
	for _, at := range []poolspec.Value{limitAt, requestAt} {
		if hasInstanceType && !at.Absent() {
			refuse(p, at, "KubeVirt takes no CPU limit or request beside an instance type", "give the size as resources, with cpu and memory")
		}
	}
	switch {
	case !hasLimit:
	case limit == 0 && !hasRequest:
		refuse(p, limitAt, "a limit of 0 is below the request that KubeVirt derives", "set podCpuRequest to 0 too")
	case hasRequest && request == 0 && limit != 0:
		refuse(p, requestAt, "KubeVirt would replace a request of 0 with the limit", "raise it, or remove it")
	case hasRequest && request > limit:
		refuse(p, requestAt, "the request is above podCpuLimit", "lower it, or raise the limit")
	}
}

// checkNodeGroup looks for what only the kubernetes chart refuses.
func checkNodeGroup(group poolspec.Value) {
	// Cozystack fills these in when it reads an object, so one that was read and written back has them.
	var missing []string
	for _, name := range []string{"minReplicas", "maxReplicas", "instanceType", "diskSize"} {
		if group.Get(name).Absent() {
			missing = append(missing, name+": "+chartFields[name].fallback)
		}
	}
	if len(missing) > 0 {
		group.Report(report.Warning, rules.EditRefused, "the chart's schema refuses a new node group that leaves its bounds, instanceType or diskSize to the defaults",
			"add {"+strings.Join(missing, ", ")+"}")
	}
}

// checkAddons refuses an add-on without the one that it needs.
func checkAddons(cluster *poolspec.Pool) {
	addons := cluster.Own().Get("addons")
	for _, pair := range [][2]string{{"hami", "gpuOperator"}, {"ouroboros", "ingressNginx"}} {
		if at := addons.Get(pair[0], "enabled"); at.Node.Value() == "true" && addons.Get(pair[1], "enabled").Node.Value() != "true" {
			refuse(cluster, at, pair[0]+" needs "+pair[1], "set addons."+pair[1]+".enabled to true")
		}
	}
}
