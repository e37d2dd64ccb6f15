// Command migrate-fields takes a ConfigMap that was written the old way through a
// migration, and then through an in-place update that unsets a field.
//
// It creates the ConfigMap under a new name, and deletes it at the end.
//
//	go run ./examples/migrate-fields -kubeconfig ~/.kube/config -namespace default
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodekit/nodekit/ssa"
)

func main() {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	flag.StringVar(&rules.ExplicitPath, "kubeconfig", "", "kubeconfig file")
	namespace := flag.String("namespace", "default", "namespace for the ConfigMap")
	flag.Parse()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err == nil {
		err = run(context.Background(), config, *namespace, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, config *rest.Config, namespace string, out io.Writer) (err error) {
	cluster, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	client := cluster.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(namespace)
	name := "migrate-fields-" + rand.String(5)

	// The old controller creates the object. A provider, which like every controller-runtime
	// binary is also called "manager", adds a field of its own.
	last := configMap(name, map[string]any{"image": "v1", "verbosity": "2"})
	if _, err := client.Create(ctx, last, metav1.CreateOptions{FieldManager: "manager"}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Delete(ctx, name, metav1.DeleteOptions{})) }()
	live, err := client.Patch(ctx, name, types.MergePatchType, []byte(`{"data":{"providerID":"cloud://i-1"}}`), metav1.PatchOptions{FieldManager: "manager"})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "before:", live.Object["data"])

	// The new controller takes over what the old one wrote, and nothing else.
	lifecycle, errs := ssa.NewLifecycle(ssa.Options{Manager: "pool", MetadataManager: "pool-metadata", From: []string{"manager"}})
	if errs != nil {
		return errs.ToAggregate()
	}
	result, err := lifecycle.Migrate(ctx, client, live, last)
	if err != nil {
		return err
	}
	for _, move := range result.Plan.Moves {
		fmt.Fprintf(out, "moved to %s: %s\n", move.To.Manager, move.Fields)
	}

	// Its first update can already unset verbosity, and the provider's field survives.
	result, err = lifecycle.UpdateSpec(ctx, client, result.Object, configMap(name, map[string]any{"image": "v2"}))
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "after:", result.Object.Object["data"])
	return nil
}

func configMap(name string, data map[string]any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": data}}
	u.SetName(name)
	u.SetLabels(map[string]string{"tier": "gold"})
	return u
}
