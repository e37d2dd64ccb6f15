package pools_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/validation"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/backendtest"
)

type cloudMode struct{}

func (cloudMode) String() string        { return "cloud" }
func (cloudMode) RequiresInstall() bool { return false }
func (cloudMode) InContainer() bool     { return false }

// validateTalos returns the verdicts of talosctl and of the machinery.
func validateTalos(t *testing.T, config []byte) (output string, ok bool, machineryErr error) {
	t.Helper()
	provider, err := configloader.NewFromBytes(config)
	if err == nil {
		_, err = provider.Validate(cloudMode{}, validation.WithLocal(), validation.WithStrict())
	}
	output, ok = run(t, "talosctl", "validate", "--strict", "--mode=cloud", "--config="+writeFile(t, config))
	return output, ok, err
}

func TestTalos(t *testing.T) {
	generated := filepath.Join(t.TempDir(), "worker.yaml")
	mustRun(t, "talosctl", "gen", "config", "demo", "https://127.0.0.1:6443", "--output-types=worker", "--output="+generated)
	base, read := readFile(t, generated), backendtest.Reader(backendtest.ReadTalos)

	forEachPool(t, func(t *testing.T, r bootstrap.Registration) {
		want := backendtest.Summary(r.Labels(), r.Taints())
		merged := backendtest.Merge(t, talos.Backend{}, base, r)
		if output, ok, err := validateTalos(t, merged); err != nil || !ok {
			t.Fatalf("the machinery says %v, and talosctl:\n%s", err, output)
		}
		if got := read.Summary(t, merged); got != want {
			t.Errorf("the merged config holds %s, want %s", got, want)
		}
		if lost, err := backendtest.LostScalars([]byte(base), merged); err != nil || len(lost) > 0 {
			t.Errorf("lost %d values of the base (%v)", len(lost), err)
		}

		patch, err := talos.Backend{}.Render(r)
		if err != nil {
			t.Fatal(err)
		}
		patched := mustRun(t, "talosctl", "machineconfig", "patch", generated, "--patch=@"+writeFile(t, patch))
		if got := read.Summary(t, []byte(patched)); got != want {
			t.Errorf("talosctl's patched config holds %s, want %s", got, want)
		}

		provider, err := configloader.NewFromBytes(merged)
		if err != nil {
			t.Fatal(err)
		}
		if log, accepted := runKubelet(t, provider.Machine().Kubelet().ExtraConfig()); !accepted {
			t.Errorf("the kubelet refuses extraConfig:\n%s", log)
		}
	})

	t.Run("the comments of a generated config stay", func(t *testing.T) {
		merged := string(backendtest.Merge(t, talos.Backend{}, base, backendtest.Register(t, "tier=db", "hold:NoExecute")))
		if got, want := strings.Count(merged, "#"), strings.Count(base, "#"); got != want || want < 100 {
			t.Errorf("%d of %d comment marks are left", got, want)
		}
	})
	t.Run("the check can fail", func(t *testing.T) {
		merged := string(backendtest.Merge(t, talos.Backend{}, base, backendtest.Register(t, "tier=db")))
		if output, ok, err := validateTalos(t, []byte(strings.Replace(merged, `"db"`, `"d b"`, 1))); err == nil || ok {
			t.Errorf("on a bad label value the machinery says %v, and talosctl:\n%s", err, output)
		}
	})
}
