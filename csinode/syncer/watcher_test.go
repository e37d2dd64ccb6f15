package syncer

import (
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodekit/nodekit/csinode"
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// client-go reports no error for these, though no watch was started.
func TestAWatchThatDoesNotStartIsUnhealthy(t *testing.T) {
	for name, fail := range map[string]func(*http.Request) error{
		"a load balancer drops the connection": func(*http.Request) error { return io.EOF },
		"connecting times out": func(r *http.Request) error {
			select {
			case <-time.After(30 * time.Second):
				return os.ErrDeadlineExceeded
			case <-r.Context().Done():
				return r.Context().Err()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := kubernetes.NewForConfigOrDie(&rest.Config{
					Host:      "http://127.0.0.1",
					Transport: transport(func(r *http.Request) (*http.Response, error) { return nil, fail(r) }),
				})
				id, _ := csinode.Kubeocean("c1", "b1")
				s, _ := New(client, client, id, Options{})
				sources, _, _ := s.resources()
				w := &watcher{resource: sources, log: slog.New(slog.DiscardHandler)}

				start := time.Now()
				if _, err := w.watch(t.Context(), metav1.ListOptions{}); err == nil {
					t.Error("the informer got no error, and so will not list again")
				}
				if err := w.health(); err == nil || !strings.Contains(err.Error(), "physical cluster: watching CSINodes") {
					t.Errorf("health: %v", err)
				}
				if took := time.Since(start); took > s.opts.RequestTimeout {
					t.Errorf("noticed after %v", took)
				}
			})
		})
	}
}
