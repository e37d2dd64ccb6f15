package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// streamed reads a text as a large file is read, but cuts it as often as batch allows.
func streamed(from io.Reader, batch int, whole bool) ([]*Document, error) {
	s := &stream{builder: newBuilder(&budget{}), name: "f", whole: whole, batch: batch, progress: func(int) error { return nil }}
	roots, err := s.read(from)
	if err != nil {
		return nil, err
	}
	documents, fault := s.documents("f", false, roots)
	return documents, fault.orNil()
}

// outlineOf prints all that a caller can learn from documents.
func outlineOf(documents []*Document) string {
	var out strings.Builder
	var write func(n *Node)
	write = func(n *Node) {
		fmt.Fprintf(&out, "(%d %d %v %q %q", n.Line(), n.LineWithin(1), n.Type(), n.Text(), n.Value())
		for _, item := range n.Items() {
			write(item)
		}
		for key, value := range n.Entries() {
			write(key)
			write(value)
			fmt.Fprint(&out, n.Get(key.Value()).Line())
		}
		out.WriteString(")")
	}
	for _, d := range documents {
		fmt.Fprintln(&out, d.APIVersion, d.Object(), d.Check(), d.Root.Canonical())
		write(d.Root)
		out.WriteString("\n")
	}
	return out.String()
}

// sameAsWhole fails unless streaming a text gives what parsing it whole does.
func sameAsWhole(t rapid.TB, data []byte, batch int) {
	t.Helper()
	want, wantErr := Parse("f", data)
	got, err := streamed(iotest.HalfReader(bytes.NewReader(data)), batch, true)
	text, _ := Normalize(data)
	switch {
	// The YAML parser counts these as line ends, and editors do not.
	case bytes.ContainsAny(text, "\u0085\u2028\u2029"):
	// JSON that goes on as YAML is all YAML to the one, and JSON up to there to the other.
	case looksLikeJSON(text) && wantErr == nil && !isJSON(text):
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %d documents and %v, want %d", len(got), err, len(want))
		}
	case wantErr != nil && err == nil && looksLikeJSON(text) && !isJSON(text) && bytes.Contains(text, []byte("\n---")):
	case (err != nil) != (wantErr != nil):
		t.Fatalf("got %v, want %v", err, wantErr)
	case outlineOf(got) != outlineOf(want):
		t.Fatalf("got\n%s\nwant\n%s", outlineOf(got), outlineOf(want))
	default:
		for i := range got {
			var gotPod, wantPod corev1.Pod
			err, wantErr := Decode(got[i], &gotPod), Decode(want[i], &wantPod)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(gotPod, wantPod) {
				t.Fatalf("got %v, %v\nwant %v, %v", gotPod, err, wantPod, wantErr)
			}
		}
	}
}

func isJSON(text []byte) bool {
	_, fault := newBuilder(&budget{}).parseJSON(text)
	return fault == nil
}

const storedPod = `apiVersion: v1
kind: Pod
metadata:
  name: web
  uid: u
  labels: {app: web, day: 2026-01-02, none: null}
  creationTimestamp: 2026-01-02T03:04:05Z
  annotations: {a: b, kubectl.kubernetes.io/last-applied-configuration: "{}"}
  managedFields: [{manager: kubelet}]
  ownerReferences: [{kind: ReplicaSet, name: web}]
spec:
  containers:
  - name: app
    env: [{name: A, value: "é \\ \n"}]
    resources: {requests: {cpu: 0.5}, limits: {}}
    args: []
    tty: on
    ports: [{containerPort: 0x50}]
  volumes: [{name: token, projected: {sources: [{}]}}, {name: data, persistentVolumeClaim: {claimName: data}}]
status:
  conditions: [{type: Ready, status: "True", lastProbeTime: null}]
`

// dumps returns a List of objects in each form that tools write.
func dumps(object string, count int) map[string]string {
	compact, err := yaml.YAMLToJSON([]byte(object))
	if err != nil {
		panic(err)
	}
	items := strings.Repeat(","+string(compact), count)[1:]
	list := `{"apiVersion":"v1","items":[` + items + `],"kind":"List"}`
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(list), "", "    "); err != nil {
		panic(err)
	}
	item := "- " + strings.ReplaceAll(strings.TrimSpace(object), "\n", "\n  ") + "\n"
	block := "apiVersion: v1\nitems:\n" + strings.Repeat(item, count) + "kind: List\n"
	return map[string]string{
		"YAML":           block,
		"indented YAML":  "kind: List\nitems:\n# all\n" + regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(strings.Repeat(item, count), "  $1"),
		"documents":      strings.Repeat("---\n"+object, count),
		"two YAML Lists": block + "---\n" + block,
		"PowerShell":     utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(block, "\n", "\r\n")),
		"JSON":           indented.String(),
		"JSON with CRLF": "\uFEFF" + strings.ReplaceAll(indented.String(), "\n", "\r\n"),
		"two JSON Lists": list + "\n" + list,
		"JSON array":     "[" + items + "]",
		"JSON lines":     strings.Repeat(string(compact)+"\n", count),
	}
}

