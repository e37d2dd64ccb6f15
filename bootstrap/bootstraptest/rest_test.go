package bootstraptest_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
)

const yamlBase = `server: api.example.com
timeout: 60s
debug: false
names: [a, b]
lines:
  - label rack=r1
  - taint booting:NoSchedule
---
kind: Network
mtu: 1400
`

type document = map[string]any

// yamlBackend keeps lineBackend's lines in a list of the first document.
type yamlBackend struct {
	// before edits the text that Merge reads, and after the documents that it writes.
	before func([]byte) []byte
	after  func([]document) []document
}

func (yamlBackend) Render(r bootstrap.Registration) ([]byte, error) {
	return yamlBackend{}.Merge(nil, r)
}

func (b yamlBackend) Merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	text := base
	if b.before != nil {
		text = b.before(base)
	}
	documents, lines, err := decodeYAML(text)
	if err != nil {
		return nil, err
	}
	merged, err := lineBackend{}.Merge(lines, r)
	if err != nil || bytes.Equal(merged, lines) {
		return bytes.Clone(base), err
	}
	documents[0]["lines"] = strings.Split(strings.TrimSpace(string(merged)), "\n")
	if b.after != nil {
		documents = b.after(documents)
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	for _, d := range documents {
		err = errors.Join(err, encoder.Encode(d))
	}
	err = errors.Join(err, encoder.Close())
	return out.Bytes(), err
}

func decodeYAML(config []byte) (documents []document, lines []byte, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(config)); ; {
		var d document
		if err := decoder.Decode(&d); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		documents = append(documents, d)
	}
	if len(documents) == 0 {
		return []document{{}}, nil, nil
	}
	items, _ := documents[0]["lines"].([]any)
	for _, item := range items {
		lines = append(lines, item.(string)+"\n"...)
	}
	return documents, lines, nil
}

func readYAML(config []byte) (map[string]string, []corev1.Taint, error) {
	_, lines, err := decodeYAML(config)
	if err != nil {
		return nil, nil, err
	}
	return readLines(lines)
}

func readYAMLRest(config []byte) (any, error) {
	documents, _, err := decodeYAML(config)
	if err == nil {
		delete(documents[0], "lines")
	}
	return documents, err
}

func TestTheRestOfABase(t *testing.T) {
	editing := func(edit func(document)) yamlBackend {
		return yamlBackend{after: func(all []document) []document {
			edit(all[0])
			return all
		}}
	}
	replacing := func(old, with string) yamlBackend {
		return yamlBackend{before: func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(old), []byte(with)) }}
	}
	respelling := editing(func(d document) {
		d["timeout"] = "1m0s"
		delete(d, "debug")
	})
	for name, c := range map[string]struct {
		backend  yamlBackend
		readRest func([]byte) (any, error)
		want     string
	}{
		"sound":                        {},
		"sound, with ReadRest":         {readRest: readYAMLRest},
		"respells as a typed one does": {backend: respelling},
		"refuses aliases":              {backend: replacing("*shared", "*unknown")},
		"changes a value":              {respelling, readYAMLRest, "changes the rest of the base"},
		"drops a list's item":          {editing(func(d document) { d["names"] = []string{"b"} }), nil, "removes from the base: names"},
		"drops the other fields": {
			editing(func(d document) { maps.DeleteFunc(d, func(key string, _ any) bool { return key != "lines" }) }),
			nil, "removes from the base: names, server, timeout",
		},
		"drops the second document": {
			yamlBackend{after: func(all []document) []document { return all[:1] }}, nil, "removes from the base: kind, mtu",
		},
		"takes an alias for an empty list": {replacing("lines: *shared", "lines: []"), nil, "lines behind an alias: the label rack=r1 is lost"},
		"ignores a merge key":              {replacing("<<:", "ignored:"), nil, "lines behind an alias: the label rack=r1 is lost"},
	} {
		t.Run(name, func(t *testing.T) {
			got := firstFailure(t, bootstraptest.Subject{Backend: c.backend, Base: []byte(yamlBase), Read: readYAML, ReadRest: c.readRest})
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("the suite said %q, want %q", got, c.want)
			}
		})
	}
}

func TestReadNeedNotTakeAnInvalidConfig(t *testing.T) {
	read := func(config []byte) (map[string]string, []corev1.Taint, error) {
		if len(config) > 0 && !bytes.Contains(config, []byte("lines:")) {
			panic("a config always has lines")
		}
		return readYAML(config)
	}
	if got := firstFailure(t, bootstraptest.Subject{Backend: yamlBackend{}, Base: []byte(yamlBase), Read: read}); got != "" {
		t.Error(got)
	}
}
