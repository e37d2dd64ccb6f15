package syncservice

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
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
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return echoFilter{next} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection: %w", err)
	}
	httpClient = &http.Client{Transport: pluginFilter{httpClient.Transport}}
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
	path := access.Kubeconfig
	if path == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, "", fmt.Errorf("no kubeconfig is given, and there are no in-cluster credentials: %w", err)
		}
		namespace, _ := os.ReadFile(podNamespaceFile) // only leader election needs it, and says so
		return config, strings.TrimSpace(string(namespace)), nil
	}
	if looksInline(path) {
		return nil, "", errors.New("the kubeconfig must be given as a path, not as its content")
	}
	raw, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %s", path, describeLoadError(err))
	}
	if err := clientcmd.ResolveLocalPaths(raw); err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %s", path, withoutSecrets(err, raw))
	}
	loader := clientcmd.NewNonInteractiveClientConfig(*raw, access.Context, &clientcmd.ConfigOverrides{}, nil)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("kubeconfig %s: it has no current context with a server", path)
	} else if err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %s", path, withoutSecrets(err, raw))
	}
	if err := moveUserinfo(config); err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %w", path, err)
	}
	namespace, _, _ := loader.Namespace() // it fails only where ClientConfig has
	return config, namespace, nil
}

// moveUserinfo takes a user and password out of the server's URL, which errors quote.
func moveUserinfo(config *rest.Config) error {
	if !strings.Contains(config.Host, "@") {
		return nil
	}
	server, err := url.Parse(config.Host)
	if err != nil || server.User == nil {
		return errors.New("its server is not a valid URL")
	}
	if config.Username == "" && config.BearerToken == "" && config.BearerTokenFile == "" {
		config.Username = server.User.Username()
		config.Password, _ = server.User.Password()
	}
	server.User = nil
	config.Host = server.String()
	return nil
}

// client-go's parse errors can quote the whole file, so only these parts are kept.
var harmlessLoadError = regexp.MustCompile(`yaml: line \d+|duplicate name "[^"]*"|illegal base64 data|into Go struct field [\w.-]+`)

func describeLoadError(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	if part := harmlessLoadError.FindString(err.Error()); part != "" {
		return "it cannot be parsed (" + strings.Replace(part, "into Go struct field", "wrong type of", 1) + ")"
	}
	return "it is not a kubeconfig"
}

// looksInline reports whether content was put where a path belongs.
func looksInline(path string) bool {
	if !strings.Contains(path, "\n") && len(path) <= 200 {
		return false
	}
	_, err := os.Stat(path)
	return err != nil
}

// withoutSecrets hides the values that client-go's validation quotes.
func withoutSecrets(err error, raw *clientcmdapi.Config) string {
	message := err.Error()
	hide := func(secret string) {
		quoted := fmt.Sprintf("%q", secret)
		message = strings.NewReplacer(secret, hidden, quoted[1:len(quoted)-1], hidden).Replace(message)
	}
	for _, cluster := range raw.Clusters {
		if strings.Contains(cluster.ProxyURL, "@") {
			hide(cluster.ProxyURL)
		}
	}
	for _, user := range raw.AuthInfos {
		for _, path := range []string{user.ClientKey, user.TokenFile} {
			if looksInline(path) {
				hide(path)
			}
		}
	}
	return message
}