var awkward = []string{
	"kind: List\nitems:\n- kind: A\n- &b {kind: B}\n- kind: C\n- *b\n",
	"x: &x {kind: X}\nkind: List\nitems:\n- kind: A\n- kind: B\n- *x\n",
	"kind: List\nitems:\n- kind: A\n- kind: B\n  note: \"a\n- kind: C\n  b\"\n- kind: D\n",
	"kind: A\nnote: \"a\nitems:\n- kind: B\n- kind: C\n- kind: D\n\"\n",
	"kind: Cart\nitems:\n- a: 1\n- b: 2\n  b: 3\n- c\nother:\n- d: 1\n- e: 2\n",
	"items:\n- metadata: {name: a}\n- metadata: {name: b}\n- metadata: {name: c}\nkind: PodList\napiVersion: v1\n",
	"kind: List\nitems:\n- kind: A\n  text: |+\n    a\n\n- kind: B\n  on: 010\n-\n- kind: List\n  items:\n  - kind: C\n...\nkind: D\n",
	"kind: A\nx: &x 1\n---\nkind: B\n---\nkind: C\ny: *x\n",
	`{"items":[{"a":1,"a":2},{"b":1e3,"c":"\ud83d\ude00\/"},{"d":[]},1],"kind":"AList","items":[]}`,
	"{\"kind\":\"List\",\"items\":[\n{\"kind\":\"A\"},{\"kind\":\"B\"},\n{kind: C}, # so it is YAML\n]}",
	"{\"kind\":\"A\"}\n{\"kind\":\"B\"}\nkind: C\n",
	"{\"kind\":\"A\"}\n\uFEFF{\"kind\":\"List\",\"items\":[{\"kind\":\"B\"},{\"kind\":\"C\"}]}",
}

func seeds() []string {
	all := slices.Clone(awkward)
	for _, set := range []map[string]string{variants, dumps(storedPod, 3)} {
		for _, text := range set {
			all = append(all, text)
		}
	}
	for _, tt := range faulty {
		if len(tt.text) < 1000 {
			all = append(all, tt.text)
		}
	}
	slices.Sort(all)
	return all
}

func FuzzStream(f *testing.F) {
	for _, text := range seeds() {
		f.Add([]byte(text), uint8(0))
		f.Add([]byte(text), uint8(40))
	}
	f.Fuzz(func(t *testing.T, data []byte, batch uint8) { sameAsWhole(t, data, 1+int(batch)) })
}

// Edits of whole lines keep more of a file valid than a fuzzer's edits of bytes do.
func TestStreamOfEditedLines(t *testing.T) {
	texts := seeds()
	extra := []string{"---\n", "...\n", "items:\n", "- a\n", "- {}\n", "  - kind: E\n", "  x: \"\n", "  y: &y [\n", "z: *y\n", "# c\n", "\n", "]\n", "{},\n"}
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Collect(strings.Lines(rapid.SampledFrom(texts).Draw(t, "a") + rapid.SampledFrom(append(texts, "")).Draw(t, "b")))
		for range rapid.IntRange(0, 3).Draw(t, "edits") {
			at := rapid.IntRange(0, len(lines)-1).Draw(t, "at")
			line := rapid.OneOf(rapid.SampledFrom(extra), rapid.SampledFrom(lines)).Draw(t, "line")
			lines = slices.Replace(lines, at, at+rapid.IntRange(0, 1).Draw(t, "replace"), line)
		}
		sameAsWhole(t, []byte(strings.Join(lines, "")), rapid.IntRange(1, 100).Draw(t, "batch"))
	})
}

func TestEveryFormOfDumpIsCut(t *testing.T) {
	for name, text := range dumps(storedPod, 300) {
		unread, from := 0, strings.NewReader(text)
		s := &stream{builder: newBuilder(&budget{}), batch: 1000, progress: func(int) error {
			unread = max(unread, from.Len())
			return nil
		}}
		if _, err := s.read(from); err != nil || unread < len(text)*3/4 {
			t.Errorf("%s: the first objects came with %d of %d bytes unread; %v", name, unread, len(text), err)
		}
		sameAsWhole(t, []byte(text), 1000)
	}
}

