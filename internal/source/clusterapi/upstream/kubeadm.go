package upstream

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // users still write v1beta1
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

const kubeadmTemplate = "KubeadmConfigTemplate"

// mayBeEmpty are the lists and maps of a kubeadm config that v1beta2 allows to be empty. A test holds it to the CRD.
var mayBeEmpty = sets.New("taints", "filesystems", "partitions", "extraOpts", "servers", "sshAuthorizedKeys",
	"labels", "annotations", "featureGates", "config", "controlPlane", "valueFrom")

func (*server) AdmitKubeadmConfig(object management.Object) []management.Fault {
	var faults []management.Fault
	var ok bool
	config, path := &bootstrapv1.KubeadmConfig{}, field.NewPath("spec")
	if object.GetKind() == kubeadmTemplate {
		template := &bootstrapv1.KubeadmConfigTemplate{}
		faults, ok = decode(object, template)
		config.Spec, path = template.Spec.Template.Spec, path.Child("template", "spec")
	} else {
		faults, ok = decode(object, config)
	}
	if !ok {
		return faults
	}
	for _, err := range config.Spec.Validate(false, path) {
		// Whoever writes Ignition has its gate on.
		if !strings.Contains(err.Detail, "feature gate") {
			faults = append(faults, management.Fault{Field: err.Field, Detail: err.Detail})
		}
	}
	// The schema has this rule in CEL.
	seen := sets.New[string]()
	for i, argument := range config.Spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs {
		if seen.Has(argument.Name) {
			at := path.Child("joinConfiguration", "nodeRegistration", "kubeletExtraArgs").Index(i)
			faults = append(faults, management.Fault{Field: at.String(), Detail: "an earlier argument has the same name"})
		}
		seen.Insert(argument.Name)
	}
	return faults
}

// checkNotEmpty returns the empty lists and maps within a value of a kubeadm config at v1beta2.
func checkNotEmpty(value any, name string, at *field.Path) (faults []management.Fault) {
	items, isList := value.([]any)
	fields, isMap := value.(map[string]any)
	// An empty spec is refused too, but is how a file leaves the whole config to a later step.
	if (isList || isMap) && len(items)+len(fields) == 0 && !mayBeEmpty.Has(name) && name != "spec" {
		fault := management.Fault{Field: at.String(), Detail: mustNotBeEmpty}
		if isMap { // a base for Kustomize may look so
			fault.Type = management.Missing
		}
		return []management.Fault{fault}
	}
	for i, item := range items {
		faults = append(faults, checkNotEmpty(item, "", at.Index(i))...)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		faults = append(faults, checkNotEmpty(fields[key], key, at.Child(key))...)
	}
	return faults
}

// convertKubeadmTemplate returns a template as the server serves it at another version, or nil.
func convertKubeadmTemplate(object management.Object, apiVersion string) management.Object {
	stored := &bootstrapv1.KubeadmConfigTemplate{}
	if _, ok := decode(object, stored); !ok {
		return nil
	}
	var served any = stored
	if apiVersion == bootstrapv1beta1.GroupVersion.String() {
		old := &bootstrapv1beta1.KubeadmConfigTemplate{}
		if old.ConvertFrom(stored) != nil {
			return nil
		}
		served = old
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(served)
	if err != nil {
		return nil
	}
	converted := &unstructured.Unstructured{Object: fields}
	converted.SetAPIVersion(apiVersion)
	converted.SetKind(kubeadmTemplate)
	return converted
}
