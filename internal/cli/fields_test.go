package cli_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli"
	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
)

const managedSecret = `apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: shop
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"hunter2"}}'
  managedFields:
  - {manager: "ci\e[2J", operation: Apply, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:password": {}}}}
  - {manager: old, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:password": {}}}}
data: {password: aHVudGVyMg==, stray: aHVudGVyMg==}
`

func expectFields(t *testing.T, result clitest.Result, code int, parts ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	if result.Code != code {
		t.Errorf("exit code %d, want %d:\n%s", result.Code, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("the output lacks %q:\n%s", part, output)
		}
	}
	for _, secret := range []string{"hunter2", "aHVudGVyMg", "\x1b"} {
		if strings.Contains(output, secret) {
			t.Errorf("the output holds %q:\n%s", secret, output)
		}
	}
}

func TestFieldsExplainFile(t *testing.T) {
	expectFields(t, clitest.Run(t, managedSecret, "fields", "explain", "-"), 0,
		"Secret/shop/login", `shared: "ci\x1b[2J" (Apply), old (Update)`, "warning stuck-field", "3 fields, 1 shared, 2 with no owner")

	result := clitest.Run(t, managedSecret, "fields", "explain", "-", "-o", "json")
	expectFields(t, result, 0)
	got := clitest.JSON[struct {
		Findings []report.Finding
		Objects  []struct{ Shared, Unowned []string }
	}](t, result)
	if text := fmt.Sprint(got.Objects[0].Shared, got.Objects[0].Unowned[0], " ", got.Findings[0].Field); text != "[data.password]data.stray data.password" {
		t.Errorf("got %s", text)
	}
}

func TestFieldsExplainBadInput(t *testing.T) {
	for want, input := range map[string]string{
		"--show-managed-fields":       "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}",
		`unknown field key "x:data"`:  strings.Replace(managedSecret, "f:data", "x:data", 1),
		"holds no object":             "# nothing",
		"<stdin>:12":                  managedSecret + "stringData: {hunter2: a, hunter2: b}",
		"managedFields[1].fieldsType": strings.Replace(managedSecret, "Update, apiVersion: v1, fieldsType: FieldsV1", "Update, apiVersion: v1", 1),
	} {
		for _, output := range []string{"text", "json"} {
			expectFields(t, clitest.Run(t, input, "fields", "explain", "-", "-o", output), 2, want)
		}
	}
	// One bad document hides neither the good one nor itself.
	expectFields(t, clitest.Run(t, "kind: Pod\n---\n"+managedSecret, "fields", "explain", "-"), 2, "--show-managed-fields", "data.password")
}

func TestFieldsMigrateFlags(t *testing.T) {
	clitest.InFolder(t, map[string]string{"two.yaml": "kind: A\n---\nkind: B", "values.yaml": "replicas: 3"})
	for args, want := range map[string]string{
		"cm":          "--from: Required value",
		"cm --from a": "--to: Required value",
		"cm --from a --to b --metadata-manager b":               "--metadata-manager: Invalid value",
		"cm --from a --to b --strategy orphan":                  "--metadata-manager: Required value",
		"cm --from a --to b --last two.yaml":                    "--last is for one object",
		"cm x --from a --to b --last two.yaml":                  "holds 2 objects",
		"cm x --from a --to b --last values.yaml":               "must state its apiVersion and kind",
		"cm x --from a --to b --last=":                          "--last is empty",
		"cm --from a --to b --selector= --write":                "--selector is empty",
		"cm x --from a --to b -l a=b":                           "not both",
		"cm --from a --to b -l ==":                              "--selector",
		"cm x --from a --to b --strategy all":                   "use one of",
		"cm x --from a --to b --strategy whole --last two.yaml": "only --strategy selective",
	} {
		expectFields(t, clitest.Run(t, "", append([]string{"fields", "migrate", "--kubeconfig", "none"}, strings.Fields(args)...)...), 2, want)
	}
}

func fieldsKubeconfig(cluster, user string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, %s}}], users: [{name: u, user: {%s}}]}`, cluster, user)
}

func TestFieldsKeepCredentialsOutOfErrors(t *testing.T) {
	echo := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "bad gateway for "+r.Header.Get("Authorization"), http.StatusBadGateway)
	}))
	defer echo.Close()
	closed := httptest.NewTLSServer(nil)
	closed.Close()
	server := func(url string) string { return fmt.Sprintf("server: %q", url) }
	for want, kubeconfig := range map[string]string{
		"connection refused": fieldsKubeconfig(server(strings.Replace(closed.URL, "//", "//me:hunter2@", 1)), ""),
		"bad gateway":        fieldsKubeconfig(server(echo.URL), "token: hunter2"),
		"proxy-url":          fieldsKubeconfig(server(closed.URL)+`, proxy-url: "ftp://me:hunter2@127.0.0.1"`, ""),
		"cannot be parsed":   fieldsKubeconfig(server(closed.URL), "token: a") + "\n\ttoken: hunter2: [",
		"duplicate name":     "{apiVersion: v1, kind: Config, users: [{name: u, user: {token: hunter2}}, {name: u, user: {token: hunter2}}]}",
	} {
		clitest.InFolder(t, map[string]string{"config": kubeconfig})
		expectFields(t, clitest.Run(t, "", "fields", "explain", "cm", "a", "--kubeconfig", "config"), 2, want)
		expectFields(t, clitest.Run(t, "", "fields", "migrate", "cm", "--from", "a", "--to", "b", "--kubeconfig", "config"), 2, want)
	}
}

func TestFieldsWithASilentCluster(t *testing.T) {
	asked, release := make(chan struct{}, 100), make(chan struct{})
	silent := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked <- struct{}{}
		<-release
	}))
	defer silent.Close()
	defer close(release)
	clitest.InFolder(t, map[string]string{"config": fieldsKubeconfig(fmt.Sprintf("server: %q", silent.URL), "token: hunter2")})
	args := []string{"fields", "explain", "cm", "a", "--kubeconfig", "config"}

	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		<-asked
		interrupt()
	}()
	if code := cli.Run(ctx, args, nil, io.Discard, io.Discard); code != 130 {
		t.Errorf("an interrupt gave exit code %d", code)
	}
	expectFields(t, clitest.Run(t, "", append(args, "--request-timeout", "50ms")...), 2, "cannot reach the cluster")
}
