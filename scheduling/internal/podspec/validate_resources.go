package podspec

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

func validateContainers(spec *corev1.PodSpec, path *field.Path) (errs field.ErrorList) {
	check := func(name string, containers []corev1.Container, sequential bool) {
		var used []HostPort
		for i := range containers {
			c := &containers[i]
			errs = append(errs, validateResources(&c.Resources, false, path.Child(name).Index(i).Child("resources"))...)
			if sequential {
				used = used[:0]
			}
			for j := range c.Ports {
				port := &c.Ports[j]
				p := hostPortOf(port, spec.HostNetwork)
				if p.Port == 0 && isOrdinary(port) {
					continue
				}
				path := path.Child(name).Index(i).Child("ports").Index(j)
				errs = append(errs, validatePort(port.ContainerPort, path.Child("containerPort"))...)
				errs = append(errs, validateOneOf(p.Protocol, path.Child("protocol"), corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)...)
				if p.Port == 0 {
					continue
				}
				errs = append(errs, validatePort(p.Port, path.Child("hostPort"))...)
				if spec.HostNetwork && !sequential && p.Port != port.ContainerPort {
					errs = append(errs, field.Invalid(path.Child("hostPort"), p.Port, "must match `containerPort` when `hostNetwork` is true"))
				}
				p.IP = port.HostIP // the API server compares the text
				if slices.Contains(used, p) {
					errs = append(errs, field.Duplicate(path.Child("hostPort"), fmt.Sprintf("%s/%s/%d", p.IP, p.Protocol, p.Port)))
				}
				used = append(used, p)
			}
		}
	}
	check("containers", spec.Containers, false)
	check("initContainers", spec.InitContainers, true)
	if len(spec.Overhead) > 0 {
		errs = append(errs, validateAmounts(AppendAmounts(nil, spec.Overhead), false, path.Child("overhead"))...)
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

func validateResources(r *corev1.ResourceRequirements, podLevel bool, path *field.Path) field.ErrorList {
	var limitsBuffer, requestsBuffer [4]Amount
	limits, requests := AppendAmounts(limitsBuffer[:0], r.Limits), AppendAmounts(requestsBuffer[:0], r.Requests)
	errs := validateAmounts(limits, podLevel, path.Child("limits"))
	errs = append(errs, validateAmounts(requests, podLevel, path.Child("requests"))...)
	for _, a := range requests {
		exact := IsExtended(a.Name) || isHugePages(a.Name)
		switch limit, limited := limits.get(a.Name); {
		case exact && !limited:
			errs = append(errs, field.Required(path.Child("limits"), fmt.Sprintf("%s cannot be overcommitted, so its request needs a limit", a.Name)))
		case exact && a.Value != limit:
			errs = append(errs, field.Invalid(path.Child("requests"), FormatMilli(a.Name, a.Value),
				fmt.Sprintf("must be equal to the %s limit of %s", a.Name, FormatMilli(a.Name, limit))))
		case limited && a.Value > limit:
			errs = append(errs, overLimit(path.Child("requests"), a, limit))
		}
	}
	if !podLevel && hasHugePagesAlone(limits, requests) {
		errs = append(errs, field.Forbidden(path, hugePagesAlone))
	}
	return errs
}

const hugePagesAlone = "huge pages need cpu or memory beside them"

func hasHugePagesAlone(lists ...Amounts) (alone bool) {
	for _, list := range lists {
		for _, a := range list {
			if a.Name == corev1.ResourceCPU || a.Name == corev1.ResourceMemory {
				return false
			}
			alone = alone || isHugePages(a.Name)
		}
	}
	return alone
}

func overLimit(path *field.Path, a Amount, limit int64) *field.Error {
	return field.Invalid(path, FormatMilli(a.Name, a.Value), fmt.Sprintf("must be at most the %s limit of %s", a.Name, FormatMilli(a.Name, limit)))
}

func validateAmounts(list Amounts, podLevel bool, path *field.Path) (errs field.ErrorList) {
	for _, a := range list {
		name := string(a.Name)
		switch {
		case a.Name == corev1.ResourceCPU || a.Name == corev1.ResourceMemory:
		case podLevel && !isPodLevel(a.Name):
			errs = append(errs, field.NotSupported(path.Key(name), name, []string{"cpu", "hugepages-", "memory"}))
		case !strings.Contains(name, "/") && a.Name != corev1.ResourceEphemeralStorage && !isHugePages(a.Name):
			errs = append(errs, field.Invalid(path.Key(name), name, "must be cpu, memory, ephemeral-storage, hugepages-<size> or a name with a domain"))
		case IsExtended(a.Name) && strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix):
			errs = append(errs, field.Invalid(path.Key(name), name, "must not start with "+corev1.DefaultResourceRequestsPrefix))
		default:
			errs = append(errs, invalid(path.Key(name), name, validation.IsQualifiedName)...)
		}
		if a.Value < 0 {
			errs = append(errs, field.Invalid(path.Key(name), FormatMilli(a.Name, a.Value), notNegative))
		}
		if isHugePages(a.Name) && !isWholePages(a) {
			errs = append(errs, field.Invalid(path.Key(name), FormatMilli(a.Name, a.Value), "must be a whole number of pages of the size in its name"))
		}
		if a.Value%1000 != 0 && IsExtended(a.Name) {
			errs = append(errs, field.Invalid(path.Key(name), FormatMilli(a.Name, a.Value), "must be an integer"))
		}
	}
	return errs
}

func isWholePages(a Amount) bool {
	text := strings.TrimPrefix(string(a.Name), corev1.ResourceHugePagesPrefix)
	if _, exponent, ok := strings.Cut(strings.ToLower(text), "e"); ok && len(exponent) > 3 {
		return false // parsing it could take minutes
	}
	q, err := resource.ParseQuantity(text)
	size := Milli(&q)
	return err == nil && size > 0 && size%1000 == 0 && (a.Value == TooLarge || WholeUnits(a.Name, a.Value)%(size/1000) == 0)
}

// losesToRounding reports whether the pod-level CPU request that admission
// derives is too small. It adds the containers' requests before it rounds
// them up, and then checks the sum against their rounded values.
func losesToRounding(spec *corev1.PodSpec) bool {
	if _, given := spec.Resources.Requests[corev1.ResourceCPU]; given || len(spec.Resources.Limits) == 0 {
		return false
	}
	rounded, _ := containerTotal(spec).get(corev1.ResourceCPU)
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
	errs := validateResources(spec.Resources, true, path)
	requests, limits := AppendAmounts(nil, spec.Resources.Requests), AppendAmounts(nil, spec.Resources.Limits)
	for _, total := range containerTotal(spec) {
		if request, ok := requests.get(total.Name); ok && request < total.Value {
			errs = append(errs, field.Invalid(path.Child("requests").Key(string(total.Name)), FormatMilli(total.Name, request),
				"must be at least the containers' total of "+FormatMilli(total.Name, total.Value)))
		} else if limit, limited := limits.get(total.Name); !ok && limited && total.Value > limit {
			errs = append(errs, overLimit(path.Child("requests"), total, limit))
		}
	}
	if hasHugePagesAlone(limits, podLevelRequests(spec, containerTotal(spec))) {
		errs = append(errs, field.Forbidden(path, hugePagesAlone))
	}
	if losesToRounding(spec) {
		errs = append(errs, field.Invalid(path.Child("requests").Key("cpu"), field.OmitValueType{},
			"must be given, as the containers' requests have fractions of 1m and the default falls short of their rounded total"))
	}
	for i := range spec.Containers {
		for _, a := range AppendAmounts(nil, spec.Containers[i].Resources.Limits) {
			if limit, ok := limits.get(a.Name); ok && a.Value > limit {
				errs = append(errs, overLimit(specPath.Child("containers").Index(i).Child("resources", "limits").Key(string(a.Name)), a, limit))
			}
		}
	}
	return errs
}
