package csinode_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// request is one request that a syncer made.
type request struct {
	verb, resource, name string // the verb is RBAC's
	dryRun               bool
	sent                 *storagev1.CSINode
	status               int // the real server's, or 0 if it was not asked
	at                   time.Time
}

func (r request) isWrite() bool {
	return !r.dryRun && (r.verb == "create" || r.verb == "update" || r.verb == "delete")
}

// fault answers in the server's place. It may call forward to reach the server.
type fault func(r request, forward func() (*http.Response, error)) (*http.Response, error)

type rule struct {
	matches func(request) bool
	fault   fault
}

// interceptor is a client's transport. It records requests, and injects faults.
type interceptor struct {
	mu       sync.Mutex
	requests []request
	rules    []*rule
	watches  []*watchBody
	frozen   chan struct{} // while set, watches deliver nothing
}

func (t *interceptor) client(config *rest.Config) kubernetes.Interface {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interceptingTransport{t, next} })
	return kubernetes.NewForConfigOrDie(config)
}

// inject applies a fault to the requests that match, until removeFault is called.
// matches is called under the interceptor's lock, so it may keep a count.
func (t *interceptor) inject(matches func(request) bool, f fault) (removeFault func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &rule{matches, f}
	t.rules = append(t.rules, r)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.rules = slices.DeleteFunc(t.rules, func(other *rule) bool { return other == r })
	}
}

func (t *interceptor) removeFaults() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rules = nil
}

// freeze holds back watch events until cutWatches.
func (t *interceptor) freeze() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.frozen == nil {
		t.frozen = make(chan struct{})
	}
}

// cutWatches breaks every watch, and loses the events that were held back.
func (t *interceptor) cutWatches() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.watches {
		w.cut = true
		_ = w.Close()
	}
	if t.watches = nil; t.frozen != nil {
		close(t.frozen)
		t.frozen = nil
	}
}

// expireWatches cuts every watch so that it cannot resume, which forces a new list.
func (t *interceptor) expireWatches() {
	listed := map[string]bool{}
	t.inject(func(r request) bool {
		listed[r.resource] = listed[r.resource] || r.verb == "list"
		return r.verb == "watch" && !listed[r.resource]
	}, func(request, func() (*http.Response, error)) (*http.Response, error) {
		return reply(http.StatusOK, `{"type":"ERROR","object":`+statusJSON(http.StatusGone)+"}\n"), nil
	})
	t.cutWatches()
}

func (t *interceptor) seen(matches func(request) bool) []request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.requests), func(r request) bool { return !matches(r) })
}

// writes lists the writes that were attempted, as "update 200 a,b" with the drivers sent.
func (t *interceptor) writes() []string {
	var lines []string
	for _, r := range t.seen(request.isWrite) {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %d %s", r.verb, r.status, strings.Join(driverNames(r.sent), ","))))
	}
	return lines
}

func driverNames(node *storagev1.CSINode) []string {
	var names []string
	if node != nil {
		for _, d := range node.Spec.Drivers {
			names = append(names, d.Name)
		}
	}
	return names
}

type interceptingTransport struct {
	*interceptor
	next http.RoundTripper
}

func (t interceptingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	r, err := parse(req)
	if err != nil {
		return nil, err
	}
	var injected fault
	t.mu.Lock()
	i := len(t.requests)
	t.requests = append(t.requests, r)
	for _, rule := range t.rules {
		if rule.matches(r) && injected == nil {
			injected = rule.fault
		}
	}
	t.mu.Unlock()

	forward := func() (*http.Response, error) {
		response, err := t.next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.requests[i].status = response.StatusCode
		if r.verb == "watch" {
			body := &watchBody{ReadCloser: response.Body, interceptor: t.interceptor, done: req.Context().Done()}
			response.Body, t.watches = body, append(t.watches, body)
		}
		return response, nil
	}
	if injected != nil {
		return injected(r, forward)
	}
	return forward()
}

func parse(req *http.Request) (request, error) {
	r := request{at: time.Now(), dryRun: req.URL.Query().Has("dryRun")}
	_, path, _ := strings.Cut(req.URL.Path, "/v1/")
	r.resource, r.name, _ = strings.Cut(path, "/")
	r.verb = map[string]string{"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[req.Method]
	switch {
	case req.URL.Query().Has("watch"):
		r.verb = "watch"
	case r.verb == "get" && r.name == "":
		r.verb = "list"
	case r.verb == "create" || r.verb == "update":
		data, err := io.ReadAll(req.Body)
		if err != nil {
			return r, err
		}
		req.Body = io.NopCloser(bytes.NewReader(data))
		r.sent = &storagev1.CSINode{}
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, r.sent); err != nil {
			return r, err
		}
		r.name = r.sent.Name
	}
	return r, nil
}

type watchBody struct {
	io.ReadCloser
	interceptor *interceptor
	done        <-chan struct{}
	cut         bool
}

func (w *watchBody) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	w.interceptor.mu.Lock()
	frozen := w.interceptor.frozen
	w.interceptor.mu.Unlock()
	if frozen != nil {
		select {
		case <-frozen:
		case <-w.done:
		}
	}
	w.interceptor.mu.Lock()
	defer w.interceptor.mu.Unlock()
	if w.cut {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

func everything(request) bool { return true }

func verb(v string) func(request) bool {
	return func(r request) bool { return r.verb == v && !r.dryRun }
}

func writeTo(name string) func(request) bool {
	return func(r request) bool { return r.isWrite() && r.name == name }
}

// between narrows a match to its first-th to last-th occurrences, counted from 1.
func between(first, last int, matches func(request) bool) func(request) bool {
	n := 0
	return func(r request) bool {
		if !matches(r) {
			return false
		}
		n++
		return first <= n && n <= last
	}
}

func reply(code int, body string) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

func statusJSON(code int) string {
	reason := map[int]string{401: "Unauthorized", 403: "Forbidden", 404: "NotFound", 409: "Conflict", 410: "Expired", 422: "Invalid", 429: "TooManyRequests"}[code]
	details := "{}"
	if code == http.StatusTooManyRequests {
		details = `{"retryAfterSeconds":1}`
	}
	return fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"injected %d","details":%s}`, code, reason, code, details)
}

func answer(code int) fault {
	return func(request, func() (*http.Response, error)) (*http.Response, error) {
		return reply(code, statusJSON(code)), nil
	}
}

func refuse(request, func() (*http.Response, error)) (*http.Response, error) {
	return nil, syscall.ECONNREFUSED
}

func loseReply(_ request, forward func() (*http.Response, error)) (*http.Response, error) {
	if response, err := forward(); err == nil {
		_ = response.Body.Close()
	}
	return nil, errors.New("the reply was lost")
}

// cutShort ends a reply halfway, with no error from the transport.
func cutShort(_ request, forward func() (*http.Response, error)) (*http.Response, error) {
	response, err := forward()
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body[:len(body)/2]))
	return response, err
}

// before runs f just before a request reaches the server.
func before(f func()) fault {
	return func(_ request, forward func() (*http.Response, error)) (*http.Response, error) {
		f()
		return forward()
	}
}

// afterFirstWrite matches every request that follows the first write.
func afterFirstWrite() func(request) bool {
	written := false
	return between(2, math.MaxInt, func(r request) bool {
		written = written || r.isWrite()
		return written
	})
}
