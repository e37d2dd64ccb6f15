package csinode_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

var commands = []scenario{
	{"leader election with the chart's arguments", leaderElection},
	{"diff and sync once", diffAndSyncOnce},
	{"findings", findings},
	{"a cluster cannot be read", clusterCannotBeRead},
	{"a mirror cannot be read", mirrorCannotBeRead},
	{"server goes away between two writes", serverGoesAwayBetweenTheWrites},
	{"the only write loses its reply", onlyWriteLosesItsReply},
	{"interrupt", interrupt},
	{"service without a cluster", serviceWithoutACluster},
	{"pod is restricted", podIsRestricted},
}

type process struct {
	t              tester
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
}

func (b *binding) flags() []string {
	return []string{
		"--physical-kubeconfig=" + b.physical.asPhysical.kubeconfig, "--virtual-kubeconfig=" + b.virtual.asVirtual.kubeconfig,
		"--cluster-id=" + b.clusterID, "--binding=" + b.name,
	}
}

// command starts nodekit csinode. Later flags win over the binding's own.
func (b *binding) command(verb string, flags ...string) *process {
	b.t.Helper()
	return startProcess(b.t, must(os.Executable())(b.t), append(append([]string{"csinode", verb}, b.flags()...), flags...))
}

func startProcess(t tester, program string, args []string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*waitTimeout)
	p := &process{t: t, cmd: exec.CommandContext(ctx, program, args...)}
	p.cmd.Env = append(os.Environ(), asCommand+"=1")
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	check(t, p.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait()
	})
	return p
}

func (p *process) exits(want int) *process {
	p.t.Helper()
	_ = p.cmd.Wait()
	if got := p.cmd.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("exit code %d, want %d\n%s%s", got, want, p.stdout.String(), p.stderr.String())
	}
	return p
}

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(s))
	return p
}

// awaitPage waits until one of the service's pages has this status and these words.
func (p *process) awaitPage(path string, status int, words ...string) {
	p.t.Helper()
	eventually(p.t, path+" answers", func() error {
		match := regexp.MustCompile(`"address":"([^"]+)"`).FindStringSubmatch(p.stderr.String())
		if match == nil {
			return fmt.Errorf("not listening: %s", p.stderr.String())
		}
		response, err := http.Get("http://" + match[1] + path)
		if err != nil {
			return err
		}
		body := must(io.ReadAll(response.Body))(p.t)
		check(p.t, response.Body.Close())
		if response.StatusCode != status {
			return fmt.Errorf("status %d: %s", response.StatusCode, body)
		}
		return mentions(string(body), words...)
	})
}

// The servers are shared, so another scenario's long name may be in any output.
var longNameFinding = regexp.MustCompile(`(?s)warning csinode-name-too-long.*?\n\n`)

func (b *binding) printed(p *process, want string) {
	b.t.Helper()
	got := strings.ReplaceAll(longNameFinding.ReplaceAllString(p.stdout.String(), ""), b.clusterID+"-", "")
	if diff := cmp.Diff(want, got+p.stderr.String()); diff != "" {
		b.t.Errorf("output (-want +got):\n%s", diff)
	}
}

func diffAndSyncOnce(t *testing.T, b *binding) {
	b.addMirrored("changed", "gone", "same")
	b.changeNodeID("changed")
	b.editSource("changed", func(s *storagev1.CSINode) { s.Labels["rack"] = "r2" })
	b.deleteNode("gone")
	b.add("new")
	const steps = `update vnode-changed
  set label rack
replace-driver vnode-changed
  disk: nodeID "i-1" -> "i-1x"
delete vnode-gone
  its virtual Node is gone
create vnode-new
  mirror new

`
	const counts = "1 create, 1 update, 1 replace-driver, 1 delete.\n"
	before := b.mirror("changed")
	b.printed(b.command("diff").exits(1), steps+"4 nodes: 1 in step, 3 out of step.\nTo apply: "+counts)
	b.untouched(before)
	check(t, b.absent("new"))

	var got struct {
		InStep  *bool
		Mirrors []any
	}
	check(t, json.Unmarshal([]byte(b.command("diff", "-o", "json").exits(1).stdout.String()), &got))
	want := map[string]any{"name": b.nodeName("new"), "source": b.sourceName("new"), "inStep": false, "reason": "mirror-missing", "steps": []any{
		map[string]any{"action": "create", "reason": "mirror-missing", "driver": "", "message": "mirror " + b.sourceName("new")},
	}}
	if diff := cmp.Diff(any(want), got.Mirrors[2]); diff != "" || *got.InStep {
		t.Errorf("inStep %t; mirror (-want +got):\n%s", *got.InStep, diff)
	}

	b.printed(b.command("sync", "--once", "--workers=4").exits(0), steps+"4 nodes: 4 in step, 0 out of step.\nApplied: "+counts)
	b.printed(b.command("sync", "--once").exits(0), "3 nodes: 3 in step, 0 out of step.\nNothing was written.\n")
	b.printed(b.command("diff").exits(0), "3 nodes: 3 in step, 0 out of step.\n")
}

