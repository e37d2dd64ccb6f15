// Package config reads nodekit.yaml, which lists a repository's clusters and its waivers.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// DefaultFile is read from the working directory when a command is given no PATH.
const DefaultFile = "nodekit.yaml"

// Config is a whole file. Its paths have been made relative to the working directory.
type Config struct {
	File            string
	Against, FailOn string
	// Options and Ignore hold for every cluster.
	Options  Options
	Ignore   []*Waiver
	Clusters []Cluster
}

// Cluster is the input of one run.
type Cluster struct {
	Name                                      string
	Pools, Before, Workloads, WorkloadsBefore []string
	Options                                   Options
	Ignore                                    []*Waiver
	Location                                  report.Location
}

// Options are the values of the flags of the same names.
type Options struct {
	SyncLabels, AllowKeys, ReserveKeys, StartupTaints, Exclude []string
	OS, Format, InstanceTypes, Namespace, Cluster              string
}

// With returns the options with more added to their lists, and in place of their single values.
func (o Options) With(more Options) Options {
	return Options{
		SyncLabels: slices.Concat(o.SyncLabels, more.SyncLabels), AllowKeys: slices.Concat(o.AllowKeys, more.AllowKeys),
		ReserveKeys: slices.Concat(o.ReserveKeys, more.ReserveKeys), StartupTaints: slices.Concat(o.StartupTaints, more.StartupTaints),
		Exclude: slices.Concat(o.Exclude, more.Exclude),
		OS:      cmp.Or(more.OS, o.OS), Format: cmp.Or(more.Format, o.Format), InstanceTypes: cmp.Or(more.InstanceTypes, o.InstanceTypes),
		Namespace: cmp.Or(more.Namespace, o.Namespace), Cluster: cmp.Or(more.Cluster, o.Cluster),
	}
}

// Check returns why a value will not do for a key, such as allowKeys, or nil.
type Check func(key, value string) error

// Parse reads the text of a file. The error joins a *manifest.Error for each fault.
func Parse(file string, text []byte, check Check) (*Config, error) {
	documents, err := manifest.Parse(file, text)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, &manifest.Error{File: file, Line: 1, Message: "this must hold one document", Fix: "start it with version: 1"}
	}
	if err := documents[0].Check(); err != nil {
		return nil, err
	}
	root, p := documents[0].Root, &parser{file: file, check: check}
	// A later version's keys would be reported as unknown, to no purpose.
	if version := root.Get("version"); version.Value() != "1" {
		p.fail(cmp.Or(version, root), "version", "this nodekit reads only version 1", "write version: 1, or upgrade nodekit")
		return nil, errors.Join(p.errs...)
	}
	c := &Config{File: file}
	known := p.options(&c.Options)
	maps.Copy(known, fields{
		"version": func(*manifest.Node, string) {},
		"against": p.text(&c.Against), "failOn": p.text(&c.FailOn), "ignore": p.waivers(&c.Ignore),
		"clusters": p.list(func(n *manifest.Node, path string) { c.Clusters = append(c.Clusters, p.cluster(n, path, c.Clusters)) }),
	})
	p.object(root, "", known)
	return c, errors.Join(p.errs...)
}

type parser struct {
	file  string
	check Check
	errs  []error
}

// A reader takes the value at a path, and fields has one for each key of a map.
type (
	reader func(n *manifest.Node, path string)
	fields map[string]reader
)

func (p *parser) fail(n *manifest.Node, path, message, fix string) {
	p.errs = append(p.errs, &manifest.Error{File: p.file, Line: n.Line(), Field: path, Message: message, Fix: fix})
}

func (p *parser) is(n *manifest.Node, path string, want manifest.Type) bool {
	if n.Type() != want {
		p.fail(n, path, fmt.Sprintf("this is %s, not %s", n.Type(), want), "")
	}
	return n.Type() == want
}

func (p *parser) object(n *manifest.Node, path string, known fields, required ...string) {
	if !p.is(n, path, manifest.Map) {
		return
	}
	names := slices.Sorted(maps.Keys(known))
	for key, value := range n.Entries() {
		below := strings.TrimPrefix(path+"."+key.Text(), ".")
		if read := known[key.Text()]; read == nil {
			fix := "use one of " + strings.Join(names, ", ")
			if meant, near := rules.Nearest(strings.ReplaceAll(key.Text(), "-", ""), names); near {
				fix = "write " + meant
			}
			p.fail(key, below, "there is no such key", fix)
		} else if value.Type() != manifest.Null {
			read(value, below)
		}
	}
	for _, name := range required {
		if value := n.Get(name); !value.IsScalar() && value.Len() == 0 {
			p.fail(n, path, "this needs "+name, "add it")
		}
	}
}

