package scheduling

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A lazyPath is built only for an error: a batch may hold thousands of
// different requests, nearly all of them valid.
type lazyPath func() *field.Path

func validateDemand(spec *corev1.PodSpec, path *field.Path) (errs field.ErrorList) {
	check := func(name string, containers []corev1.Container, sequential bool) {
		var used []hostPort
		for i := range containers {
			c := &containers[i]
			errs = append(errs, validateResources(&c.Resources, false, func() *field.Path { return path.Child(name).Index(i).Child("resources") })...)
			if sequential {
				used = used[:0]
			}
			for j := range c.Ports {
				port := &c.Ports[j]
				p := hostPortOf(port, spec.HostNetwork)
				if p.port == 0 && isOrdinary(port) {
					continue
				}
				path := path.Child(name).Index(i).Child("ports").Index(j)
				errs = append(errs, validatePort(port.ContainerPort, path.Child("containerPort"))...)
				errs = append(errs, validateOneOf(p.protocol, path.Child("protocol"), corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)...)
				if p.port == 0 {
					continue
				}
				errs = append(errs, validatePort(p.port, path.Child("hostPort"))...)
				if spec.HostNetwork && !sequential && p.port != port.ContainerPort {
					errs = append(errs, field.Invalid(path.Child("hostPort"), p.port, "must match `containerPort` when `hostNetwork` is true"))
				}
				p.ip = port.HostIP // the API server compares the text
				if slices.Contains(used, p) {
					errs = append(errs, field.Duplicate(path.Child("hostPort"), fmt.Sprintf("%s/%s/%d", p.ip, p.protocol, p.port)))
				}
				used = append(used, p)
			}
		}
	}
	check("containers", spec.Containers, false)
	check("initContainers", spec.InitContainers, true)
	if len(spec.Overhead) > 0 {
		errs = append(errs, validateAmounts(appendAmounts(nil, spec.Overhead), false, func() *field.Path { return path.Child("overhead") })...)
	}
	if spec.Resources != nil {
		errs = append(errs, validatePodLevel(spec, path)...)
	}
	return errs
}

// isOrdinary reports whether a port is valid and takes no host port of its own, and so is of no concern.
func isOrdinary(p *corev1.ContainerPort) bool {
	return p.HostPort == 0 && p.ContainerPort > 0 && p.ContainerPort <= math.MaxUint16 &&
		(p.Protocol == "" || p.Protocol == corev1.ProtocolTCP || p.Protocol == corev1.ProtocolUDP)
}

func validatePort(port int32, path *field.Path) (errs field.ErrorList) {
	if port == 0 {
		return field.ErrorList{field.Required(path, "")}
	}
	for _, message := range validation.IsValidPortNum(int(port)) {
		errs = append(errs, field.Invalid(path, port, message))
	}
	return errs
}

func validateResources(r *corev1.ResourceRequirements, podLevel bool, path lazyPath) field.ErrorList {
	var limitsBuffer, requestsBuffer [4]amount
	limits, requests := appendAmounts(limitsBuffer[:0], r.Limits), appendAmounts(requestsBuffer[:0], r.Requests)
	errs := validateAmounts(limits, podLevel, func() *field.Path { return path().Child("limits") })
	errs = append(errs, validateAmounts(requests, podLevel, func() *field.Path { return path().Child("requests") })...)
	for _, a := range requests {
		exact := isExtended(a.name) || isHugePages(a.name)
		switch limit, limited := limits.get(a.name); {
		case exact && !limited:
			errs = append(errs, field.Required(path().Child("limits"), fmt.Sprintf("%s cannot be overcommitted, so its request needs a limit", a.name)))
		case exact && a.value != limit:
			errs = append(errs, field.Invalid(path().Child("requests"), formatMilli(a.name, a.value),
				fmt.Sprintf("must be equal to the %s limit of %s", a.name, formatMilli(a.name, limit))))
		case limited && a.value > limit:
			errs = append(errs, overLimit(path().Child("requests"), a, limit))
		}
	}
	if !podLevel && hasHugePagesAlone(limits, requests) {
		errs = append(errs, field.Forbidden(path(), hugePagesAlone))
	}
	return errs
}

const hugePagesAlone = "huge pages need cpu or memory beside them"

func hasHugePagesAlone(lists ...amounts) (alone bool) {
	for _, list := range lists {
		for _, a := range list {
			if a.name == corev1.ResourceCPU || a.name == corev1.ResourceMemory {
				return false
			}
			alone = alone || isHugePages(a.name)
		}
	}
	return alone
}

func overLimit(path *field.Path, a amount, limit int64) *field.Error {
	return field.Invalid(path, formatMilli(a.name, a.value), fmt.Sprintf("must be at most the %s limit of %s", a.name, formatMilli(a.name, limit)))
}