func findings(t *testing.T, b *binding) {
	expect := func(p *process, want ...string) {
		t.Helper()
		var result struct {
			Findings []struct{ Rule, Object string }
		}
		check(t, json.Unmarshal([]byte(p.stdout.String()), &result))
		var got []string
		for _, f := range result.Findings {
			if f.Rule != "csinode-name-too-long" || strings.Contains(f.Object, "/"+b.clusterID+"-") {
				got = append(got, f.Rule+" "+strings.ReplaceAll(f.Object, b.clusterID+"-", ""))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("findings (-want +got):\n%s", diff)
		}
	}
	expect(b.command("diff", "-ojson").exits(0), "csinode-no-nodes ")

	long := strings.Repeat("n", 64)
	b.addMirrored("foreign", "held", "label", "stuck")
	b.addSource(long)
	defer b.deleteSource(long)
	b.editMirror("foreign", func(m *storagev1.CSINode) { m.Labels = nil })
	b.editMirror("stuck", func(m *storagev1.CSINode) { m.Finalizers = []string{"example.com/hold"} })
	b.deleteMirror("stuck")
	b.editNode("label", func(n *corev1.Node) { n.Labels[clusterKey] = "other" })
	b.deleteSource("held")
	b.addNode("waiting")
	b.add("new")
	b.editNode("new", func(n *corev1.Node) { delete(n.Labels, "zone") })

	// This user may read everything and write nothing.
	_, reader := b.virtual.User(t, b.name)
	b.grant(b.name, "get", "list")
	expect(b.command("sync", "--once", "-ojson", "--max-missing-sources=1", "--virtual-kubeconfig="+reader).exits(1),
		"csinode-foreign-object CSINode//vnode-foreign", "csinode-mass-delete CSINode//vnode-held", "csinode-write-failed CSINode//vnode-new",
		"csinode-mirror-terminating CSINode//vnode-stuck", "csinode-node-mismatch Node//vnode-label",
		"csinode-name-too-long CSINode//"+long, "csinode-topology-label-missing Node//vnode-new", "csinode-no-source Node//vnode-waiting")
	text := strings.Join(strings.Fields(b.command("sync", "--once", "--virtual-kubeconfig="+reader).exits(1).stdout.String()), " ")
	check(t, mentions(text, fmt.Sprintf("virtual cluster: creating CSINode %q", b.nodeName("new")), "is forbidden"))
	b.mirror("held")

	b.command("sync", "--once", "--allow-mass-delete").exits(1)
	check(t, b.absent("held"))
	check(t, b.equal("new"))
}

func (b *binding) grant(user string, verbs ...string) {
	b.t.Helper()
	ctx, rbac, meta := b.t.Context(), b.virtual.admin.RbacV1(), metav1.ObjectMeta{Name: user}
	must(rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"", "storage.k8s.io"}, Resources: []string{"nodes", "csinodes"}, Verbs: verbs},
	}}, metav1.CreateOptions{}))(b.t)
	must(rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
	}, metav1.CreateOptions{}))(b.t)
	b.virtual.awaitAccess(b.t, user)
}

// closedPort returns an address that refuses connections. It is the near end of
// one that stays open, so that no other program is given the port meanwhile.
func closedPort(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn := must(dialer.Dial("tcp", listener.Addr().String()))(t)
	t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
	return "https://" + conn.LocalAddr().String()
}

