package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/config"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source"
)

type renderCommand struct {
	*streams
	pools              poolFlags
	pool, base, output string
}

type renderResult struct {
	Findings report.Findings `json:"findings"`
	Pools    []renderedPool  `json:"pools"`
}

type renderedPool struct {
	Name          string            `json:"name"`
	Namespace     string            `json:"namespace"`
	MachineLabels map[string]string `json:"machineLabels"`
	Annotations   map[string]string `json:"annotations"`
	Fingerprint   string            `json:"fingerprint"`
	Bootstrap     string            `json:"bootstrap"`
}

func newRenderCommand(s *streams) *cobra.Command {
	c := &renderCommand{streams: s}
	cmd := &cobra.Command{
		Use:   "render PATH",
		Short: "Print a pool's bootstrap config for Talos or Kairos",
		Long: `Print the bootstrap config that gives a pool's nodes their labels and taints.
Findings go to standard error, so the config can be piped. With -o json, also
print each pool's machine labels, autoscaler annotations and fingerprint.
PATH is a file, a folder, a kustomization, or - for standard input.`,
		Example: `  nodekit render gpu.yaml > patch.yaml
  nodekit render pools/ --pool prod-gpu --base worker.yaml
  nodekit render gpu.yaml --format talos-1.14
  nodekit render gpu.yaml --os kairos --format cloud-config
  nodekit render pools/ -o json`,
		Args: argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// From an unset shell variable, this would print a fragment in place of a whole config.
			if cmd.Flags().Changed("base") && c.base == "" {
				return usageError(cmd, errors.New("--base is empty; give a file, or leave it out to print a fragment"))
			}
			return s.unreadable(cmd, c.output, c.run(cmd.Context(), args[0]))
		},
	}
	cmd.Flags().StringVar(&c.pool, "pool", "", "`name` of the pool, where PATH has several")
	cmd.Flags().StringVar(&c.base, "base", "", "`file` with a whole config to merge into")
	c.pools.add(cmd)
	addOutput(cmd, &c.output)
	return cmd
}

func (c *renderCommand) run(ctx context.Context, path string) error {
	fleet, err := c.choosePools(ctx, path)
	if err != nil {
		return err
	}
	var base []byte
	if c.base != "" {
		if base, err = c.files.ReadText(ctx, c.base); err != nil {
			return baseconfig.WithoutSecrets(err)
		}
	}

	result := renderResult{Pools: []renderedPool{}}
	for _, p := range fleet.Pools {
		if p.Node.Launch != nil {
			p.Report(report.Error, rules.BackendLimit, p.Locations.Pool,
				p.Source+" gives its nodes their labels and taints itself, so there is no config to render", "choose another pool with --pool")
		} else if p.Bootstrap.OS == "" {
			p.Report(report.Error, rules.BackendLimit, p.Locations.Pool,
				"the pool's bootstrap template is neither kubeadm's nor Talos', so no config can be rendered for it", "pass --os to render for talos or kairos all the same")
		}
		if p.Valid() {
			result.Pools = append(result.Pools, c.render(p, base))
		}
	}
	result.Findings = fleet.Findings().Sorted()
	failed := failureFor(result.Findings, failError)
	if failed != nil {
		result.Pools = []renderedPool{}
	}
	if c.output == outputJSON {
		return errors.Join(printers.WriteJSON(c.out, result), failed)
	}
	printers.WriteFindings(c.err, printers.Style{}, result.Findings)
	for _, rendered := range result.Pools {
		if rendered.Bootstrap == "" {
			fmt.Fprintf(c.err, "Pool %s has no bootstrap labels or taints.\n", report.Safe(rendered.Name))
		}
		fmt.Fprint(c.out, rendered.Bootstrap)
	}
	return failed
}

func (c *renderCommand) choosePools(ctx context.Context, path string) (*nodepool.Fleet, error) {
	options, err := c.pools.options(ctx, c.files)
	if err != nil {
		return nil, err
	}
	fleet, contents, err := target{Cluster: config.Cluster{Pools: []string{path}}, options: options, poolFiles: c.files}.load(ctx)
	if err != nil {
		return nil, err
	}
	printers.WriteFindings(c.err, printers.Style{}, contents.Findings)
	if len(fleet.Pools) == 0 {
		return nil, source.NoPoolIn(path, contents.Documents...)
	}
	if c.pool != "" || c.output != outputJSON {
		chosen, err := nodepool.ChoosePool(fleet.Pools, c.pool)
		if err != nil {
			return nil, err
		}
		fleet.Pools = []*nodepool.Pool{chosen}
	}
	forTalos := c.pools.isTalosFormat()
	switch {
	case c.pools.format == "", slices.ContainsFunc(fleet.Pools, func(p *nodepool.Pool) bool { return (p.Bootstrap.OS == nodepool.Talos) == forTalos }):
	case forTalos:
		return nil, fmt.Errorf("--format %s is for Talos, and the pool does not run it; add --os talos, or leave --format out", c.pools.format)
	default:
		return nil, errors.New("this --format is for Kairos, and the pool runs Talos; add --os kairos, or leave --format out")
	}
	return fleet, nil
}

// render takes a valid pool, and reports a failure as one of its findings.
func (c *renderCommand) render(p *nodepool.Pool, base []byte) renderedPool {
	layout := p.Bootstrap.Layout
	var backend bootstrap.OSBackend = talos.Backend{}
	if p.Bootstrap.OS == nodepool.Kairos {
		backend = kairos.Backend{Format: kairos.Format(p.Bootstrap.Format)}
	} else if c.pools.isTalosFormat() {
		backend = talos.Backend{Format: talos.Format(c.pools.format)}
	}
	var text []byte
	var err error
	if c.base == "" {
		text, err = backend.Render(layout.Registration)
	} else {
		text, err = backend.Merge(base, layout.Registration)
	}
	if err != nil {
		p.Findings = append(p.Findings, c.baseFinding(p, err))
	}
	return renderedPool{
		Name: p.Name, Namespace: p.ID.Namespace, MachineLabels: layout.MachineLabels, Annotations: layout.Annotations,
		Fingerprint: layout.Registration.Fingerprint(), Bootstrap: string(text),
	}
}

// baseFinding gives a backend's error the path of the base, which a backend does not know.
func (c *renderCommand) baseFinding(p *nodepool.Pool, err error) report.Finding {
	finding := report.Finding{Severity: report.Error, Message: err.Error()}
	if fault, ok := errors.AsType[*bootstrap.MergeError](err); ok {
		finding.Line, finding.Field, finding.Message, finding.Fix = fault.Line, fault.Field, fault.Message, fault.Fix
	}
	finding.Rule, finding.Pool, finding.File = rules.BaseConflict, p.Name, manifest.FileName(c.base)
	return finding
}
