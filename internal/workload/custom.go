package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
)

// placementFields say where pods go, in a pod and in most resources that make pods.
var placementFields = []string{
	"nodeSelector", "tolerations", "affinity", "nodeAffinity", "podAffinity", "podAntiAffinity", "topologySpreadConstraints",
	"runtimeClassName", "priorityClassName", "nodeName",
}

// releaseKinds install other objects, and mark those with their own name in these labels or annotations.
var releaseKinds = map[string][]string{
	"helm.toolkit.fluxcd.io/HelmRelease":        {"helm.toolkit.fluxcd.io/name", "meta.helm.sh/release-name", "app.kubernetes.io/instance"},
	"helm.cattle.io/HelmChart":                  {"meta.helm.sh/release-name", "app.kubernetes.io/instance"},
	"kustomize.toolkit.fluxcd.io/Kustomization": {"kustomize.toolkit.fluxcd.io/name"},
	"argoproj.io/Application":                   {"argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id", "app.kubernetes.io/instance"},
	"argoproj.io/ApplicationSet":                nil,
}

// operatorKinds make pods even with a spec that says nothing of them.
var operatorKinds = sets.New(
	"monitoring.coreos.com/Prometheus", "monitoring.coreos.com/PrometheusAgent", "monitoring.coreos.com/Alertmanager",
	"monitoring.coreos.com/ThanosRuler", "kafka.strimzi.io/Kafka", "rabbitmq.com/RabbitmqCluster", "kubevirt.io/VirtualMachine",
	"operator.victoriametrics.com/VMAgent", "operator.victoriametrics.com/VMSingle", "operator.victoriametrics.com/VMCluster",
	"grafana.integreatly.org/Grafana", "opentelemetry.io/OpenTelemetryCollector",
)

// listUnchecked counts the custom resources, which are not read.
func (r *reader) listUnchecked(documents []*manifest.Document, found []*Workload) {
	var listed *owners
	for _, d := range documents {
		if !d.IsCustom() {
			continue
		}
		unlisted := makesPods(d)
		if unlisted {
			if listed == nil {
				listed = ownersOf(found)
			}
			unlisted = !listed.has(d)
		}
		r.addUnchecked(d, report.KindNotRead, unlisted)
	}
}

func (r *reader) addUnchecked(d *manifest.Document, reason string, makesPods bool) {
	unchecked := report.Unchecked{Location: d.Location(""), Kind: d.Kind, Reason: reason}
	unchecked.Object = d.Kind + "/" + cmp.Or(d.Namespace, corev1.NamespaceDefault) + "/" + d.Name
	r.Unchecked = append(r.Unchecked, unchecked)
	if makesPods {
		r.MakePods = append(r.MakePods, unchecked)
	}
}

func makesPods(d *manifest.Document) bool {
	kind := d.Group() + "/" + d.Kind
	if _, installs := releaseKinds[kind]; installs || operatorKinds.Has(kind) {
		return true
	}
	if strings.HasSuffix(d.Group(), "cluster.x-k8s.io") { // whose replicas are machines
		return false
	}
	spec := d.Root.Get("spec")
	return spec.Get("instances") != nil || spec.Get("image") != nil ||
		hasKey(spec, append([]string{"containers", "podTemplate", "replicas", "nodeSets"}, placementFields...))
}

func hasKey(value *manifest.Node, keys []string) bool {
	for key, child := range value.Entries() {
		if slices.Contains(keys, key.Value()) || hasKey(child, keys) {
			return true
		}
	}
	return slices.ContainsFunc(value.Items(), func(item *manifest.Node) bool { return hasKey(item, keys) })
}

// owners holds what the listed workloads say of where they come from.
type owners struct {
	objects sets.Set[reference]
	// marks has the key of a label or annotation in place of a kind.
	marks sets.Set[reference]
}

func ownersOf(found []*Workload) *owners {
	o := &owners{sets.New[reference](), sets.New[reference]()}
	for _, w := range found {
		o.objects.Insert(w.owner)
		for _, keys := range releaseKinds {
			for _, key := range keys {
				metadata := w.Document.Root.Get("metadata")
				// Argo CD's tracking ID starts with the application's name.
				name, _, _ := strings.Cut(cmp.Or(metadata.Get("labels", key).Value(), metadata.Get("annotations", key).Value()), ":")
				o.marks.Insert(reference{key, w.Namespace, name}, reference{key, "", name})
			}
		}
	}
	return o
}

func (o *owners) has(d *manifest.Document) bool {
	namespace, spec := cmp.Or(d.Namespace, corev1.NamespaceDefault), d.Root.Get("spec")
	if o.objects.Has(reference{d.Kind, namespace, d.Name}) {
		return true
	}
	// A Helm release installs into one namespace; the other kinds, into any.
	target := cmp.Or(spec.Get("targetNamespace").Value(), namespace)
	if !strings.HasPrefix(d.Kind, "Helm") {
		target = ""
	}
	for _, key := range releaseKinds[d.Group()+"/"+d.Kind] {
		for _, name := range []string{d.Name, spec.Get("releaseName").Value(), target + "-" + d.Name} {
			if name != "" && o.marks.Has(reference{key, target, name}) {
				return true
			}
		}
	}
	return false
}
