// Package live reads pools and workloads from a cluster. It sends only GET requests, and none for a Secret.
package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/nodekit/nodekit/internal/kubeconfig"
	"github.com/nodekit/nodekit/internal/manifest"
)

const (
	// pageSize is kubectl's.
	pageSize = "500"
	// requestTimeout is past the API server's own minute, and ends the wait for one that never answers.
	requestTimeout = 90 * time.Second
	// maxDiscoveryBytes bounds a list of groups or resources.
	maxDiscoveryBytes = 16 << 20
	// maxRestarts bounds how often a list starts anew because its pages have expired.
	maxRestarts = 2
)

type client struct {
	rest  *rest.RESTClient
	pages *manifest.Pages
	// namespace is where to look when a kind may not be listed in all of them.
	namespace string
	// versions has each group's versions, the preferred one first.
	versions  map[string][]string
	resources map[schema.GroupVersion][]metav1.APIResource
}

// resource is where a kind is served.
type resource struct {
	schema.GroupVersion
	metav1.APIResource
}

func connect(ctx context.Context, opts Options, name string, pages *manifest.Pages) (*client, error) {
	config, namespace, err := kubeconfig.Load(opts.Kubeconfig, name)
	if err != nil {
		return nil, err
	}
	config = dynamic.ConfigFor(config)
	// The requests go one at a time, which is limit enough.
	config.QPS, config.Timeout, config.WarningHandler = -1, requestTimeout, rest.NoWarnings{}
	config.AcceptContentTypes = "application/json"
	httpClient, err := kubeconfig.HTTPClient(config)
	if err != nil {
		return nil, err
	}
	c := &client{
		pages: pages, namespace: namespace,
		versions: map[string][]string{"": {"v1"}}, resources: map[schema.GroupVersion][]metav1.APIResource{},
	}
	if opts.Namespace != "" {
		c.namespace = opts.Namespace
	}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	var served metav1.APIGroupList
	if err := c.discover(ctx, "/apis", &served); err != nil {
		return nil, err
	}
	for _, group := range served.Groups {
		versions := []string{group.PreferredVersion.Version}
		for _, version := range group.Versions {
			versions = append(versions, version.Version)
		}
		c.versions[group.Name] = slices.DeleteFunc(versions, func(version string) bool { return version == "" })
	}
	return c, nil
}

func (c *client) discover(ctx context.Context, path string, into any) error {
	body, err := c.rest.Get().AbsPath(path).Stream(ctx)
	if err == nil {
		defer body.Close() //nolint:errcheck // only read
		err = json.NewDecoder(io.LimitReader(body, maxDiscoveryBytes)).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("asking what %s serves: %w", path, err)
	}
	return nil
}

// find returns nil for a kind that is not served.
func (c *client) find(ctx context.Context, kind schema.GroupKind) (*resource, error) {
	for _, version := range c.versions[kind.Group] {
		groupVersion := schema.GroupVersion{Group: kind.Group, Version: version}
		if _, asked := c.resources[groupVersion]; !asked {
			var list metav1.APIResourceList
			if err := c.discover(ctx, prefix(groupVersion), &list); err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
			c.resources[groupVersion] = list.APIResources
		}
		for _, r := range c.resources[groupVersion] {
			if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
				return &resource{groupVersion, r}, nil
			}
		}
	}
	return nil, nil
}

func prefix(groupVersion schema.GroupVersion) string {
	if groupVersion.Group == "" {
		return "/api/v1"
	}
	return path.Join("/apis", groupVersion.Group, groupVersion.Version)
}

func (c *client) request(r *resource, namespace string) *rest.Request {
	return c.rest.Get().AbsPath(prefix(r.GroupVersion)).NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Name)
}

func (c *client) read(ctx context.Context, request *rest.Request) (documents []*manifest.Document, next string, err error) {
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, "", err
	}
	defer body.Close() //nolint:errcheck // only read
	return c.pages.Read(body)
}

// list returns the objects of a kind that the user may see.
func (c *client) list(ctx context.Context, kind schema.GroupKind) ([]*manifest.Document, error) {
	r, err := c.find(ctx, kind)
	if r == nil {
		return nil, err
	}
	documents, err := c.listIn(ctx, r, "")
	if apierrors.IsForbidden(err) && r.Namespaced {
		if documents, err = c.listIn(ctx, r, c.namespace); err == nil {
			c.pages.Forbid(kind.Kind, c.namespace)
		}
	}
	return documents, c.unlessForbiddenOrAbsent(kind, err)
}

func (c *client) listIn(ctx context.Context, r *resource, namespace string) (all []*manifest.Document, err error) {
	for next, restarts := "", 0; ; {
		request := c.request(r, namespace).Param("limit", pageSize)
		if next != "" {
			request.Param("continue", next)
		}
		page, token, err := c.read(ctx, request)
		switch {
		case apierrors.IsResourceExpired(err) && restarts < maxRestarts:
			all, next, restarts = nil, "", restarts+1
		case err != nil:
			return nil, err
		case token == "":
			return append(all, page...), nil
		case token == next:
			return nil, errors.New("the server sends the same page again")
		default:
			all, next = append(all, page...), token
		}
	}
}

// get returns the object that a reference names, if it exists.
func (c *client) get(ctx context.Context, ref reference) ([]*manifest.Document, error) {
	r, err := c.find(ctx, ref.GroupKind)
	if r == nil || r.Namespaced && ref.namespace == "" {
		return nil, err
	}
	documents, _, err := c.read(ctx, c.request(r, ref.namespace).Name(ref.name))
	return documents, c.unlessForbiddenOrAbsent(ref.GroupKind, err)
}

// unlessForbiddenOrAbsent returns the errors that must end the command.
func (c *client) unlessForbiddenOrAbsent(kind schema.GroupKind, err error) error {
	switch {
	case err == nil, apierrors.IsNotFound(err):
	case apierrors.IsForbidden(err):
		c.pages.Forbid(kind.Kind, "")
	default:
		return fmt.Errorf("reading %s objects: %w", kind.Kind, err)
	}
	return nil
}
