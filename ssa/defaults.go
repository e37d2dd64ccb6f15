package ssa

import (
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// builtinKind returns the kind of an object of the core, apps or batch group, even without TypeMeta.
// It returns "" for other groups.
func builtinKind(obj Object) string {
	apiVersion, kind := typeOf(obj)
	if t := reflect.TypeOf(obj); kind == "" && t.Kind() == reflect.Pointer {
		apiVersion = strings.TrimPrefix(strings.TrimPrefix(t.Elem().PkgPath(), "k8s.io/api/"), "core/")
		kind = t.Elem().Name()
	}
	if apiVersion != "v1" && apiVersion != "apps/v1" && apiVersion != "batch/v1" {
		return ""
	}
	return kind
}

// rollingUpdateDefault is a strategy's defaulted rollingUpdate. The server refuses it beside any
// other type of strategy, and an apply that changes the type leaves it, because nobody owns it.
type rollingUpdateDefault struct {
	// strategy is the field of spec that holds it, and otherType the type that it blocks.
	strategy, otherType string
	fields              *fieldpath.Set
}

// blockingDefault returns the default that keeps an object from changing its strategy, if it has
// one that is not in owned.
func blockingDefault(obj Object, content map[string]any, owned *fieldpath.Set) (d rollingUpdateDefault, found bool) {
	switch builtinKind(obj) {
	case "Deployment":
		d.strategy, d.otherType = "strategy", "Recreate"
	case "StatefulSet":
		d.strategy, d.otherType = "updateStrategy", "OnDelete"
	default:
		return d, false
	}
	if d.in(owned) != nil || d.strategyOf(content)["rollingUpdate"] == nil {
		return d, false
	}
	d.fields = fieldpath.NewSet(fieldpath.MakePathOrDie("spec", d.strategy, "rollingUpdate"))
	return d, true
}

// in returns the part of a set that is at or below the default.
func (d rollingUpdateDefault) in(s *fieldpath.Set) *fieldpath.Set {
	rollingUpdate := named(named(named(s, "spec").below, d.strategy).below, "rollingUpdate")
	return under("spec", under(d.strategy, with(nil, rollingUpdate)))
}

func (d rollingUpdateDefault) strategyOf(content map[string]any) map[string]any {
	return asMap(asMap(content["spec"])[d.strategy])
}

// blocks reports whether the server would refuse an apply of want because of the default.
func (d rollingUpdateDefault) blocks(want map[string]any) bool {
	strategy := d.strategyOf(want)
	return strategy["type"] == d.otherType && strategy["rollingUpdate"] == nil
}

// isHarmlessDefault reports whether a value of a built-in kind is one that the server puts
// back whenever its container exists. name and parent are the last two field names of its path.
func isHarmlessDefault(parent, name string, v any) bool {
	if isEmptyMap(v) {
		return true
	}
	is := func(defaults ...any) bool {
		return slices.ContainsFunc(defaults, func(d any) bool { return equal(v, d) })
	}
	if strings.HasSuffix(parent, "Probe") {
		parent = "probe"
	}
	switch parent + "." + name {
	case "spec.serviceAccount", "annotations.deprecated.daemonset.template.generation": // derived from other fields
		return true
	case "labels.job-name", "labels.batch.kubernetes.io/job-name",
		"labels.controller-uid", "labels.batch.kubernetes.io/controller-uid": // generated for a Job
		return true
	case "spec.dnsPolicy":
		return is("ClusterFirst")
	case "spec.restartPolicy":
		return is("Always")
	case "spec.schedulerName":
		return is("default-scheduler")
	case "spec.terminationGracePeriodSeconds":
		return is(int64(30))
	case "probe.timeoutSeconds", "probe.successThreshold":
		return is(int64(1))
	case "probe.periodSeconds":
		return is(int64(10))
	case "probe.failureThreshold":
		return is(int64(3))
	case "httpGet.scheme":
		return is("HTTP")
	case "httpGet.path":
		return is("/")
	case "grpc.service", "hostPath.type":
		return is("")
	case "fieldRef.apiVersion":
		return is("v1")
	case "resourceFieldRef.divisor":
		return is("0")
	case "configMap.defaultMode", "secret.defaultMode", "projected.defaultMode", "downwardAPI.defaultMode":
		return is(int64(0o644))
	case "strategy.type", "updateStrategy.type":
		return is("RollingUpdate")
	case "rollingUpdate.maxSurge":
		return is("25%", int64(0))
	case "rollingUpdate.maxUnavailable":
		return is("25%", int64(1))
	case "rollingUpdate.partition":
		return is(int64(0))
	case "persistentVolumeClaimRetentionPolicy.whenDeleted", "persistentVolumeClaimRetentionPolicy.whenScaled":
		return is("Retain")
	case "spec.volumeMode":
		return is("Filesystem")
	case "clientIP.timeoutSeconds":
		return is(int64(10800))
	}
	return false
}