func TestStreamTellsWhereAFaultIs(t *testing.T) {
	for name, text := range dumps(storedPod, 50) {
		if name == "PowerShell" {
			continue
		}
		at := len(text) * 2 / 3
		at += strings.Index(text[at:], "uid")
		for _, broken := range []string{text[:at] + "\"\t{ ]\n" + text[at:], text[:at] + "\xff" + text[at:]} {
			_, want := Parse("f", []byte(broken))
			_, err := streamed(strings.NewReader(broken), 100, false)
			if want == nil || err == nil || Errors(err)[0].in("f").Error() != want.Error() {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
	}
}

func TestOnlyStoredObjectsAreTrimmed(t *testing.T) {
	decode := func(object string, whole bool) (pod corev1.Pod) {
		documents, err := streamed(strings.NewReader(dumps(object, 3)["JSON"]), 1, whole)
		if err != nil || Decode(documents[0], &pod) != nil {
			t.Fatal(err)
		}
		return pod
	}
	got, want := decode(storedPod, false), decode(storedPod, true)
	if len(want.ManagedFields) != 1 || len(want.Spec.Containers[0].Env) != 1 {
		t.Errorf("whole: %v", want)
	}
	delete(want.Annotations, corev1.LastAppliedConfigAnnotation)
	want.ManagedFields, want.Spec.Containers[0].Env, want.Spec.Volumes[0].Projected.Sources = nil, nil, nil
	if got.String() != want.String() {
		t.Errorf("got  %v\nwant %v", got.String(), want.String())
	}
	for _, edit := range [][2]string{{"uid: u", "generateName: a"}, {"kind: ReplicaSet", "kind: DaemonSet"}} {
		if pod := decode(strings.Replace(storedPod, edit[0], edit[1], 1), false); len(pod.Spec.Containers[0].Env) != 1 {
			t.Errorf("with %s: %v", edit[1], pod)
		}
	}
}

// repeating yields its text without end.
type repeating struct {
	text string
	at   int
}

func (r *repeating) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func TestEndlessStreams(t *testing.T) {
	for _, tt := range []struct{ start, text, want string }{
		{"", "# a comment\n", "limit of 128 MiB"},
		{"kind: List\nitems:\n", "- " + strings.Repeat("a", 300) + "\n", "limit of 128 MiB"},
		{"", "---\n", "limit of 600000 documents"},
		{"kind: List\nitems:\n", "- {kind: A\n", "limit of 600000 documents"}, // so it was not parsed
		{`{"items":[{"kind":"A"},`, " ", "limit of 128 MiB"},
		{`{"items":[`, `{"kind":"A"},`, "limit of 600000 documents"},
		{"", `{"kind":"List","items":[]}`, "limit of 600000 documents"},
		{"kind: List\nitems:\n- a: b: c\n", "- kind: " + strings.Repeat("A", 300) + "\n", ":3: not valid YAML"},
		{"{\"items\":[\n{\"kind\":A},", `{"kind":"A"},`, ":2: not valid JSON"},
	} {
		from := io.MultiReader(strings.NewReader(tt.start), &repeating{text: strings.Repeat(tt.text, 4096)})
		if _, err := NewReader(from).Read(t.Context(), "-"); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%q and then %q: got %v, want %s", tt.start, tt.text, err, tt.want)
		}
	}
}

func TestKeptObjectsAreBounded(t *testing.T) {
	s := &stream{builder: newBuilder(&budget{keptBytes: maxKeptBytes - 1<<20}), batch: defaultBatch, progress: func(int) error { return nil }}
	if _, err := s.read(&repeating{text: "---\n" + storedPod}); err == nil || !strings.Contains(err.Error(), "limit of 1 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestLargeFileIsRefusedBeforeParsing(t *testing.T) {
	tree(t, map[string]string{"many.yaml": "kind: List\nitems:\n" + strings.Repeat("  - {kind: A\n", maxDocuments+1), "huge.json": "{"})
	if err := os.Truncate("huge.json", maxBytes+1); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{"many.yaml": "limit of 600000 documents", "huge.json": "limit of 16 GiB"} {
		if _, err := NewReader(nil).Read(t.Context(), file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

func BenchmarkReadDump(b *testing.B) {
	forms := dumps(storedPod, 2000)
	for _, name := range []string{"JSON", "YAML"} {
		text := []byte(forms[name])
		for mode, read := range map[string]func() ([]*Document, error){
			"streamed": func() ([]*Document, error) { return streamed(bytes.NewReader(text), defaultBatch, false) },
			"whole":    func() ([]*Document, error) { return Parse("f", text) },
		} {
			b.Run(name+"/"+mode, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					if _, err := read(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
