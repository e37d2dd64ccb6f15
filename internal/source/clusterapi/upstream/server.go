// Package upstream runs Cluster API's own webhooks and topology generator in memory.
// It is the only package of the product that imports them. It opens no socket and reads no file.
package upstream

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // users still write v1beta1
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // users still write v1beta1
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// server is not safe for concurrent use.
type server struct {
	find     management.Finder
	store    *store
	webhooks *webhookServer
	classes  map[management.Object]*class
}

// New returns a management cluster that holds what find returns.
func New(find management.Finder) management.Server {
	store := &store{}
	return &server{find: find, store: store, webhooks: newWebhookServer(store), classes: map[management.Object]*class{}}
}

// Upstream's webhooks take their gates from a variable of the process, and from nowhere else.
var enableGates = sync.OnceValue(func() error {
	return feature.MutableGates.Set("ClusterTopology=true,MachineTaintPropagation=true")
})

// quiet keeps upstream's log, which quotes patched values, out of the caller's.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

// decode fills an object of the stored version, and returns what the API server would find by the schema.
// It returns false if the object is of no use.
func decode(object management.Object, into conversion.Hub) (faults []management.Fault, ok bool) {
	// Conversion counts on the schema's required fields.
	defer func() {
		if r := recover(); r != nil {
			faults, ok = append(faults, notEvaluated("", "it cannot be converted to v1beta2")), false
		}
	}()
	var target runtime.Object = into
	switch version := object.GroupVersionKind().Version; version {
	case clusterv1.GroupVersion.Version:
	case clusterv1beta1.GroupVersion.Version:
		target = v1beta1Of(into)
	default:
		return []management.Fault{notEvaluated("apiVersion", "only v1beta1 and v1beta2 can be read")}, false
	}
	fields := map[string]any{"metadata": object.Object["metadata"], "spec": object.Object["spec"]}
	faults = checkSchema(object)
	unknown, err := unmarshalStrict(fields, target)
	if err != nil {
		return append(faults, *err), false
	}
	if old, isOld := target.(conversion.Convertible); isOld {
		if err := old.ConvertTo(into); err != nil {
			return append(faults, management.Fault{Field: "spec", Detail: err.Error()}), false
		}
	}
	into.GetObjectKind().SetGroupVersionKind(object.GroupVersionKind().GroupKind().WithVersion(clusterv1.GroupVersion.Version))
	return append(faults, unknown...), true
}

func v1beta1Of(hub conversion.Hub) conversion.Convertible {
	switch hub.(type) {
	case *clusterv1.Cluster:
		return &clusterv1beta1.Cluster{}
	case *clusterv1.ClusterClass:
		return &clusterv1beta1.ClusterClass{}
	case *clusterv1.MachinePool:
		return &clusterv1beta1.MachinePool{}
	case *bootstrapv1.KubeadmConfig:
		return &bootstrapv1beta1.KubeadmConfig{}
	case *bootstrapv1.KubeadmConfigTemplate:
		return &bootstrapv1beta1.KubeadmConfigTemplate{}
	}
	return &clusterv1beta1.MachineDeployment{}
}

func notEvaluated(field, format string, args ...any) management.Fault {
	return management.Fault{Type: management.NotEvaluated, Field: field, Detail: fmt.Sprintf(format, args...)}
}

// instanceOf returns the kind that a template makes.
func instanceOf(template schema.GroupVersionKind) schema.GroupVersionKind {
	return template.GroupVersion().WithKind(strings.TrimSuffix(template.Kind, "Template"))
}
