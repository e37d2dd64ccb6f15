package ssa_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodekit/nodekit/internal/cli"
	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/testenv"
)

// fields runs "nodekit fields", and checks its exit code and that its output has each part.
func fields(t *testing.T, kubeconfig, args string, code int, parts ...string) clitest.Result {
	t.Helper()
	result := clitest.Run(t, "", append([]string{"fields", "--kubeconfig=" + kubeconfig}, strings.Fields(args)...)...)
	output := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	if result.Code != code {
		t.Fatalf("%s: exit code %d, want %d: %s", args, result.Code, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%s: the output lacks %q: %s", args, part, output)
		}
	}
	return result
}

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// proxy returns a kubeconfig for the cluster behind a handler, which reports whether it has answered.
func (c *cluster) proxy(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) (kubeconfig string) {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Config.Host)))
	forward.Transport = must(rest.TransportFor(c.Config))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return save(t, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL))
}

// batch creates old ConfigMaps with last-applied annotations, and returns the arguments that migrate them.
func (c *cluster) batch(t *testing.T, n int) (args string, objects []object) {
	label := c.newName()
	for i := range n {
		obj := build("v1", "ConfigMap", fmt.Sprint(label, "-", i), `{metadata: {labels: {batch: `+label+`}}, data: {a: x}}`)
		obj.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": string(must(obj.MarshalJSON()))})
		objects = append(objects, c.api(t, "v1", "configmaps").post("old", obj))
	}
	return "migrate cm --from old --to app --chunk-size 2 -l batch=" + label, objects
}

