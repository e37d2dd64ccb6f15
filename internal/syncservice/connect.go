package syncservice

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodekit/nodekit/internal/kubeconfig"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Access says how to reach a cluster.
type Access struct {
	// Kubeconfig is a path. When it is empty, the pod's own credentials are used,
	// and never those of whoever runs the command.
	Kubeconfig, Context string
	UserAgent           string
	// QPS limits requests a second. 0 sets no limit.
	QPS float32
}

// Cluster is a connection whose errors never quote a credential.
type Cluster struct {
	Client kubernetes.Interface
	// Namespace is the pod's or the context's.
	Namespace string

	config *rest.Config
	http   *http.Client
}

// Connect reads credentials. It sends no request.
func Connect(access Access) (*Cluster, error) {
	config, namespace, err := load(access)
	if err != nil {
		return nil, err
	}
	config.UserAgent = access.UserAgent
	config.QPS, config.Burst = -1, 0
	if access.QPS > 0 {
		config.QPS, config.Burst = access.QPS, 1+int(min(access.QPS, 1e6))
	}
	httpClient, err := kubeconfig.HTTPClient(config)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection: %w", err)
	}
	return &Cluster{Client: client, Namespace: namespace, config: config, http: httpClient}, nil
}

// timedClient returns a client that shares no rate limit with the first.
func (c *Cluster) timedClient(timeout time.Duration) (kubernetes.Interface, error) {
	config := rest.CopyConfig(c.config)
	config.QPS = -1
	return kubernetes.NewForConfigAndClient(config, &http.Client{Transport: c.http.Transport, Timeout: timeout})
}

func load(access Access) (*rest.Config, string, error) {
	if access.Kubeconfig != "" {
		return kubeconfig.LoadFile(access.Kubeconfig, access.Context)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, "", fmt.Errorf("no kubeconfig is given, and there are no in-cluster credentials: %w", err)
	}
	namespace, _ := os.ReadFile(podNamespaceFile) // only leader election needs it, and says so
	return config, strings.TrimSpace(string(namespace)), nil
}
