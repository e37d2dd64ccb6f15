package csinode_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nodekit/nodekit/internal/testenv"
)

const (
	fleet   = 5000
	workers = 8
)

// BenchmarkColdStart times the nodekit binary from its start until it has created
// 5,000 mirrors, and then two clients that create the same objects: a bare one, and
// one that also lists and watches what any syncer must. It also
// reports the binary's peak memory, and counts on the server the writes of
// several resyncs and of a restart. It reads /proc, so it needs Linux.
func BenchmarkColdStart(tb *testing.B) {
	program := filepath.Join(tb.TempDir(), "nodekit")
	if out, err := exec.CommandContext(tb.Context(), "go", "build", "-o", program, filepath.Join(testenv.Root(tb), "cmd", "nodekit")).CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, out)
	}
	b := newBinding(tb, startServer(tb, false), startServer(tb, false))
	ctx := tb.Context()
	inParallel(tb, func(i int) error {
		n := fmt.Sprint("n", i)
		if _, err := b.sources.Create(ctx, b.newSource(n), metav1.CreateOptions{}); err != nil {
			return err
		}
		_, err := b.nodes.Create(ctx, b.fullNode(n), metav1.CreateOptions{})
		return err
	})
	serve := func() *process {
		return startProcess(tb, program, append([]string{"csinode", "sync", fmt.Sprint("--workers=", workers)}, b.flags()...))
	}
	resyncs := func() *process {
		p := startProcess(tb, program, append([]string{"csinode", "sync", "--resync=1s"}, b.flags()...))
		eventually(tb, "the syncer runs", func() error { return mentions(p.stderr.String(), "Mirroring CSINodes") })
		time.Sleep(5 * time.Second)
		return p
	}
	reset := func() { // one DeleteCollection can outlast the server's request timeout
		inParallel(tb, func(i int) error {
			return b.mirrors.Delete(ctx, b.nodeName(fmt.Sprint("n", i)), metav1.DeleteOptions{})
		})
	}
	physical := kubernetes.NewForConfigOrDie(b.physical.asPhysical.config)
	virtual := kubernetes.NewForConfigOrDie(b.virtual.asVirtual.config)

	var synced, bare, watching cost
	var peak, idleWrites float64
	for tb.Loop() {
		var p *process
		synced.measure(tb, "syncer", func() {
			p = serve()
			p.awaitCreates()
		})
		peak = max(peak, p.peakMegabytes())
		p.signal(syscall.SIGTERM).exits(0)

		before := b.virtual.csinodeWrites(tb)
		check(tb, unless(before >= fleet, "the server counted %v writes", before))
		p = resyncs()
		peak = max(peak, p.peakMegabytes())
		p.signal(syscall.SIGTERM).exits(0)
		idleWrites += b.virtual.csinodeWrites(tb) - before

		mirrors := must(b.mirrors.List(ctx, metav1.ListOptions{}))(tb).Items
		create := func() {
			inParallel(tb, func(i int) error {
				m := mirrors[i]
				meta := metav1.ObjectMeta{Name: m.Name, Labels: m.Labels, Annotations: m.Annotations}
				_, err := virtual.StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{ObjectMeta: meta, Spec: m.Spec}, metav1.CreateOptions{})
				return err
			})
		}
		reset()
		bare.measure(tb, "bare client", create)
		reset()
		watching.measure(tb, "watching client", func() {
			defer listAndWatch(tb, physical, virtual)()
			create()
		})
		reset()
	}
	tb.ReportMetric(0, "ns/op")
	tb.ReportMetric(synced.wall/float64(tb.N), "syncer-s")
	tb.ReportMetric(bare.wall/float64(tb.N), "bare-s")
	tb.ReportMetric(synced.wall/bare.wall, "ratio")
	tb.ReportMetric(synced.cpu/bare.cpu, "cpu-ratio")
	tb.ReportMetric(watching.wall/bare.wall, "watching-ratio")
	tb.ReportMetric(watching.cpu/bare.cpu, "watching-cpu-ratio")
	tb.ReportMetric(peak, "peak-MB")
	tb.ReportMetric(idleWrites, "idle-writes")
}