func (c *cluster) testCommand(t *testing.T) {
	t.Run("the docs' session", c.testDocs)

	t.Run("a preview writes nothing, and a write ends as recorded", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), first)
		a.createOld(last)
		before := a.provide(last)
		args := fmt.Sprintf("migrate NodeConfig.example.test %s --from manager --to %s --metadata-manager %s", last.GetName(), specManager, metadataManager)
		fields(t, c.Kubeconfig, args+" --write", 2, "needs the object that was last written", "pass --last")
		other := save(t, must(build("example.test/v1beta1", "NodeConfig", last.GetName(), first).MarshalJSON()))
		fields(t, c.Kubeconfig, args+" --write --last "+other, 2, "last.apiVersion", "RESOURCE.VERSION.GROUP")
		fields(t, c.Kubeconfig, strings.Replace(args, "NodeConfig.example.test", "nodeconfigs.v1beta1.example.test", 1)+" --last "+other, 0, "1 planned")

		args += " --last " + save(t, must(last.MarshalJSON()))
		fields(t, c.Kubeconfig, args, 0, "left with no owner:", "Nothing was written")
		same(t, "the object", a.get(last), before)
		fields(t, c.Kubeconfig, args+" --write", 0, "1 migrated")
		sameObject(t, a.get(last), recorded(t, "legacy-after-selective-transfer"))
		fields(t, c.Kubeconfig, args+" --write", 0, "1 unchanged")
	})

	t.Run("orphan knows Cluster API's names", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), first)
		a.createOld(last)
		a.provide(last)
		fields(t, c.Kubeconfig, "migrate nodeconfigs.example.test "+last.GetName()+" --to capi-machineset --strategy orphan --write", 0, "1 migrated")
		sameObject(t, a.get(last), recorded(t, "legacy-orphaned-with-seed-entry"))
	})

	t.Run("one failure does not stop the rest", func(t *testing.T) {
		args, objects := c.batch(t, 5)
		a := c.api(t, "v1", "configmaps")
		a.patch("old", objects[1], `metadata: {annotations: null}`)
		result := fields(t, c.Kubeconfig, args+" --write", 1, "5 objects: 4 migrated, 1 failed", "error migration-failed")
		same(t, "lines of progress", strings.Count(result.Stderr, "\n"), 5)
		same(t, "labels, which moved to --to as well", a.apply("app", like(objects[4], `data: {b: x}`)).GetLabels(), nil)

		again := clitest.JSON[struct{ Summary map[string]int }](t, fields(t, c.Kubeconfig, args+" --write -A -o json", 1))
		same(t, "summary", again.Summary, map[string]int{"migrated": 0, "planned": 0, "unchanged": 3, "gone": 0, "failed": 1})
	})

	t.Run("a name that no object has is pointed out", func(t *testing.T) {
		args, _ := c.batch(t, 2)
		const hint = "No entry has a --from name"
		fields(t, c.Kubeconfig, strings.Replace(args, "old", "odl", 1), 0, "2 unchanged", hint)
		same(t, "hints", strings.Contains(fields(t, c.Kubeconfig, args, 0, "2 planned").Stdout, hint), false)
		fields(t, c.Kubeconfig, "migrate cm/x --from old --to app", 2, "with a space")
	})

	for name, offer := range map[string]bool{"with a token to go on": true, "with none": false} {
		t.Run("paging survives an expired token "+name, func(t *testing.T) {
			args, _ := c.batch(t, 5)
			var expired atomic.Bool
			kubeconfig := c.proxy(t, func(w http.ResponseWriter, r *http.Request) bool {
				token := r.URL.Query().Get("continue")
				if token == "" || expired.Swap(true) {
					return false
				}
				if !offer {
					token = ""
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(http.StatusGone)
				fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410,"metadata":{"continue":%q}}`, token)
				return true
			})
			fields(t, kubeconfig, args+" --write", 0, "5 objects: 5 migrated.")
			same(t, "a token expired", expired.Load(), true)
		})
	}

	t.Run("an interrupt or a lost cluster tells what was done", func(t *testing.T) {
		args, objects := c.batch(t, 8)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		kubeconfig := c.proxy(t, func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, objects[1].GetName()) {
				interrupt()
				<-r.Context().Done()
				return true
			}
			return false
		})
		var out strings.Builder
		code := cli.Run(ctx, strings.Fields("fields "+args+" --write --kubeconfig "+kubeconfig), nil, &out, &out)
		if code != 130 || !strings.Contains(out.String(), "1 object: 1 migrated.") {
			t.Errorf("exit code %d: %s", code, &out)
		}

		kubeconfig = c.proxy(t, func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch {
				panic(http.ErrAbortHandler)
			}
			return false
		})
		fields(t, kubeconfig, args+" --write", 2, "lost the cluster", "3 failed")
		fields(t, c.Kubeconfig, args+" --write", 0, "8 objects: 7 migrated, 1 unchanged.")
	})

	t.Run("a user who may not create gets the offline rule", func(t *testing.T) {
		args, _ := c.batch(t, 1)
		const rbac = "rbac.authorization.k8s.io/v1"
		c.api(t, rbac, "roles").post("test", build(rbac, "Role", "patcher", `rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, patch]}]`))
		c.api(t, rbac, "rolebindings").post("test", build(rbac, "RoleBinding", "patcher", `{roleRef: {kind: Role, name: patcher}, subjects: [{kind: User, name: patcher}]}`))
		_, kubeconfig := c.User(t, "patcher")
		eventually(t, "the role is in force", func() bool {
			return clitest.Run(t, "", strings.Fields("fields "+args+" --kubeconfig "+kubeconfig)...).Code == 0
		})
		fields(t, kubeconfig, args+" --write", 0, "warning offline-rule", "forbidden", "1 migrated")
	})

	t.Run("a removed version is relabelled, and an unserved one is left", func(t *testing.T) {
		const group = "retired.test"
		patchCRD := c.installKind(t, group)
		a, old := c.api(t, group+"/v1", "nodeconfigs"), c.api(t, group+"/v1beta1", "nodeconfigs")
		old.post("theirs", build(group+"/v1beta1", "NodeConfig", "n", `spec: {providerID: p}`))
		last := build(group+"/v1", "NodeConfig", "n", `spec: {image: a}`)
		a.patch(legacy, last, `spec: {image: a}`)
		eventually(t, "the name is refused as ambiguous", func() bool {
			return strings.Contains(clitest.Run(t, "", "fields", "explain", "nodeconfig", "n", "--kubeconfig", c.Kubeconfig).Stderr, "nodeconfigs."+group)
		})
		args := "migrate nodeconfigs." + group + " n --from manager --to app --strategy whole"

		patchCRD(`[{"op":"replace","path":"/spec/versions/1/served","value":false}]`)
		eventually(t, "the version is not served", func() bool {
			return clitest.Run(t, "", "fields", "explain", "nodeconfigs.v1beta1."+group, "n", "--kubeconfig", c.Kubeconfig).Code != 0
		})
		same(t, "relabels", strings.Contains(fields(t, c.Kubeconfig, args, 0, "1 planned").Stdout, "removed-version"), false)
		flaky := c.proxy(t, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("dryRun") {
				http.Error(w, "try again", http.StatusServiceUnavailable)
			}
			return r.URL.Query().Has("dryRun")
		})
		before := a.get(last)
		fields(t, flaky, args+" --write", 2, "whether "+group+"/v1beta1 was removed")
		same(t, "the object", a.get(last), before)

		patchCRD(removeOldVersion)
		eventually(t, "applies fail", func() bool {
			_, err := a.Apply(t.Context(), "n", last, metav1.ApplyOptions{FieldManager: "app", DryRun: []string{metav1.DryRunAll}})
			return err != nil
		})
		fields(t, c.Kubeconfig, args+" --write", 0, "warning removed-version", "1 migrated")
		has(t, a.apply("app", like(last, `spec: {verbosity: 1}`)), "spec", `{verbosity: 1, providerID: p, format: cloud-config}`)
	})

	t.Run("a Secret's values are never printed", func(t *testing.T) {
		secret := build("v1", "Secret", c.newName(), `stringData: {password: hunter2}`)
		c.kubectl(t, secret, "apply")
		migrate := "migrate secret " + secret.GetName() + " --from " + kubectlManager + " --to app"
		refused := save(t, must(like(secret, `{stringData: {password: hunter2}, immutable: hunter2}`).MarshalJSON()))
		for _, args := range []string{"explain secret " + secret.GetName(), migrate, migrate + " --last " + refused} {
			for _, output := range []string{" -o text", " -o json"} {
				if result := fields(t, c.Kubeconfig, args+output, 0, "data.password"); regexp.MustCompile("hunter2|aHVudGVyMg").MatchString(fmt.Sprint(result)) {
					t.Errorf("%s: %v", args, result)
				}
			}
		}
	})
}

// testDocs runs each command of docs/fields.md, and compares its output. "..." stands for any lines.
func (c *cluster) testDocs(t *testing.T) {
	page, kubectl := string(must(os.ReadFile(filepath.Join(testenv.Root(t), "docs", "fields.md")))), testenv.Binary(t, "kubectl")
	blocks := func(language string) [][]string {
		return regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1)
	}
	clitest.InFolder(t, map[string]string{"settings.yaml": blocks("yaml")[0][1]})
	t.Setenv("KUBECONFIG", c.Kubeconfig)
	t.Setenv("KUBECACHEDIR", t.TempDir())
	for _, block := range blocks("console") {
		for _, session := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			command, want, _ := strings.Cut(session, "\n")
			args := strings.Fields(strings.ReplaceAll(command, "'", ""))
			var got string
			if args[0] == "kubectl" {
				got = string(must(exec.CommandContext(t.Context(), kubectl, args[1:]...).Output()))
			} else {
				got = clitest.Run(t, "", args[1:]...).Stdout
			}
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(want)), `\.\.\.`, ".*")
			if !regexp.MustCompile("(?s)^" + pattern + "\n$").MatchString(got) {
				t.Errorf("%s printed:\n%s\nThe docs say:\n%s", command, got, want)
			}
		}
	}
	a := c.api(t, "v1", "configmaps")
	has(t, a.apply("ci", build("v1", "ConfigMap", "settings", `data: {image: v1}`)), "data", `{image: v1, providerID: i-1}`)
}
