package kubeconfig

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadFile is Load for one file alone. It never falls back to the environment or
// to a pod's credentials, which would be another cluster's.
func LoadFile(path, context string) (config *rest.Config, namespace string, err error) {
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
	loader := clientcmd.NewNonInteractiveClientConfig(*raw, context, &clientcmd.ConfigOverrides{}, nil)
	config, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("kubeconfig %s: it has no current context with a server", path)
	} else if err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %s", path, withoutSecrets(err, raw))
	}
	if err := moveUserinfo(config); err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %w", path, err)
	}
	namespace, _, _ = loader.Namespace() // it fails only where ClientConfig has
	return config, namespace, nil
}
