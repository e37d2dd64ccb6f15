package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/internal/kustomize"
	"github.com/nodekit/nodekit/internal/manifest"
)

// Input is pools or workloads, which [Analyze] reads. It is opaque: make one with
// [Files] or [Objects]. The zero value holds nothing.
type Input manifest.Input

// Files returns the YAML and JSON in some files and folders. A path that is a kustomization
// is built, from local files alone. "-" is a file's name like any other.
func Files(paths ...string) Input {
	names := make([]string, len(paths))
	for i, path := range paths {
		if names[i] = path; path == "-" {
			names[i] = "./-"
		}
	}
	reader := manifest.NewReader(strings.NewReader(""))
	reader.Build = kustomize.Build
	return Input(reader.Input(names...))
}

// Objects returns objects that are in memory: typed or unstructured, single or lists.
// A nil one is left out. A typed object needs its TypeMeta only if it is not a workload,
// an object that one refers to, or Cluster API's own at v1beta2. [Analyze] does not change them.
func Objects(objects ...runtime.Object) Input {
	return Input(manifest.NewInput(nil, func(ctx context.Context) ([]*manifest.Document, error) {
		texts := make([][]byte, len(objects))
		for i, object := range objects {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			value, err := withKind(object)
			if err == nil {
				texts[i], err = json.Marshal(value)
			}
			if err != nil {
				return nil, &manifest.Error{File: manifest.ObjectFile(i), Message: err.Error()}
			}
		}
		return manifest.ParseObjects(texts)
	}))
}

var scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, autoscalingv1.AddToScheme, autoscalingv2.AddToScheme,
		nodev1.AddToScheme, policyv1.AddToScheme, resourcev1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme,
		clusterv1.AddToScheme, bootstrapv1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
})

// withKind returns an object, or a list's items, each with the kind that a client leaves out of a typed one.
func withKind(object runtime.Object) (objects []runtime.Object, err error) {
	if value := reflect.ValueOf(object); object == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, nil
	}
	if meta.IsListType(object) {
		err = meta.EachListItem(object, func(item runtime.Object) error {
			items, err := withKind(item)
			objects = append(objects, items...)
			return err
		})
		return objects, err
	}
	if _, raw := object.(*runtime.Unknown); raw || object.GetObjectKind().GroupVersionKind().Kind != "" {
		return []runtime.Object{object}, nil
	}
	kinds, _, err := scheme().ObjectKinds(object)
	if err != nil {
		return nil, fmt.Errorf("this %T has no kind; set its apiVersion and kind", object)
	}
	object = object.DeepCopyObject()
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	return []runtime.Object{object}, nil
}

func (in Input) given() bool { return manifest.Input(in).Given() }
