package syncservice

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const secret = "s3cr3t"

func kubeconfigFor(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: x
contexts: [{name: x, context: {cluster: c, user: u, namespace: tenant}}]
clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, %s}}]
users:
- {name: u, user: {%s}}
`, cluster, user)
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestErrorsNeverQuoteACredential(t *testing.T) {
	echo := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "bad header: "+r.Header.Get("Authorization"), http.StatusBadGateway)
	}))
	defer echo.Close()
	server, token := "server: '"+echo.URL+"'", "token: "+secret
	good := kubeconfigFor(server, token)
	withUser := func(userinfo string) string { return strings.Replace(server, "://", "://"+userinfo+"@", 1) }
	plugin := func(output string) string {
		return fmt.Sprintf(`exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: echo, args: ['%s']}`, output)
	}

	for name, tc := range map[string]struct{ path, want string }{
		"missing file":       {filepath.Join(t.TempDir(), "none"), "none: no such file"},
		"content for a path": {good, "as a path"},
		"empty file":         {write(t, ""), "no current context"},
		"a token file":       {write(t, secret), "not a kubeconfig"},
		"another kind":       {write(t, "apiVersion: v1\nkind: Secret\nstringData: {token: "+secret+"}"), "not a kubeconfig"},
		"bad YAML":           {write(t, good+"\t"+secret), "line "},
		"wrong type":         {write(t, kubeconfigFor(server, "token: ["+secret+"]")), "users.user.token"},
		"bad base64":         {write(t, kubeconfigFor(server, "client-key-data: "+secret+"!")), "base64"},
		"repeated user":      {write(t, good+"- {name: u, user: {"+token+"}}"), `duplicate name "u"`},
		"key for a path":     {write(t, kubeconfigFor(server, "client-certificate-data: YQ==, client-key: "+strings.Repeat(secret, 50))), "client-key"},
		"token for a path":   {write(t, kubeconfigFor(server, "tokenFile: "+strings.Repeat(secret, 50))), "[hidden]"},
		"bad proxy":          {write(t, kubeconfigFor(server+", proxy-url: 'ftp://me:"+secret+"@proxy.invalid'", token)), "proxy-url"},
		"bad server":         {write(t, kubeconfigFor(withUser("me:%"+secret), token)), "not a valid URL"},
		"user in the server": {write(t, kubeconfigFor(withUser(secret+":"+secret), "")), "bad header: Basic ***"},
		"echoed token":       {write(t, good), "bad header: Bearer ******"},
		"bad plugin output":  {write(t, kubeconfigFor(server, plugin(`{"token":"`+secret+`"}`))), "getting credentials"},
		"echoed plugin token": {write(t, kubeconfigFor(server, plugin(
			`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"`+secret+`"}}`))), "Bearer ******"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, err := Connect(Access{Kubeconfig: tc.path})
			if err == nil {
				_, err = cluster.Client.StorageV1().CSINodes().List(t.Context(), metav1.ListOptions{})
			}
			if err == nil || strings.Contains(err.Error(), secret) || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("error %v, want %q and no secret", err, tc.want)
			}
		})
	}
}

func TestConnect(t *testing.T) {
	path := write(t, kubeconfigFor("server: 'https://cluster.invalid'", "token: "+secret))
	for qps, limited := range map[float32]bool{0: false, 20: true} {
		cluster, err := Connect(Access{Kubeconfig: path, QPS: qps})
		if err != nil {
			t.Fatal(err)
		}
		if limiter := cluster.Client.StorageV1().RESTClient().GetRateLimiter(); (limiter != nil) != limited || cluster.Namespace != "tenant" {
			t.Errorf("QPS %v: limiter %v, namespace %q", qps, limiter, cluster.Namespace)
		}
	}
	if _, err := Connect(Access{Kubeconfig: path, Context: "other"}); err == nil || !strings.Contains(err.Error(), "other") {
		t.Errorf("an unknown context: %v", err)
	}

	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if _, err := Connect(Access{}); err == nil || !strings.Contains(err.Error(), "in-cluster") {
		t.Errorf("without a kubeconfig, outside a pod: %v", err)
	}
}
