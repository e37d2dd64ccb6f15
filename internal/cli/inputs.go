package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodekit/nodekit/internal/config"
	"github.com/nodekit/nodekit/internal/live"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source"
)

// pathHelp ends the help of each command that takes inputFlags.
const pathHelp = `
A PATH is one of:
  a file or folder  YAML or JSON, such as the output of kubectl get or helm template
  a kustomization   built from local files, without plugins or Helm
  cluster:CONTEXT   a context of your kubeconfig, only read; cluster: is the current one
  -                 standard input

The last line of the result, Coverage, says what was not checked.`

// inputFlags say how validate, plan and schedule find and read their PATHs.
type inputFlags struct {
	*streams
	cmd   *cobra.Command
	pools poolFlags
	// given has the command line's paths, and those of its options that are not in pools.
	given                  config.Cluster
	configFile, kubeconfig string
	// withNodes is set if a cluster's Nodes count among its pools.
	withNodes bool
}

func (f *inputFlags) add(cmd *cobra.Command) {
	f.cmd = cmd
	f.pools.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.configFile, "config", "", "`file` that lists clusters and waivers (default "+config.DefaultFile+", if no PATH is given)")
	flags.StringArrayVar(&f.given.Options.Exclude, "exclude", nil, "skip what matches this `glob` in a folder, by name or path (repeatable)")
	flags.StringVarP(&f.given.Options.Namespace, "namespace", "n", "", "`namespace` for the pools whose files set none")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` for cluster:CONTEXT (default $KUBECONFIG or ~/.kube/config)")
}

// target is one cluster of the configuration, or else what the command line names.
type target struct {
	config.Cluster
	options                  nodepool.Options
	poolFiles, workloadFiles *manifest.Reader
}

// readConfig returns an empty configuration if none applies.
func (f *inputFlags) readConfig(ctx context.Context) (*config.Config, error) {
	file := f.configFile
	if !f.cmd.Flags().Changed("config") {
		if _, err := os.Lstat(config.DefaultFile); err != nil || len(f.given.Pools) > 0 {
			return &config.Config{}, nil
		}
		file = config.DefaultFile
	}
	text, err := f.files.ReadText(ctx, file)
	if err != nil {
		return nil, err
	}
	c, err := config.Parse(manifest.FileName(file), text, checkOption)
	if err == nil && len(c.Clusters)+len(f.given.Pools) == 0 {
		err = &manifest.Error{File: c.File, Line: 1, Message: "this lists no cluster", Fix: "add clusters: [{name: prod, pools: [PATH]}], or give a PATH"}
	}
	return c, err
}

// targets returns what to check. A flag adds to the configuration's lists, and overrides its other options.
func (f *inputFlags) targets(ctx context.Context, c *config.Config) ([]target, error) {
	flags := f.pools.asOptions().With(f.given.Options)
	if err := manifest.Globs(flags.Exclude).Check(); err != nil {
		return nil, fmt.Errorf("--exclude: %w", err)
	}
	if err := checkOption("namespace", flags.Namespace); err != nil && flags.Namespace != "" {
		return nil, fmt.Errorf("--namespace: %w", err)
	}
	clusters := []config.Cluster{{Pools: f.given.Pools, Before: f.given.Before}}
	if len(f.given.Pools) == 0 {
		var err error
		if clusters, err = chooseClusters(c, flags.Cluster); err != nil {
			return nil, err
		}
		flags.Cluster = ""
	}
	targets := make([]target, len(clusters))
	for i, cluster := range clusters {
		cluster.Options = c.Options.With(cluster.Options).With(flags)
		cluster.Workloads = slices.Concat(cluster.Workloads, f.given.Workloads)
		cluster.WorkloadsBefore = slices.Concat(cluster.WorkloadsBefore, f.given.WorkloadsBefore)
		options, err := f.pools.with(cluster.Options).options(ctx, f.files)
		if err != nil {
			return nil, err
		}
		targets[i] = f.newTarget(cluster, options)
	}
	return targets, nil
}

func (f *inputFlags) newTarget(cluster config.Cluster, options nodepool.Options) target {
	server := live.Options{Kubeconfig: f.kubeconfig, PoolKinds: source.Kinds(), WithNodes: f.withNodes}
	pools, workloads := *f.files, *f.files
	workloads.Exclude, workloads.Cluster = cluster.Options.Exclude, server.Workloads
	server.Namespace = cluster.Options.Namespace
	pools.Exclude, pools.Cluster, pools.Namespace = cluster.Options.Exclude, server.Pools, cluster.Options.Namespace
	return target{Cluster: cluster, options: options, poolFiles: &pools, workloadFiles: &workloads}
}

func chooseClusters(c *config.Config, name string) ([]config.Cluster, error) {
	var names []string
	for _, cluster := range c.Clusters {
		if cluster.Name == name {
			return []config.Cluster{cluster}, nil
		}
		names = append(names, cluster.Name)
	}
	if name != "" {
		return nil, fmt.Errorf("%s has no cluster %q; it has %s", c.File, name, strings.Join(names, ", "))
	}
	return c.Clusters, nil
}

// checkOption validates a value in the configuration as its flag would be.
func checkOption(key, value string) error {
	var flags poolFlags
	switch key {
	case "exclude":
		return manifest.Globs{value}.Check()
	case "namespace":
		if len(validation.IsDNS1123Label(value)) > 0 {
			return errors.New(rules.Quote(value) + " is not the name of a namespace")
		}
		return nil
	case "failOn":
		return failOnChoice(new(string), failReplace).Set(value)
	case "os":
		return choice{value: new(string), allowed: systems}.Set(value)
	case "format":
		return choice{value: new(string), allowed: bootstrapFormats}.Set(value)
	case "syncLabels":
		flags.syncLabels = []string{value}
	case "allowKeys":
		flags.allowKeys = []string{value}
	case "reserveKeys":
		flags.reserveKeys = []string{value}
	case "startupTaints":
		flags.startupTaints = []string{value}
	default:
		return nil
	}
	_, err := flags.policy()
	return err
}

// failOnWith returns the flag's value if it was given, and else the configuration's.
func (f *inputFlags) failOnWith(flag string, c *config.Config) string {
	if c.FailOn == "" || f.cmd.Flags().Changed("fail-on") {
		return flag
	}
	return c.FailOn
}

// load returns the target's fleet, and what its paths hold.
func (t target) load(ctx context.Context) (*nodepool.Fleet, *manifest.Contents, error) {
	contents, err := t.poolFiles.Load(ctx, t.Pools...)
	if err != nil {
		return nil, nil, err
	}
	fleet, err := t.fleetIn(contents)
	return fleet, contents, err
}

// fleetIn returns the fleet that some contents hold. Its Nodes may also be among further documents.
func (t target) fleetIn(contents *manifest.Contents, further ...*manifest.Document) (*nodepool.Fleet, error) {
	documents := contents.Documents
	fleet, err := source.Load(nodepool.Input{Options: t.options, Documents: documents, Nodes: source.Nodes(documents, further)})
	return fleet, contents.Trace(err)
}

// explain says which cluster of a configuration an error is about.
func (t target) explain(err error) error {
	if err == nil || t.Name == "" {
		return err
	}
	return fmt.Errorf("cluster %s: %w", t.Name, err)
}
