package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/cozystack"
	"github.com/nodekit/nodekit/internal/fleet"
	"github.com/nodekit/nodekit/internal/impact"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
)

type validateCommand struct {
	*streams
	pools          poolFlags
	output, failOn string
}

func newValidateCommand(s *streams) *cobra.Command {
	c := &validateCommand{streams: s}
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check pools' labels, taints and fields",
		Long: `Check that each pool's labels and taints can reach its nodes, and that its fields
will be read as they were meant. A PATH is a file, a folder or - for stdin.`,
		Example: `  nodekit validate pools/
  nodekit validate gpu.yaml --allow-key topology.kubernetes.io/zone
  helm template ./pool | nodekit validate - -o json`,
		Args: argsBetween(1, -1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return s.unreadable(cmd, c.output, c.run(cmd.Context(), paths))
		},
	}
	c.pools.add(cmd)
	addOutput(cmd, &c.output, outputMarkdown, outputGitHub)
	addFailOn(cmd, &c.failOn)
	return cmd
}

func (c *validateCommand) run(ctx context.Context, paths []string) error {
	opts, err := c.pools.options()
	if err != nil {
		return err
	}
	pools, documents, err := c.readPools(ctx, opts, paths...)
	if err != nil {
		return err
	}
	if err := everyPathHasAPool(paths, pools); err != nil {
		return err
	}
	addons, err := cozystack.ReadAddons(documents)
	if err != nil {
		return err
	}
	findings := append(fleet.Findings(pools), impact.Addons(impact.Pairs(nil, pools), addons)...).Sorted()
	result := verdict(findings, c.failOn)

	invalid := len(slices.DeleteFunc(slices.Clone(pools), (*pool.Pool).Valid))
	summary := report.Plural(len(pools), "pool") + " valid"
	if invalid > 0 {
		summary = fmt.Sprintf("%d of %s invalid", invalid, report.Plural(len(pools), "pool"))
	}
	switch c.output {
	case outputJSON:
		return errors.Join(printers.WriteJSON(c.out, findingsResult{findings}), result)
	case outputMarkdown:
		printers.FindingsMarkdown(c.out, findings, "validate", result == nil, summary)
		return result
	case outputGitHub:
		printers.FindingsGitHub(c.out, findings)
	default:
		printers.WriteFindings(c.out, c.style, findings)
	}
	if len(findings) > 0 {
		summary += "; " + printers.CountFindings(findings)
	}
	fmt.Fprintln(c.out, summary+".")
	return result
}

// everyPathHasAPool catches a mistyped path among good ones. A template that is in
// a file of its own counts for its pool.
func everyPathHasAPool(paths []string, pools []*pool.Pool) error {
	files := map[string]bool{}
	for _, p := range pools {
		files[p.Document.File] = true
		for _, finding := range p.Findings { // a second definition leaves only these
			files[finding.File] = true
		}
		for _, setting := range p.Settings {
			files[setting.Document.File] = true
		}
	}
	var errs []error
	for _, path := range manifest.PathsWithout(paths, slices.Collect(maps.Keys(files))) {
		errs = append(errs, noPoolIn(path))
	}
	return errors.Join(errs...)
}
