// Package kubeconfig connects to a cluster as kubectl would, and keeps credentials out of every error.
package kubeconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // auth-provider: oidc, as in kubectl
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Load returns the configuration and namespace of a context. With no path it reads
// KUBECONFIG or ~/.kube/config, and failing those, a pod's own credentials.
func Load(path, context string) (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	// Each file is tried alone first, so that a parse error can name the file without quoting its content.
	for _, file := range rules.GetLoadingPrecedence() {
		_, err := readFile(file)
		if err != nil && (path != "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, "", err
		}
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, namespace, err = resolve(loader, "kubeconfig")
	if errors.Is(err, errNoContext) {
		err = errors.New("no cluster is configured: set KUBECONFIG or --kubeconfig, and choose a context")
	}
	return config, namespace, err
}

// LoadFile is Load for one file alone. It never falls back to the environment or
// to a pod's credentials, which would be another cluster's.
func LoadFile(path, context string) (config *rest.Config, namespace string, err error) {
	raw, err := readFile(path)
	if err != nil {
		return nil, "", err
	}
	if err := clientcmd.ResolveLocalPaths(raw); err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %s", path, withoutSecrets(err, raw))
	}
	access := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path} // where a refreshed OIDC token is saved
	loader := clientcmd.NewNonInteractiveClientConfig(*raw, context, &clientcmd.ConfigOverrides{}, access)
	return resolve(loader, "kubeconfig "+path)
}

var errNoContext = errors.New("it has no current context with a server")

func readFile(path string) (*clientcmdapi.Config, error) {
	if looksInline(path) {
		return nil, errors.New("the kubeconfig must be given as a path, not as its content")
	}
	raw, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", path, withoutContent(err))
	}
	return raw, nil
}

// resolve returns the loader's configuration and namespace. Its errors start with name.
func resolve(loader clientcmd.ClientConfig, name string) (*rest.Config, string, error) {
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("%s: %w", name, errNoContext)
	}
	if err != nil {
		raw, _ := loader.RawConfig() // without it there is nothing to quote either
		return nil, "", fmt.Errorf("%s: %s", name, withoutSecrets(err, &raw))
	}
	if err := moveUserinfo(config); err != nil {
		return nil, "", fmt.Errorf("%s: %w", name, err)
	}
	namespace, _, _ := loader.Namespace() // it fails only where ClientConfig has
	return config, namespace, nil
}

// HTTPClient is rest.HTTPClientFor, for a client whose errors never quote a credential.
func HTTPClient(config *rest.Config) (*http.Client, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return echoFilter{next} })
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection: %w", err)
	}
	return &http.Client{Transport: pluginFilter{transport}, Timeout: config.Timeout}, nil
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

func withoutContent(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if part := harmlessLoadError.FindString(err.Error()); part != "" {
		return fmt.Errorf("it cannot be parsed (%s)", strings.Replace(part, "into Go struct field", "wrong type of", 1))
	}
	return errors.New("it is not a kubeconfig")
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