// cost is in seconds.
type cost struct{ wall, cpu float64 }

func (c *cost) measure(t tester, what string, f func()) {
	start, before := time.Now(), cpuSeconds(t)
	f()
	wall, used := time.Since(start).Seconds(), cpuSeconds(t)
	line := fmt.Sprintf("%s: %.1f s; CPU seconds:", what, wall)
	for _, program := range slices.Sorted(maps.Keys(used)) {
		seconds := used[program] - before[program]
		c.cpu += seconds
		line += fmt.Sprintf(" %s %.2f", program, seconds)
	}
	c.wall += wall
	t.Logf("%s", line)
}

func (p *process) awaitCreates() {
	start := time.Now()
	for created, read := 0, 0; created < fleet; time.Sleep(50 * time.Millisecond) {
		lines := p.stderr.linesFrom(read)
		check(p.t, unless(!strings.Contains(lines, `"ERROR"`) && time.Since(start) < 5*waitTimeout, "%d created; %s", created, lines))
		created, read = created+strings.Count(lines, `"action":"create"`), read+len(lines)
	}
}

// listAndWatch lists the sources and the Nodes, and watches the mirrors until stop.
// It keeps nothing and decides nothing.
func listAndWatch(t tester, physical, virtual kubernetes.Interface) (stop func()) {
	var lists errgroup.Group
	lists.Go(func() error {
		_, err := physical.StorageV1().CSINodes().List(t.Context(), metav1.ListOptions{})
		return err
	})
	lists.Go(func() error {
		_, err := virtual.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return err
	})
	events := must(virtual.StorageV1().CSINodes().Watch(t.Context(), metav1.ListOptions{}))(t)
	go func() {
		for range events.ResultChan() { // decoding is the cost
		}
	}()
	check(t, lists.Wait())
	return events.Stop
}

// fullNode has the labels and conditions of a running node.
func (b *binding) fullNode(n string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: b.nodeName(n), Labels: b.nodeLabels(n)}}
	for i := range 16 {
		node.Labels[fmt.Sprint("node.example.com/label-", i)] = "a-value-of-usual-length"
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionUnknown, LastHeartbeatTime: metav1.Now(), Reason: "KubeletReports", Message: "the kubelet has reported on this condition",
		})
	}
	return node
}

func inParallel(t tester, f func(i int) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range fleet {
		group.Go(func() error { return f(i) })
	}
	check(t, group.Wait())
}

func (p *process) peakMegabytes() float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)))(p.t)
	kibibytes := must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64))(p.t)
	return kibibytes * 1024 / 1e6
}

func (b *lockedBuffer) linesFrom(offset int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	rest := b.buf.Bytes()[offset:]
	return string(rest[:bytes.LastIndexByte(rest, '\n')+1])
}

// cpuSeconds is the CPU time of this process and its running children, by program.
// Other work on the machine disturbs it less than the wall time.
func cpuSeconds(t tester) map[string]float64 {
	const ticksPerSecond = 100
	byProgram := map[string]float64{}
	pids := []string{"self"}
	for _, path := range must(filepath.Glob("/proc/self/task/*/children"))(t) {
		pids = append(pids, strings.Fields(string(must(os.ReadFile(path))(t)))...)
	}
	for _, pid := range pids {
		stat := string(must(os.ReadFile("/proc/" + pid + "/stat"))(t))
		end := strings.LastIndex(stat, ")")
		program, fields := stat[strings.Index(stat, "(")+1:end], strings.Fields(stat[end+1:])
		user, system := must(strconv.ParseFloat(fields[11], 64))(t), must(strconv.ParseFloat(fields[12], 64))(t)
		byProgram[program] += (user + system) / ticksPerSecond
	}
	return byProgram
}

// csinodeWrites is the server's own count of write requests, failed ones included.
func (s *server) csinodeWrites(t tester) (total float64) {
	metrics := must(s.admin.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context()))(t)
	counter := regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="csinodes".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)
	for _, match := range counter.FindAllSubmatch(metrics, -1) {
		total += must(strconv.ParseFloat(string(match[1]), 64))(t)
	}
	return total
}
