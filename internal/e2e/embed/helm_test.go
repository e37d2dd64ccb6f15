package embed

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
)

const (
	libraryChart = "../../../charts/nodekit"
	policyChart  = "../../../charts/nodekit-policy"
	exampleChart = "../../../charts/example-pool"
)

// helm runs helm, away from the user's own configuration. An error has its stderr.
func helm(t testing.TB, stdin []byte, args ...string) ([]byte, error) {
	t.Helper()
	home := t.TempDir()
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t, "helm"), args...)
	cmd.Env = append(os.Environ(), "HELM_CONFIG_HOME="+home, "HELM_CACHE_HOME="+home, "HELM_DATA_HOME="+home,
		"KUBECONFIG="+filepath.Join(home, "none"), "HELM_NAMESPACE=default")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("helm %s: %w\n%s%s", args[0], err, out, &stderr)
	}
	return out, nil
}

// template renders a chart. The values are YAML text, or anything to write as JSON.
func template(t testing.TB, release, chart string, values any) ([]byte, error) {
	t.Helper()
	text, isText := values.(string)
	if !isText {
		text = string(toJSON(t, values))
	}
	return helm(t, []byte(text), "template", release, chart, "--values=-")
}

func mustTemplate(t testing.TB, release, chart string, values any) []byte {
	t.Helper()
	out, err := template(t, release, chart, values)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// copyChart copies a chart's regular files, which is what a Go module zip keeps.
func copyChart(t testing.TB, from, to string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		writeFile(t, filepath.Join(to, name), readFile(t, filepath.Join(from, name)))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// withLibrary returns a copy of a chart that has the library in its charts folder.
func withLibrary(t testing.TB, chart string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), filepath.Base(chart))
	copyChart(t, chart, dir)
	if err := os.RemoveAll(filepath.Join(dir, "charts")); err != nil {
		t.Fatal(err)
	}
	copyChart(t, libraryChart, filepath.Join(dir, "charts", "nodekit"))
	return dir
}

// output returns the bytes that a chart of testdata has put in its ConfigMap.
func output(t testing.TB, rendered []byte) []byte {
	t.Helper()
	var result corev1.ConfigMap
	if err := yaml.Unmarshal(rendered, &result); err != nil {
		t.Fatal(err)
	}
	return result.BinaryData["output"]
}

// objects reads a stream of YAML documents as kubectl would, by kind.
func objects(t testing.TB, text []byte) map[string]*unstructured.Unstructured {
	t.Helper()
	byKind := map[string]*unstructured.Unstructured{}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return byKind
		}
		var item unstructured.Unstructured
		if err == nil {
			err = utilyaml.UnmarshalStrict(document, &item.Object)
		}
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		if item.Object != nil {
			byKind[item.GetKind()] = &item
		}
	}
}

var ruleInMessage = regexp.MustCompile(`; fix: .*? \[([a-z-]+)\](?:\.|$|\n)`)

// sameFaults checks a chart's or the policy's message against Go's errors. It must
// name each field at fault with Go's first rule for it, and no rule that Go does not.
// Fields in a message have escape applied.
func sameFaults(message string, errs field.ErrorList, escape func(string) string) error {
	var named []string
	for _, err := range errs {
		if slices.Contains(named, err.Field) {
			continue
		}
		named = append(named, err.Field)
		found := false
		for _, after := range strings.Split(message, escape(err.Field)+": ")[1:] {
			match := ruleInMessage.FindStringSubmatch(after)
			found = found || match != nil && match[1] == err.Origin
		}
		if !found {
			return fmt.Errorf("no %s at %s", err.Origin, err.Field)
		}
	}
	matches := ruleInMessage.FindAllStringSubmatch(message, -1)
	for _, match := range matches {
		if !slices.ContainsFunc(errs, func(err *field.Error) bool { return err.Origin == match[1] }) {
			return fmt.Errorf("no fault in Go is %s", match[1])
		}
	}
	if len(matches) > len(errs) {
		return fmt.Errorf("%d faults, against Go's %d", len(matches), len(errs))
	}
	return nil
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("accepted; want an error with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("want %q in: %v", part, err)
		}
	}
}

func toJSON(t testing.TB, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func fromYAML(t testing.TB, text string) object {
	t.Helper()
	var value object
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func writeFile(t testing.TB, name string, text []byte) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, text, 0o644)); err != nil {
		t.Fatal(err)
	}
	return name
}