func (p *parser) list(item reader) reader {
	return func(n *manifest.Node, path string) {
		if p.is(n, path, manifest.List) {
			for i, value := range n.Items() {
				item(value, fmt.Sprintf("%s[%d]", path, i))
			}
		}
	}
}

// text takes a scalar as it was typed, so that a cluster may be called no, or 1.10.
func (p *parser) text(into *string) reader {
	return func(n *manifest.Node, path string) {
		if !n.IsScalar() {
			p.is(n, path, manifest.String)
			return
		}
		key, _, _ := strings.Cut(path[strings.LastIndex(path, ".")+1:], "[")
		if *into = n.Text(); strings.TrimSpace(*into) == "" {
			p.fail(n, path, "this is empty", "give a value")
		} else if err := p.check(key, *into); err != nil {
			p.fail(n, path, err.Error(), "")
		}
	}
}

func (p *parser) path(into *string) reader {
	return func(n *manifest.Node, path string) {
		p.text(into)(n, path)
		switch {
		case *into == "-":
			p.fail(n, path, "a configuration cannot name standard input", "give a file or folder")
		case !filepath.IsAbs(*into) && !manifest.IsCluster(*into):
			*into = filepath.Join(filepath.Dir(p.file), *into)
		}
	}
}

func (p *parser) each(into *[]string, read func(*string) reader) reader {
	return p.list(func(n *manifest.Node, path string) {
		var value string
		read(&value)(n, path)
		*into = append(*into, value)
	})
}

// globs also takes each pattern of several parts as a path from the file's folder, wherever the command runs.
func (p *parser) globs(into *[]string) reader {
	escape := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")
	return p.list(func(n *manifest.Node, path string) {
		var glob string
		p.text(&glob)(n, path)
		*into = append(*into, glob)
		if strings.Contains(glob, "/") && !filepath.IsAbs(glob) {
			*into = append(*into, filepath.Join(escape.Replace(filepath.Dir(p.file)), glob))
		}
	})
}

func (p *parser) options(o *Options) fields {
	return fields{
		"syncLabels": p.each(&o.SyncLabels, p.text), "allowKeys": p.each(&o.AllowKeys, p.text),
		"reserveKeys": p.each(&o.ReserveKeys, p.text), "startupTaints": p.each(&o.StartupTaints, p.text),
		"exclude": p.globs(&o.Exclude), "instanceTypes": p.path(&o.InstanceTypes),
		"os": p.text(&o.OS), "format": p.text(&o.Format), "namespace": p.text(&o.Namespace),
	}
}

func (p *parser) cluster(n *manifest.Node, path string, earlier []Cluster) Cluster {
	c := Cluster{Location: report.Location{File: p.file, Line: n.Line(), Field: path}}
	known := p.options(&c.Options)
	maps.Copy(known, fields{
		"name": p.text(&c.Name), "cluster": p.text(&c.Options.Cluster), "ignore": p.waivers(&c.Ignore),
		"pools": p.each(&c.Pools, p.path), "before": p.each(&c.Before, p.path),
		"workloads": p.each(&c.Workloads, p.path), "workloadsBefore": p.each(&c.WorkloadsBefore, p.path),
	})
	p.object(n, path, known, "name", "pools")
	if i := slices.IndexFunc(earlier, func(other Cluster) bool { return other.Name == c.Name }); i >= 0 && c.Name != "" {
		p.fail(n.Get("name"), path+".name", fmt.Sprintf("the cluster on line %d has this name too", earlier[i].Location.Line), "rename one of the two")
	}
	if len(c.WorkloadsBefore) > 0 && len(c.Workloads) == 0 {
		p.fail(n, path, "workloadsBefore needs workloads", "add it")
	}
	return c
}

func (p *parser) waivers(into *[]*Waiver) reader {
	return p.list(func(n *manifest.Node, path string) {
		w := &Waiver{Location: report.Location{File: p.file, Line: n.Line(), Field: path}}
		p.object(n, path, fields{"rule": p.text(&w.Rule), "pool": p.text(&w.Pool), "object": p.text(&w.Object), "reason": p.text(&w.Reason)}, "rule", "reason")
		// Left without a value, these would widen the waiver to everything.
		for _, key := range []string{"pool", "object"} {
			if value := n.Get(key); value != nil && value.Type() == manifest.Null {
				p.fail(value, path+"."+key, "this is empty", "give a value, or remove the key to waive the rule everywhere")
			}
		}
		*into = append(*into, w)
	})
}
