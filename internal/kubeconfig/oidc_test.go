package kubeconfig_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nodekit/nodekit/internal/kubeconfig"
)

func idToken(lifetime time.Duration) string {
	claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(lifetime).Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".signature"
}

func TestOIDC(t *testing.T) {
	valid, expired, refreshed := idToken(time.Hour), idToken(-time.Hour), idToken(2*time.Hour)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch token := r.FormValue("refresh_token"); token {
		case "":
			fmt.Fprintf(w, `{"token_endpoint":"http://%s/token"}`, r.Host)
		case "good":
			fmt.Fprintf(w, `{"access_token":"a","id_token":%q,"refresh_token":"rotated"}`, refreshed)
		case "hunter2-revoked":
			http.Error(w, "error=invalid_grant&error_description="+token, http.StatusBadRequest)
		default:
			http.Error(w, "cannot pass on "+token, http.StatusBadGateway)
		}
	}))
	defer issuer.Close()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	defer server.Close()

	// get returns the credential that the server saw.
	get := func(config *rest.Config) (string, error) {
		client, err := kubeconfig.HTTPClient(config)
		if err != nil {
			return "", err
		}
		response, err := client.Get(server.URL)
		if err != nil {
			return "", err
		}
		body, err := io.ReadAll(response.Body)
		return string(body), errors.Join(err, response.Body.Close())
	}
	loaders := map[string]func(path, context string) (*rest.Config, string, error){
		"Load": kubeconfig.Load, "LoadFile": kubeconfig.LoadFile,
	}
	for loader, load := range loaders {
		for name, tc := range map[string]struct{ idToken, refreshToken, want, saved string }{
			"a valid token is sent":         {valid, "good", "Bearer " + valid, valid},
			"an expired token is refreshed": {expired, "good", "Bearer " + refreshed, "rotated"},
			"a refusal gives its code":      {expired, "hunter2-revoked", "(invalid_grant)", expired},
			"a failure gives its status":    {expired, "hunter2", "(502)", expired},
		} {
			t.Run(loader+"/"+name, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "config")
				// client-go keeps one provider for each client-id.
				text := fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: %q}}],
  users: [{name: u, user: {auth-provider: {name: oidc, config: {
    idp-issuer-url: %q, client-id: %q, id-token: %q, refresh-token: %q}}}}]}`,
					server.URL, issuer.URL, t.Name(), tc.idToken, tc.refreshToken)
				if err := os.WriteFile(path, text, 0o600); err != nil {
					t.Fatal(err)
				}
				config, _, err := load(path, "")
				if err != nil {
					t.Fatal(err)
				}
				got := fmt.Sprint(get(config))
				if !strings.Contains(got, tc.want) || strings.Contains(got, "hunter2") {
					t.Errorf("got %s, want %s", got, tc.want)
				}
				if saved, err := os.ReadFile(path); err != nil || !strings.Contains(string(saved), tc.saved) {
					t.Errorf("the kubeconfig lacks %s (%v):\n%s", tc.saved, err, saved)
				}
			})
		}
	}
}
