package csinode_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

func (p *process) says(words ...string) {
	p.t.Helper()
	check(p.t, mentions(strings.Join(strings.Fields(p.stdout.String()), " "), words...))
}

func mirrorCannotBeRead(t *testing.T, b *binding) {
	b.addMirrored("changed", "same")
	b.changeNodeID("changed")
	_, withoutGet := b.virtual.User(t, b.name)
	b.grant(b.name, "list", "create", "update", "delete")
	b.command("sync", "--once", "--virtual-kubeconfig="+withoutGet).exits(1).
		says("error csinode-unreadable", b.nodeName("changed"), "is forbidden", "2 nodes: 1 in step, 1 out of step.")
}

// throughProxy returns the flag that sends a command's requests to the virtual cluster through
// an interceptor. An error of the interceptor drops the connection.
func throughProxy(t *testing.T, b *binding, faults *interceptor) string {
	config := b.virtual.asVirtual.config
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host))(t))
	proxy.Transport = interceptingTransport{faults, must(rest.TransportFor(config))(t)}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return "--virtual-kubeconfig=" + writeKubeconfig(t, &rest.Config{Host: server.URL})
}

func onlyWriteLosesItsReply(t *testing.T, b *binding) {
	b.add("a")
	var faults interceptor
	faults.inject(verb("create"), loseReply)
	b.command("sync", "--once", throughProxy(t, b, &faults)).exits(0).
		says("1 node: 1 in step, 0 out of step.", "No write was confirmed, but one may have been stored.")
	check(t, b.equal("a"))
}

func serverGoesAwayBetweenTheWrites(t *testing.T, b *binding) {
	b.addMirrored("a", "b", "c")
	b.changeNodeID("a", "b")

	var faults interceptor
	faults.inject(afterFirstWrite(), refuse)
	// client-go retries a dropped GET ten times, a second apart, within its timeout.
	p := b.command("sync", "--once", "--request-timeout=5s", throughProxy(t, b, &faults))
	p.exits(2).says("error csinode-write-failed: CSINode//"+b.nodeName("a"), "3 nodes: 1 in step, 2 out of step.",
		"No step was completed.", "1 mirror may lack a driver")
	check(t, unless(len(b.mirror("a").Spec.Drivers) == 1, "the replacement was not cut short"))
	b.command("sync", "--once").exits(0)
	check(t, errors.Join(b.equal("a"), b.equal("b")))
}

// The reads of later rounds fail too, and must not hide what the first round did.
func readsFailBetweenTheWrites(t *testing.T, b *binding) {
	b.addMirrored("a")
	b.changeNodeID("a")
	p := b.newSyncer(syncer.Options{})
	p.virtual.inject(afterFirstWrite(), answer(500))
	results := p.once().Results
	check(t, unless(len(results) == 1 && errors.Is(results[0].Err, csinode.ErrDriverMissing), "results: %v", results))
	check(t, unless(len(p.attempts(b.nodeName("a"))) > 1 && p.Totals().Errors > 1, "there was one round"))
}

// A write that succeeds is not proof: a mutating webhook may have stored something else.
func admissionChangesTheMirror(t *testing.T, b *binding) {
	b.add("a")
	p := b.newSyncer(syncer.Options{})
	p.virtual.inject(verb("create"), func(r request, _ func() (*http.Response, error)) (*http.Response, error) {
		mutated := r.sent.DeepCopy()
		mutated.Spec.Drivers[0].Allocatable = nil
		stored, err := b.mirrors.Create(t.Context(), mutated, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		body, err := json.Marshal(stored)
		return reply(http.StatusCreated, string(body)), err
	})
	report := p.once()
	check(t, unless(!report.InStep() && len(report.Results[0].Applied) == 1, "results: %v", report.Results))
	check(t, mentions(report.Results[0].Err, b.nodeName("a"), "mutating admission", "disk"))
}

func standby(t *testing.T, b *binding) {
	p := b.newSyncer(syncer.Options{})
	probe := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil)
	check(t, p.ReadyCheck(probe))
	removeFault := p.virtual.inject(func(r request) bool { return r.resource == "nodes" }, answer(403))
	check(t, mentions(p.ReadyCheck(probe), "virtual cluster: listing Nodes"))
	removeFault()
	check(t, p.start().ReadyCheck(probe))
	p.stop()
	check(t, mentions(p.ReadyCheck(probe), "not running"))
}

func topologyLabelMissing(t *testing.T, b *binding) {
	b.addMirrored("a")
	name := b.nodeName("a")
	p := b.newSyncer(syncer.Options{}).start(name)
	b.editNode("a", func(n *corev1.Node) { delete(n.Labels, "zone") })
	p.awaitAttempts(name, 2)
	must(p.SyncMirror(t.Context(), name))(t)
	log := p.log.String()
	check(t, unless(strings.Count(log, "Node lacks labels") == 1 && strings.Contains(log, "labels=zone\n"), "log: %s", log))
}
