// Package fields does the work of "nodekit fields": it finds objects, runs package
// ssa over them, and writes the results.
package fields

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/nodekit/nodekit/internal/kubeconfig"
)

// Resource is one type of object in a cluster.
type Resource struct {
	client  dynamic.NamespaceableResourceInterface
	mapping *meta.RESTMapping
	// served holds every API version of the cluster, such as "apps/v1".
	served []string
}

// Find looks up a type as kubectl names it: deploy, Deployment, deployments.apps or deployments.v1.apps.
func Find(ctx context.Context, config *rest.Config, name string) (*Resource, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // requests are sent one at a time, so no rate limit is needed
	config.WarningHandler = rest.NoWarnings{}
	httpClient, err := kubeconfig.HTTPClient(config)
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	discoverer, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	// Discovery takes no context, so it runs in a goroutine that an interrupt does not wait for.
	var groups []*restmapper.APIGroupResources
	done := make(chan error, 1)
	go func() {
		var err error
		groups, err = restmapper.GetAPIGroupResources(discoverer)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("cannot reach the cluster: %w", err)
		}
	}

	mapping, err := resolve(groups, name)
	if err != nil {
		return nil, err
	}
	r := &Resource{client: client.Resource(mapping.Resource), mapping: mapping}
	for _, group := range groups {
		for _, version := range group.Group.Versions {
			r.served = append(r.served, version.GroupVersion)
		}
	}
	return r, nil
}

func resolve(groups []*restmapper.APIGroupResources, name string) (*meta.RESTMapping, error) {
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	versioned, plain := schema.ParseResourceArg(strings.ToLower(name))
	candidates := []schema.GroupVersionResource{plain.WithVersion("")}
	if versioned != nil {
		candidates = slices.Insert(candidates, 0, *versioned)
	}
	for _, group := range groups {
		for _, version := range group.Group.Versions {
			for _, r := range group.VersionedResources[version.Version] {
				if slices.Contains(r.ShortNames, plain.Resource) && (plain.Group == "" || plain.Group == group.Group.Name) {
					candidates = append(candidates, schema.GroupVersionResource{Group: group.Group.Name, Resource: r.Name})
				}
			}
		}
	}
	for _, candidate := range candidates {
		kind, err := mapper.KindFor(candidate)
		if err != nil {
			continue
		}
		// If the name matches several custom types, kubectl picks one. That is unsafe for a write, so it is an error here.
		matches, _ := mapper.ResourcesFor(candidate) // it fails only where KindFor has
		names := sets.New[string]()
		for _, match := range matches {
			names.Insert(match.GroupResource().String())
		}
		isCustom := strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
		if names.Len() > 1 && kind.Group != candidate.Group && isCustom {
			return nil, fmt.Errorf("%q names several types; use one of %s", name, strings.Join(sets.List(names), ", "))
		}
		return mapper.RESTMapping(kind.GroupKind(), kind.Version)
	}
	if strings.Contains(name, "/") {
		return nil, fmt.Errorf("the cluster has no type %q; separate TYPE and NAME with a space", name)
	}
	return nil, fmt.Errorf("the cluster has no type %q; kubectl api-resources lists those it has", name)
}

func (r *Resource) in(namespace string) dynamic.ResourceInterface {
	if r.mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return r.client
	}
	return r.client.Namespace(namespace)
}

// Get reads one object. The namespace is ignored for a type that has none.
func (r *Resource) Get(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	return r.in(namespace).Get(ctx, name, metav1.GetOptions{})
}

// Selection says which objects to list.
type Selection struct {
	// Namespace is empty for all.
	Namespace, Selector string
	PageSize            int64
}

// Each visits every selected object once, a page at a time, until visit returns an error.
func (r *Resource) Each(ctx context.Context, s Selection, visit func(*unstructured.Unstructured) error) error {
	const maxExpiries = 5 // in a row, with no new object in between
	options := metav1.ListOptions{LabelSelector: s.Selector, Limit: s.PageSize}
	seen, expiries := map[types.NamespacedName]bool{}, 0
	for {
		page, err := r.in(s.Namespace).List(ctx, options)
		var status apierrors.APIStatus
		if (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) && errors.As(err, &status) && expiries < maxExpiries {
			// The server offers a token that goes on from the same key at a newer revision.
			// If it does not, this starts again, and skips the objects in seen.
			options.Continue = status.Status().Continue
			expiries++
			continue
		}
		if err != nil {
			return fmt.Errorf("listing %s: %w", r.mapping.Resource.GroupResource(), err)
		}
		for i := range page.Items {
			obj := &page.Items[i]
			key := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
			if seen[key] {
				continue
			}
			seen[key], expiries = true, 0
			if err := visit(obj); err != nil {
				return err
			}
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return nil
		}
	}
}

// removedVersions returns the versions of obj's entries that the server can no longer
// convert to. Discovery does not tell a removed version from one that is merely not
// served, which is harmless; so, where dry runs are allowed, it asks by one that changes nothing.
func (r *Resource) removedVersions(ctx context.Context, obj *unstructured.Unstructured, offline bool) (removed []string, err error) {
	for _, e := range obj.GetManagedFields() {
		if e.APIVersion != "" && !slices.Contains(r.served, e.APIVersion) && !slices.Contains(removed, e.APIVersion) {
			removed = append(removed, e.APIVersion)
		}
	}
	if removed == nil || offline || r.mapping.Resource.Group == "apps.cozystack.io" {
		return removed, nil
	}
	dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	reply, err := r.in(obj.GetNamespace()).Patch(ctx, obj.GetName(), types.MergePatchType, []byte("{}"), dryRun)
	switch {
	case err == nil && len(reply.GetManagedFields()) > 0:
		return nil, nil
	case err == nil, apierrors.IsForbidden(err), apierrors.IsBadRequest(err), apierrors.IsInvalid(err):
		return removed, nil // the entries were erased, or the dry run is refused: trust discovery
	}
	return nil, fmt.Errorf("asking by a dry run whether %s was removed: %w", strings.Join(removed, " or "), err)
}

// Name returns Kind/namespace/name, as findings name an object.
func Name(obj *unstructured.Unstructured) string {
	return obj.GetKind() + "/" + obj.GetNamespace() + "/" + obj.GetName()
}
