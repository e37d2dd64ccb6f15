package repository_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

// servePools serves two pools, a page each, and an instance type. The second page is expired the first
// few times, which a real server does only after minutes. Each new list raises the pools' minReplicas by one.
func servePools(t *testing.T, expiries int32) (kubeconfig string) {
	const (
		pools, types = "apps.cozystack.io/v1alpha1", "instancetype.kubevirt.io/v1beta1"
		group        = `{"name": %q, "versions": [{"version": %q}]}`
		resources    = `{"resources": [{"name": %q, "kind": %q, "namespaced": %t}]}`
		list         = `{"apiVersion": %q, "kind": "%sList", "metadata": {"continue": %q}, "items": [%s]}`
		item         = `{"metadata": {"name": %q, "namespace": "a", "uid": "u"}, "spec": {"cluster": "prod", "instanceType": "big", "minReplicas": %d}}`
	)
	var lists atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch path := strings.TrimPrefix(r.URL.Path, "/apis/"); {
		case path == "/apis":
			fmt.Fprintf(w, `{"groups": [`+group+`,`+group+`]}`, "apps.cozystack.io", "v1alpha1", "instancetype.kubevirt.io", "v1beta1")
		case path == pools:
			fmt.Fprintf(w, resources, "kubernetesnodeses", "KubernetesNodes", true)
		case path == types:
			fmt.Fprintf(w, resources, "virtualmachineclusterinstancetypes", "VirtualMachineClusterInstancetype", false)
		case strings.HasPrefix(path, types):
			fmt.Fprintf(w, list, types, "VirtualMachineClusterInstancetype", "",
				`{"metadata": {"name": "big", "uid": "u"}, "spec": {"cpu": {"guest": 8}, "memory": {"guest": "32Gi"}}}`)
		case !r.URL.Query().Has("continue"):
			fmt.Fprintf(w, list, pools, "KubernetesNodes", "2", fmt.Sprintf(item, "prod-a", lists.Add(1)))
		case lists.Load() > expiries:
			fmt.Fprintf(w, list, pools, "KubernetesNodes", "", fmt.Sprintf(item, "prod-b", lists.Load()))
		default:
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old"}`)
		}
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
}

func TestExpiredPageRestartsTheList(t *testing.T) {
	// The files lack the instance type, and so have the cluster's.
	const values = "{cluster: prod, instanceType: big, minReplicas: 3}"
	clitest.InFolder(t, map[string]string{"twice": servePools(t, 2), "always": servePools(t, 100), "p/a.yaml": values, "p/b.yaml": values})
	expect(t, map[string]string{
		"plan cluster: p -n a --kubeconfig twice":  "0 a:none b:none",
		"plan cluster: p -n a --kubeconfig always": "2 cluster:: reading KubernetesNodes objects: too old",
	})
}