func validateAmounts(list amounts, podLevel bool, path lazyPath) (errs field.ErrorList) {
	for _, a := range list {
		name := string(a.name)
		switch {
		case a.name == corev1.ResourceCPU || a.name == corev1.ResourceMemory:
		case podLevel && !isPodLevel(a.name):
			errs = append(errs, field.NotSupported(path().Key(name), name, []string{"cpu", "hugepages-", "memory"}))
		case !strings.Contains(name, "/") && a.name != corev1.ResourceEphemeralStorage && !isHugePages(a.name):
			errs = append(errs, field.Invalid(path().Key(name), name, "must be cpu, memory, ephemeral-storage, hugepages-<size> or a name with a domain"))
		case isExtended(a.name) && strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix):
			errs = append(errs, field.Invalid(path().Key(name), name, "must not start with "+corev1.DefaultResourceRequestsPrefix))
		default:
			errs = append(errs, invalid(path().Key(name), name, validation.IsQualifiedName)...)
		}
		if a.value < 0 {
			errs = append(errs, field.Invalid(path().Key(name), formatMilli(a.name, a.value), notNegative))
		}
		if isHugePages(a.name) && !isWholePages(a) {
			errs = append(errs, field.Invalid(path().Key(name), formatMilli(a.name, a.value), "must be a whole number of pages of the size in its name"))
		}
		if a.value%1000 != 0 && isExtended(a.name) {
			errs = append(errs, field.Invalid(path().Key(name), formatMilli(a.name, a.value), "must be an integer"))
		}
	}
	return errs
}

func isWholePages(a amount) bool {
	text := strings.TrimPrefix(string(a.name), corev1.ResourceHugePagesPrefix)
	if _, exponent, ok := strings.Cut(strings.ToLower(text), "e"); ok && len(exponent) > 3 {
		return false // parsing it could take minutes
	}
	q, err := resource.ParseQuantity(text)
	size := milli(&q)
	return err == nil && size > 0 && size%1000 == 0 && (a.value == tooLarge || wholeUnits(a.name, a.value)%(size/1000) == 0)
}

// losesToRounding reports whether the pod-level CPU request that admission
// derives is too small. It adds the containers' requests before it rounds
// them up, and then checks the sum against their rounded values.
func losesToRounding(spec *corev1.PodSpec) bool {
	if _, given := spec.Resources.Requests[corev1.ResourceCPU]; given || len(spec.Resources.Limits) == 0 {
		return false
	}
	rounded, _ := containerTotal(nil, spec, nil).get(corev1.ResourceCPU)
	if rounded > math.MaxInt64/1_000_000 {
		return false
	}
	nanos := func(c *corev1.Container) int64 {
		q, ok := c.Resources.Requests[corev1.ResourceCPU]
		if !ok {
			q = c.Resources.Limits[corev1.ResourceCPU]
		}
		if q.Sign() <= 0 || q.AsApproximateFloat64() < 1e-10 {
			return 0
		}
		return q.ScaledValue(resource.Nano)
	}
	var total, peak int64
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; isSidecar(c) {
			total += nanos(c)
		} else {
			peak = max(peak, total+nanos(c))
		}
	}
	for i := range spec.Containers {
		total += nanos(&spec.Containers[i])
	}
	return rounded > 1 && max(total, peak) <= (rounded-1)*1_000_000
}

func validatePodLevel(spec *corev1.PodSpec, specPath *field.Path) field.ErrorList {
	path := specPath.Child("resources")
	errs := validateResources(spec.Resources, true, func() *field.Path { return path })
	requests, limits := appendAmounts(nil, spec.Resources.Requests), appendAmounts(nil, spec.Resources.Limits)
	for _, total := range containerTotal(nil, spec, nil) {
		if request, ok := requests.get(total.name); ok && request < total.value {
			errs = append(errs, field.Invalid(path.Child("requests").Key(string(total.name)), formatMilli(total.name, request),
				"must be at least the containers' total of "+formatMilli(total.name, total.value)))
		} else if limit, limited := limits.get(total.name); !ok && limited && total.value > limit {
			errs = append(errs, overLimit(path.Child("requests"), total, limit))
		}
	}
	if hasHugePagesAlone(limits, podLevelRequests(spec, containerTotal(nil, spec, nil))) {
		errs = append(errs, field.Forbidden(path, hugePagesAlone))
	}
	if losesToRounding(spec) {
		errs = append(errs, field.Invalid(path.Child("requests").Key("cpu"), field.OmitValueType{},
			"must be given, as the containers' requests have fractions of 1m and the default falls short of their rounded total"))
	}
	for i := range spec.Containers {
		for _, a := range appendAmounts(nil, spec.Containers[i].Resources.Limits) {
			if limit, ok := limits.get(a.name); ok && a.value > limit {
				errs = append(errs, overLimit(specPath.Child("containers").Index(i).Child("resources", "limits").Key(string(a.name)), a, limit))
			}
		}
	}
	return errs
}
