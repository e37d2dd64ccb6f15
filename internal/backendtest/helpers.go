package backendtest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	yaml11 "go.yaml.in/yaml/v2"
	yaml12 "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/taints"
)

// Secret is a value for a base that no error may quote.
const Secret = "s3cr3t.0123456789abcdef"

// Resolve lays out a pool that must be valid.
func Resolve(t rapid.TB, pool bootstrap.Pool) bootstrap.Layout {
	t.Helper()
	layout, errs := bootstrap.Policy{}.Resolve(pool, nil)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	return layout
}

// Register returns the registration of labels such as "a=1,b=" and taints in
// kubectl's notation.
func Register(t rapid.TB, labels string, taintTexts ...string) bootstrap.Registration {
	t.Helper()
	pool := bootstrap.Pool{Labels: SplitLabels(labels)}
	for _, text := range taintTexts {
		taint, err := taints.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		pool.Taints = append(pool.Taints, taint)
	}
	return Resolve(t, pool).Registration
}

// Summary writes labels and taints, sorted, as "a=1,b= c:NoSchedule".
func Summary(labels map[string]string, list []corev1.Taint) string {
	var labelTexts, taintTexts []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		labelTexts = append(labelTexts, key+"="+labels[key])
	}
	for _, taint := range list {
		taintTexts = append(taintTexts, taints.Format(taint))
	}
	slices.Sort(taintTexts)
	return strings.TrimSpace(strings.Join(labelTexts, ",") + " " + strings.Join(taintTexts, ","))
}

// Summary reads a config that must be readable.
func (read Reader) Summary(t rapid.TB, config []byte) string {
	t.Helper()
	labels, list, err := read(config)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, config)
	}
	return Summary(labels, list)
}

// Merge fails the test if the merge fails, and checks that a second merge changes nothing.
func Merge(t rapid.TB, backend bootstrap.OSBackend, base string, r bootstrap.Registration) []byte {
	t.Helper()
	merged, err := backend.Merge([]byte(base), r)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := backend.Merge(merged, r); err != nil || !bytes.Equal(again, merged) {
		t.Fatalf("a second merge gives %v and:\n%s\nafter:\n%s", err, again, merged)
	}
	return merged
}

// WantRefusal checks that Merge fails with a message that starts with place, has
// cause, and shows no part of Secret.
func WantRefusal(t *testing.T, backend bootstrap.OSBackend, base string, r bootstrap.Registration, place, cause string) {
	t.Helper()
	out, err := backend.Merge([]byte(strings.ReplaceAll(base, "SECRET", Secret)), r)
	if err == nil || out != nil {
		t.Fatalf("got the error %v and:\n%s", err, out)
	}
	if _, typed := errors.AsType[*bootstrap.MergeError](err); typed != strings.HasPrefix(place, "base") {
		t.Errorf("got %#v; only a fault of the base, and every one, is a *bootstrap.MergeError", err)
	}
	if text := err.Error(); !strings.HasPrefix(text, place) || !strings.Contains(text, cause) || strings.Contains(text, Secret[:5]) {
		t.Errorf("got  %s\nwant %s ... %s, and no secret", text, place, cause)
	}
}

// SavedForms returns a YAML text as editors and shells save it.
func SavedForms(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	wide := func(order binary.AppendByteOrder, text string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
	return map[string]string{
		"CRLF":                  crlf,
		"byte-order mark":       "\uFEFF" + text,
		"UTF-16 little-endian":  wide(binary.LittleEndian, "\uFEFF"+crlf),
		"UTF-16 big-endian":     wide(binary.BigEndian, "\uFEFF"+text),
		"UTF-16 without a mark": wide(binary.LittleEndian, text),
		"no final newline":      strings.TrimSuffix(text, "\n"),
		"empty documents":       text + "...\n---\n---\n",
	}
}

// Scalars returns each scalar of a text with its path, once as YAML 1.1 reads it
// and once as 1.2 does. Paths leave out a list's indexes.
func Scalars(text []byte) (map[string]bool, error) {
	scalars := map[string]bool{}
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				visit(path+"/"+key, child)
			}
		case map[any]any:
			for key, child := range value {
				visit(fmt.Sprint(path, "/", key), child)
			}
		case []any:
			for _, child := range value {
				visit(path+"/-", child)
			}
		default:
			scalars[fmt.Sprintf("%s = %T %#v", path, value, value)] = true
		}
	}
	for version, decode := range map[string]func(any) error{
		"1.1": yaml11.NewDecoder(bytes.NewReader(text)).Decode,
		"1.2": yaml12.NewDecoder(bytes.NewReader(text)).Decode,
	} {
		for {
			var document any
			if err := decode(&document); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			} else if document != nil {
				visit(version, document)
			}
		}
	}
	return scalars, nil
}

// LostScalars lists the scalars of base that merged lacks, less those whose line
// in Scalars holds one of the exempt texts. It lists none for a base that one of
// the two YAML versions cannot read, or that has a byte-order mark in the middle,
// which the parsers take for text and Merge for the start of a second file.
func LostScalars(base, merged []byte, exempt ...string) ([]string, error) {
	before, err := Scalars(base)
	if err != nil || bytes.LastIndex(base, []byte("\uFEFF")) > 0 {
		return nil, nil //nolint:nilerr // a base that cannot be read has no scalars to lose
	}
	after, err := Scalars(merged)
	var lost []string
	for scalar := range before {
		if !after[scalar] && !slices.ContainsFunc(exempt, func(text string) bool { return strings.Contains(scalar, text) }) {
			lost = append(lost, scalar)
		}
	}
	return lost, err
}

// AwkwardScalars are values that a decode and encode, or the YAML encoder alone,
// would change. Each is written to follow "key: " at an indentation of 4 or less.
func AwkwardScalars() []string {
	return []string{
		"on", "No", "y", "1.10", "010", "0o17", "0x1F", "1_000", "1e3", "12:30:45", "2001-12-14", "~", "", `"on"`, `'1.10'`,
		"!!str 010", "123456789012345678901234567890", ".inf", "a:b", "a ! b", "é 😀", `"\t\u0085\e"`, "one\n      two\n\n      three",
		"|\n      a\n\n        b\n", "|+\n      a\n\n", "|-\n      a \n      \tb", "|2\n        indented\n      not",
		">\n      a\n      b\n\n        c\n      d\n", ">+\n\n      a\n\n", "|\n\n      after a blank line",
	}
}

// BenchmarkPool has 10 labels, all for bootstrap config, and 3 taints.
func BenchmarkPool() bootstrap.Pool {
	pool := bootstrap.Pool{Labels: map[string]string{}}
	for i := range 10 {
		pool.Labels[fmt.Sprint("example.com/label-", i)] = fmt.Sprint("value-", i)
	}
	for i := range 3 {
		pool.Taints = append(pool.Taints, corev1.Taint{Key: fmt.Sprint("example.com/taint-", i), Value: "reserved", Effect: corev1.TaintEffectNoSchedule})
	}
	return pool
}
