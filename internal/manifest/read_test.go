package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

const clean = `apiVersion: v1
kind: A
metadata:
  name: é
spec:
  a: {b: c}
  d: {b: c, e: [1, true]}
---
apiVersion: v1
kind: B
`

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

const (
	jsonA = `{"apiVersion":"v1","kind":"A","metadata":{"name":"\u00e9"},"spec":{"a":{"b":"c"},"d":{"b":"c","e":[1.0,true]}}}`
	jsonB = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"B\"\n}"
)

var variants = map[string]string{
	"CRLF":                  strings.ReplaceAll(clean, "\n", "\r\n"),
	"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
	"byte-order mark":       "\uFEFF" + clean,
	"a mark in each part":   "\uFEFF" + strings.ReplaceAll(clean, "---\n", "---\n\uFEFF"),
	"PowerShell":            utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(clean, "\n", "\r\n")),
	"UTF-16BE":              utf16(unicode.BigEndian, unicode.UseBOM, clean),
	"UTF-16 without a mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM, clean),
	"no final newline":      strings.TrimSpace(clean),
	"empty documents":       "---\n# Source: x\n---\n" + clean + "---\n\n--- # end\nnull\n",
	"document ends":         strings.ReplaceAll(clean, "---", "...") + "...\n",
	"directive":             "%YAML 1.2\n---\n" + clean,
	"anchors and merges":    strings.Replace(strings.Replace(clean, "a: {", "a: &a {", 1), "d: {b: c,", "d: {<<: [*a, {b: x, e: y}],", 1),
	"JSON in a row":         jsonA + jsonB,
	"JSON with a mark":      "\uFEFF" + jsonA + "\r\n" + jsonB + "\r\n",
	"JSON between dashes":   jsonA + "\n---\n" + strings.ReplaceAll(jsonB, "\t", " "),
	"JSON array":            "[" + jsonA + "," + jsonB + "]",
	"List":                  `{"apiVersion":"v1","kind":"List","items":[` + jsonA + `,{"kind":"List","items":[` + jsonB + `]}]}`,
}

func canonical(documents []*Document) []string {
	var list []string
	for _, d := range documents {
		list = append(list, fmt.Sprint(d.APIVersion, d.Object(), d.Root.Canonical(), d.Check()))
	}
	return list
}

