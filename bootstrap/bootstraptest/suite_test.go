package bootstraptest_test

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
)

const lineBase = "server api.example.com\nlabel rack=r1\ntaint booting:NoSchedule\n"

func TestSoundBackendPasses(t *testing.T) {
	bootstraptest.Run(t, bootstraptest.Subject{Backend: lineBackend{}, Base: []byte(lineBase), Read: readLines})
}

type (
	renderFunc func(bootstrap.Registration) ([]byte, error)
	mergeFunc  func([]byte, bootstrap.Registration) ([]byte, error)
)

// broken is lineBackend with one method replaced.
type broken struct {
	render renderFunc
	merge  mergeFunc
}

func (b broken) Render(r bootstrap.Registration) ([]byte, error) {
	if b.render == nil {
		return lineBackend{}.Render(r)
	}
	return b.render(r)
}

func (b broken) Merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	if b.merge == nil {
		return lineBackend{}.Merge(base, r)
	}
	return b.merge(base, r)
}

func rewriteRender(pattern, with string) broken {
	return broken{render: func(r bootstrap.Registration) ([]byte, error) {
		out, err := lineBackend{}.Render(r)
		return regexp.MustCompile(pattern).ReplaceAll(out, []byte(with)), err
	}}
}

func rewriteMerge(pattern, with string) broken {
	return broken{merge: func(base []byte, r bootstrap.Registration) ([]byte, error) {
		out, err := lineBackend{}.Merge(base, r)
		if r.IsEmpty() {
			return out, err
		}
		return regexp.MustCompile(pattern).ReplaceAll(out, []byte(with)), err
	}}
}

// recorder keeps the first fatal message, in place of failing the test.
type recorder struct {
	testing.TB
	message string
}

func (r *recorder) Fatal(args ...any) { r.Fatalf("%s", fmt.Sprint(args...)) }

func (r *recorder) Fatalf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func firstFailure(t *testing.T, subject bootstraptest.Subject) string {
	got, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		bootstraptest.Run(got, subject)
	}()
	<-done
	return got.message
}

func TestBrokenBackendsFail(t *testing.T) {
	var calls atomic.Int64
	for name, c := range map[string]struct {
		backend bootstrap.OSBackend
		want    string
	}{
		"Render drops a taint":        {rewriteRender(`taint .*:NoExecute\n`, ""), "the taint tier=db:NoExecute is lost"},
		"Merge drops a taint":         {rewriteMerge(`taint .*:PreferNoSchedule\n`, ""), "the taint example.com/spot:PreferNoSchedule is lost"},
		"Render loses an empty value": {rewriteRender(`label .*=\n`, ""), "the label empty= is lost"},
		"Merge keeps a set value over an empty one": {
			rewriteMerge(`(label empty=x\n(?s:.*))label empty=\n`, "$1"), `the label empty reads as "x", not ""`,
		},
		"Merge adds everything twice": {broken{merge: func(base []byte, r bootstrap.Registration) ([]byte, error) {
			fragment, err := lineBackend{}.Render(r)
			return append(bytes.Clone(base), fragment...), err
		}}, "merging twice differs from merging once"},
		"Merge repeats a taint":         {rewriteMerge(`taint hold.*\n`, "$0$0"), "the taint hold:NoSchedule is repeated"},
		"Merge drops the base's label":  {rewriteMerge(`label rack=r1\n`, ""), "the label rack=r1 is lost"},
		"Merge drops the base's taint":  {rewriteMerge(`taint booting.*\n`, ""), "the taint booting:NoSchedule is lost"},
		"Render reads on as a boolean":  {rewriteRender(`=on\n`, "=true\n"), `the label gpu reads as "true", not "on"`},
		"Render adds a label":           {rewriteRender(`label gpu=on\n`, "${0}label extra=1\n"), "the label extra=1 comes from nowhere"},
		"Render cuts a large pool":      {rewriteRender(`(?s)^(.{1000}.{1000}[^\n]*\n).*`, "$1"), "past its limits"},
		"Render writes an empty config": {rewriteRender(`^`, "# pool\n"), "must give nil"},
		"Render varies": {broken{render: func(r bootstrap.Registration) ([]byte, error) {
			out, err := lineBackend{}.Render(r)
			if out != nil {
				out = fmt.Appendf(out, "# call %d\n", calls.Add(1))
			}
			return out, err
		}}, "different bytes"},
		"Render fails": {broken{render: func(bootstrap.Registration) ([]byte, error) { return nil, errors.New("no") }}, "fails on a valid pool"},
		"Merge reformats": {broken{merge: func(base []byte, r bootstrap.Registration) ([]byte, error) {
			return lineBackend{}.Merge(bytes.ReplaceAll(base, []byte("server api"), []byte("server  api")), r)
		}}, "byte for byte"},
		"Merge appends to its argument": {broken{merge: func(base []byte, r bootstrap.Registration) ([]byte, error) {
			out, err := lineBackend{}.Merge(base, r)
			return append(base[:0], out...), err
		}}, "edits the base"},
		"Merge passes over a conflict": {broken{merge: func(base []byte, r bootstrap.Registration) ([]byte, error) {
			if out, err := (lineBackend{}).Merge(base, r); err == nil {
				return out, nil
			}
			return bytes.Clone(base), nil
		}}, "differs from the pool's in its value alone"},
		"no backend": {nil, "needs a Backend"},
	} {
		t.Run(name, func(t *testing.T) {
			got := firstFailure(t, bootstraptest.Subject{Backend: c.backend, Base: []byte(lineBase), Read: readLines})
			if !strings.Contains(got, c.want) {
				t.Errorf("the suite said %q, want %q", got, c.want)
			}
		})
	}
}
