package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const released = `package p

import "time"

const Kind = "a"

type Options struct{ Wait time.Duration }

type Client interface{ Get() error }

func First[T any](items []T) T { return items[0] }
`

func TestChangesAgainstTheRecord(t *testing.T) {
	root := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", "module example.com/m\n\ngo 1.26\n")
	write("api/keep", "")
	write("p/p.go", released)
	if err := errors.Join(run(root, true), run(root, false)); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ from, to, want string }{
		{`"a"`, `"b"`, "incompatible"},
		{"Wait ", "Delay ", "incompatible"},
		{"Duration }", "Duration; hook func() }", "incompatible"},
		{"Get() error", "Get() error; Put() error", "incompatible"},
		{"func First", "func first", "incompatible"},
		{"Duration }", "Duration; Tries int }", "not recorded"},
	} {
		write("p/p.go", strings.Replace(released, tt.from, tt.to, 1))
		// Updating must not record a break either.
		if err := run(root, tt.want == "incompatible"); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s to %s: got %v, want %s", tt.from, tt.to, err, tt.want)
		}
	}
}