func mustParse(t *testing.T, text string) []*Document {
	t.Helper()
	documents, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func TestVariantsReadAsTheCleanFile(t *testing.T) {
	want := canonical(mustParse(t, clean))
	for name, text := range variants {
		t.Run(name, func(t *testing.T) {
			if got := canonical(mustParse(t, text)); !slices.Equal(got, want) || len(got) != 2 {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

func TestItemsOfATypedListTakeItsKind(t *testing.T) {
	d := mustParse(t, `{"apiVersion":"apps/v1","kind":"DeploymentList","items":[{"metadata":{"name":"a"}}]}`)[0]
	object, err := d.Unstructured()
	if err != nil || d.Object() != "Deployment//a" || d.Group() != "apps" || object.GetKind() != "Deployment" {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestScalarsReadAsHelmAndKubectlDo(t *testing.T) {
	for text := range strings.FieldsSeq(`on On oN y n NO true tRUE ~ null Null 1.10 010 08 0x1F 0o17 0b11 1_000 +1 -0 1e3 1E-7 .5 1. 1e999 1.2.3
		9223372036854775808 2024-01-01 2024-1-1 12:30 = "on" '010' !!str_010 !!int_"7" v1.10 1Gi 0.1Gi - 1-2`) {
		source := "v: " + strings.Replace(text, "!!str_", "!!str ", 1)
		source = strings.Replace(source, "!!int_", "!!int ", 1)
		want, wantErr := yaml.YAMLToJSON([]byte(source))
		documents, err := Parse("f", []byte(source))
		if (err != nil) != (wantErr != nil) {
			t.Errorf("%s: got %v, and Helm %v", text, err, wantErr)
		} else if err == nil && !sameJSON(documents[0].Root.JSON(), string(want)) {
			t.Errorf("%s: got %s, want %s", text, documents[0].Root.JSON(), want)
		}
	}
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}

// The refusal of a key before "<<" rests on this.
func TestHelmLetsALateMergeWin(t *testing.T) {
	if got, _ := yaml.YAMLToJSON([]byte("{a: own, <<: {a: merged}}")); string(got) != `{"a":"merged"}` {
		t.Errorf("got %s", got)
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func deepThroughAliases() string {
	text := "a0: &a0 x\n"
	for i := 1; i < 300; i++ {
		text += fmt.Sprintf("a%d: &a%d [*a%d]\n", i, i, i-1)
	}
	return text
}

var faulty = map[string]struct{ text, want string }{
	"tab":                     {"a:\n  b: 1\n\tc: 2\n", "f:3: YAML does not allow a tab"},
	"tab at the first level":  {"a: 1\nlabels:\n\tb: 1\n", "f:3: YAML does not allow a tab"},
	"curly value":             {"a: 1\nb: “x”\n", "f:2: curly quotes"},
	"curly kind":              {"kind: ‘A’\n", "f:1: curly quotes"},
	"curly with a colon":      {"a: 1\nb: “x: y”\n", "f:2: curly quotes"},
	"curly JSON":              {"{\n\"a\": 1,\n“b”: 2\n}", "f:3: curly quotes"},
	"no-break indentation":    {"labels:\n\u00a0\u00a0a: b\n", "f:2: this line has a no-break"},
	"no-break space":          {"a: 1\nb:\u00a0\n  c: 1\n", "f:2: this line has a no-break"},
	"code fence":              {"```yaml\na: 1\n```\n", "f:1: this is a Markdown code fence"},
	"JSON comment":            {"// why\n{\n\"a\": 1\n}", "f:1: neither YAML nor JSON has // comments"},
	"template in quotes":      {"kind: A\nspec:\n  image: \"{{ .Values.image }}:1\"\n", "f:3: this is an unrendered Helm template"},
	"template after a prefix": {"kind: A\nmetadata:\n  name: a-{{ include \"x\" . }}\n", "f:3: this is an unrendered Helm template"},
	"template in a selector":  {"affinity:\n  values: ['{{ $.Values.zone }}']\n", "f:2: this is an unrendered Helm template"},
	"template as the kind":    {"a: 1\nkind: '{{ .Values.kind }}'\n", "f:2: this is an unrendered Helm template"},
	"template value":          {"a: 1\nb: {{ .Values.b }}\n", "f:2: this is an unrendered Helm template"},
	"template with a suffix":  {"a: 1\nb: {{ .Release.Name }}-x\nc: 2\n", "f:2: this is an unrendered Helm template"},
	"template block":          {"a: 1\nb:\n  c: 2\n{{- if .Values.d }}\nd: 1\n{{- end }}\n", "f:4: this is an unrendered Helm template"},
	"template first":          {"{{- if .Values.d }}\nd: 1\n{{- end }}\n", "f:1: this is an unrendered Helm template"},
	"template range":          {"a:\n  {{- toYaml .Values.a | nindent 2 }}\n", "f:2: this is an unrendered Helm template"},
	"merge conflict":          {"a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> x\n", "f:2: this is a merge-conflict marker"},
	"repeated key":            {"a:\n  b: 1\n  b: 2\n", `f:3: the key "b" is repeated; it is also on line 2`},
	"repeated JSON key":       {"{\"a\": 1,\n\"a\": 2}", `f:2: the key "a" is repeated`},
	"keys that read the same": {"a:\n  on: 1\n  yes: 2\n", "both as true"},
	"no separator":            {"kind: A\nkind: B\n", `put "---" between`},
	"late merge":              {"x: &x {a: 1}\nz:\n  a: 2\n  <<: *x\n", `f:3: "a" stands before a <<`},
	"merge of a string":       {"a: {<<: b}\n", "f:1: << can merge only maps"},
	"unknown alias":           {"a: 1\nb: *c\n", "f:2: this alias has no anchor"},
	"alias of itself":         {"a: &a [*a]\n", "f:1: this alias is inside"},
	"Windows-1252":            {"a: 1\nb: caf\xe9\n", "f:2: this is not UTF-8"},
	"binary":                  {"PK\x03\x04\x00\x00", "f:1: this is not UTF-8"},
	"cut UTF-16":              {"\xff\xfea\x00:", "cut short"},
	"cut JSON":                {"{\n\"a\": [1,\n", "not valid"},
	"a bare word":             {"minReplicas:1\n", "f:1: this document is a string, not an object"},
	"a list of values":        {"- a: 1\n", "f:1: this document is a list"},
	"alias bomb":              {aliasBomb(), "aliases expand to more than the limit"},
	"deep JSON":               {strings.Repeat("[", 100_000), "deeper than the limit"},
	"deep flow":               {"a: " + strings.Repeat("[", 100_000), "deeper than the limit"},
	"deep block":              {"a:\n" + strings.Repeat("- ", 100_000) + "x", "deeper than the limit"},
	"deep through aliases":    {deepThroughAliases(), "deeper than the limit"},
	"too many documents":      {strings.Repeat("a: 1\n---\n", maxDocuments+1), "more than the limit of 600000 documents"},
	"too many objects":        {strings.Repeat("{}", maxDocuments+1), "more than the limit of 600000 documents"},
	"too many values":         {"a: [" + strings.Repeat("1,", maxValues) + "]", "more than the limit of 5000000 lines and values"},
}

func TestFaultsHaveAPlaceAndACause(t *testing.T) {
	for name, tt := range faulty {
		documents, err := Parse("f", []byte(tt.text))
		if err == nil && len(documents) > 0 {
			err = documents[0].Check()
		}
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", name, err, tt.want)
		}
	}
}

func TestWhatIsNotAFault(t *testing.T) {
	documents := mustParse(t, "kind: A\nspec: {a: 1, a: 2}\n---\nkind: B\nmetadata:\n  annotations:\n    quote: “fine”\nscript: |\n  a\n  \t{{ .x }}\n  <<<<<<< x\n")
	if documents[0].Check() == nil || documents[1].Check() != nil {
		t.Errorf("got %v", canonical(documents))
	}
}

func TestTemplatesThatAreMeant(t *testing.T) {
	for _, text := range []string{
		"spec: {valuesOverride: {name: '{{ .Release.Name }}'}}",
		"metadata: {annotations: {name: '{{ .Release.Name }}'}}",
		"{metadata: {uid: a}, spec: {name: '{{ .Release.Name }}'}}",
		"nodeRegistration: {name: '{{ ds.meta_data.hostname }}'}",
	} {
		if err := mustParse(t, text)[0].Check(); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestLineOf(t *testing.T) {
	root := mustParse(t, "spec:\n  labels:\n    a: 1\n    a.b/c: 2\n    x]y:\n      3\n  taints:\n  - key: a\n\n    effect: b\n")[0].Root
	for path, want := range map[string]int{
		"": 1, "spec.labels[a]": 3, "spec.labels[a.b/c]": 4, "spec.labels[x]y]": 5, "spec.labels[gone]": 2,
		"spec.taints[0].effect": 10, "spec.taints[0].value": 8, "spec.taints[7]": 7, "spec.labels[a].b": 3,
	} {
		if got := root.LineOf(path); got != want {
			t.Errorf("%s: got line %d, want %d", path, got, want)
		}
	}
}

func TestDecode(t *testing.T) {
	const head = "kind: Deployment\nspec:\n  template:\n    spec:\n"
	const container = head + "      containers:\n      - name: a\n"
	for text, want := range map[string]string{
		container + "        resources: {limits: {cpu: 0.5}}\n        unknown: 1\n": "",
		head + "      nodeSelector:\n        gpu: on\n":                             "f:6: spec.template.spec.nodeSelector[gpu]: this is a boolean, not a string; quote it",
		head + "      containers: {name: a}\n":                                      "f:5: spec.template.spec.containers: this is a map, not a list",
		"kind: Deployment\nspec:\n  replicas: 3000000000\n":                         "f:3: spec.replicas: this is not a whole number of at most 32 bits",
		"kind: Deployment\nmetadata:\n  creationTimestamp: soon\n":                  "f:3: metadata.creationTimestamp: this is not a valid Time",
		container + "        resources: {limits: {cpu: 1e999999999}}\n":             "limits[cpu]: the quantity \"1e999999999\" is past the limit",
		container + "        resources: {limits: {cpu: \" 1e-999999999\"}}\n":       "is past the limit",
		container + "        resources: {limits: {memory: 1GB}}\n":                  `f:7: spec.template.spec.containers[0].resources.limits[memory]: "1GB" is not a quantity`,
	} {
		var deployment appsv1.Deployment
		err := Decode(mustParse(t, text)[0], &deployment)
		if want == "" && (err != nil || deployment.Spec.Template.Spec.Containers[0].Resources.Limits.Cpu().MilliValue() != 500) {
			t.Errorf("got %v, %+v", err, deployment.Spec)
		} else if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// tree makes files, and a symbolic link for each content that starts with "-> ".
func tree(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(content), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestFolder(t *testing.T) {
	tree(t, map[string]string{
		"in/a.yaml": "kind: A", "in/b.YML": "kind: B", "in/пулы 池/c.Json": `{"kind":"C"}`, "in/patch.yaml": "- op: add",
		"in/README.md": "\t{{", "in/.git/x.yaml": "\t{{", "in/._a.yaml": "\x00\x05",
		"in/again.yaml": "-> a.yaml", "in/linked": "-> ../out", "out/d.yaml": "kind: D",
	})
	documents, err := NewReader(strings.NewReader("kind: E")).Read(t.Context(), "in", "in/a.yaml", "-")
	var got []string
	for _, d := range documents {
		got = append(got, fmt.Sprint(d.Kind, " ", filepath.ToSlash(d.File), " ", d.InFolder))
	}
	want := []string{"A in/a.yaml true", "B in/b.YML true", "D in/linked/d.yaml true", "C in/пулы 池/c.Json true", "E <stdin> false"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if got := PathsWithout([]string{"in/", "out", "in/again.yaml", "in/b.YML", "-"}, []string{"in/a.yaml", "in/linked/d.yaml"}); !slices.Equal(got, []string{"in/b.YML", "-"}) {
		t.Errorf("paths without the files: %q", got)
	}
}

func TestNoFileIsSkippedInSilence(t *testing.T) {
	tree(t, map[string]string{"in/a.yaml": "a: [", "in/b.yaml": "-> gone", "in/c": "-> c", "in/d/up": "-> ..", "in/e.yaml": "kind: A"})
	_, err := NewReader(nil).Read(t.Context(), "in", "missing")
	var got []string
	for _, fault := range Errors(fmt.Errorf("wrapped: %w", err)) {
		got = append(got, filepath.ToSlash(fault.File))
	}
	if want := []string{"in/a.yaml", "in/b.yaml", "in/c", "in/d/up", "missing"}; !slices.Equal(got, want) {
		t.Errorf("got %q in:\n%v", got, err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestStdin(t *testing.T) {
	reader := NewReader(endless{})
	if _, err := reader.Read(t.Context(), "-"); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("endless: %v", err)
	}
	if _, err := reader.Read(t.Context(), "-"); err == nil || !strings.Contains(err.Error(), "given twice") {
		t.Errorf("twice: %v", err)
	}

	silent, writer := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = writer.Write([]byte("a")) // returns once the reader is waiting for more
		cancel()
	}()
	if _, err := NewReader(silent).Read(ctx, "-"); !errors.Is(errors.Join(err, writer.Close()), context.Canceled) {
		t.Errorf("interrupted: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range variants {
		f.Add([]byte(text))
	}
	for _, tt := range faulty {
		if len(tt.text) < 1000 {
			f.Add([]byte(tt.text))
		}
	}
	f.Add([]byte("kind: Deployment\nspec: {replicas: 0x1, template: {spec: {overhead: {cpu: 1e3}, containers: [{name: !!binary YQ==}]}}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := Parse("f", data)
		if err != nil && len(Errors(err)) != 1 {
			t.Fatalf("an error without a place: %v", err)
		}
		for _, d := range documents {
			if err := Decode(d, &appsv1.Deployment{}); err != nil && Errors(err)[0].Line < 1 {
				t.Fatalf("an error without a line: %v", err)
			}
			if text := d.Root.JSON(); !json.Valid([]byte(text)) {
				t.Fatalf("not JSON: %s", text)
			}
		}
	})
}