// silentServer returns a kubeconfig for a server that never answers, and a
// channel that receives when a request has arrived.
func silentServer(t *testing.T) (string, <-chan struct{}) {
	arrived := make(chan struct{}, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return writeKubeconfig(t, &rest.Config{Host: server.URL}), arrived
}

func clusterCannotBeRead(t *testing.T, b *binding) {
	b.addMirrored("n1")
	mirror := b.mirror("n1")
	const token = "expired-s3cr3t"
	expired := rest.AnonymousClientConfig(b.physical.Config)
	expired.BearerToken = token
	silent, _ := silentServer(t)
	for _, tc := range []struct{ flags, words []string }{
		{[]string{"--physical-kubeconfig=" + writeKubeconfig(t, &rest.Config{Host: closedPort(t), BearerToken: token})}, []string{"physical cluster: listing CSINodes", "refused"}},
		{[]string{"--physical-kubeconfig=" + writeKubeconfig(t, expired)}, []string{"physical cluster: listing CSINodes", "Unauthorized"}},
		{[]string{"--virtual-kubeconfig=" + b.virtual.asPhysical.kubeconfig}, []string{"virtual cluster: listing Nodes", "forbidden"}},
		{[]string{"--physical-kubeconfig=" + silent, "--request-timeout=100ms"}, []string{"physical cluster: listing CSINodes", "deadline exceeded"}},
	} {
		for _, p := range []*process{b.command("diff", tc.flags...), b.command("sync", append(tc.flags, "--once")...)} {
			message := p.exits(2).stderr.String()
			check(t, mentions(message, tc.words...))
			check(t, unless(p.stdout.String() == "" && strings.Count(message, "\n") == 1 && !strings.Contains(message, token), "output: %s%s", p.stdout.String(), message))
		}
	}
	b.untouched(mirror)
}

func interrupt(t *testing.T, b *binding) {
	for code, args := range map[int][]string{130: {"--once"}, 0: {"--log-level=warn"}} {
		silent, arrived := silentServer(t)
		p := b.command("sync", append(args, "--physical-kubeconfig="+silent)...)
		<-arrived
		log := p.signal(os.Interrupt).exits(code).stderr.String()
		check(t, unless(code == 0 && !strings.Contains(log, "ERROR") || log == "nodekit: interrupted\n", "it printed %q", log))
	}
}

func serviceWithoutACluster(t *testing.T, b *binding) {
	const token = "s3cr3t-token"
	down := writeKubeconfig(t, &rest.Config{Host: closedPort(t), BearerToken: token})
	p := b.command("sync", "--physical-kubeconfig="+down, "--health-address=127.0.0.1:0", "--log-level=debug")
	p.awaitPage("/readyz", http.StatusServiceUnavailable, "physical cluster: listing CSINodes", "refused")
	p.awaitPage("/healthz", http.StatusOK)
	p.awaitPage("/metrics", http.StatusNotFound)
	log := p.signal(syscall.SIGTERM).exits(0).stderr.String()
	for line := range strings.Lines(log) {
		secret := strings.Contains(line, token) || strings.Contains(line, b.virtual.asVirtual.config.BearerToken)
		check(t, unless(json.Valid([]byte(line)) && !secret, "log line %s", line))
	}
	check(t, mentions(log, `"level":"ERROR"`, `"cluster":"physical"`))
}

func leaderElection(t *testing.T, b *binding) {
	args := must(b.virtual.admin.AppsV1().Deployments(namespace).Get(t.Context(), "syncer", metav1.GetOptions{}))(t).Spec.Template.Spec.Containers[0].Args
	args = append(append(args, b.flags()...), "--health-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0")
	replica := func() *process { return startProcess(t, must(os.Executable())(t), args) }

	b.add("n1")
	first := replica()
	first.awaitPage("/readyz", http.StatusOK)
	first.awaitPage("/metrics", http.StatusOK, "nodekit_csinode_leader 1", "nodekit_csinode_ready 1", "nodekit_csinode_nodes 1",
		`nodekit_csinode_steps_total{action="create"} 1`, "nodekit_csinode_errors_total 0", "nodekit_csinode_failing_mirrors 0",
		"nodekit_csinode_missing_sources 0", "nodekit_csinode_queue_depth 0")
	second := replica()
	second.awaitPage("/readyz", http.StatusOK, "standing by")
	b.add("n2")
	b.awaitEqual("n2")
	second.awaitPage("/metrics", http.StatusOK, "nodekit_csinode_leader 0", `nodekit_csinode_steps_total{action="create"} 0`)

	leases := b.virtual.admin.CoordinationV1().Leases(namespace)
	holder := func() string {
		return *must(leases.Get(t.Context(), "syncer", metav1.GetOptions{}))(t).Spec.HolderIdentity
	}
	was := holder()
	first.signal(syscall.SIGTERM).exits(0)
	check(t, unless(holder() != was, "the Lease was not released"))
	b.add("n3")
	b.awaitEqual("n3")

	must(edit(t.Context(), leases, "syncer", func(lease *coordinationv1.Lease) {
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("another replica"), new(int32(3600))
	}))(t)
	check(t, mentions(second.exits(2).stderr.String(), "lost the Lease csinode/syncer"))
}
