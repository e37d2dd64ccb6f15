package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/impact"
	"github.com/nodekit/nodekit/internal/printers"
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
	fleet, _, err := c.readPools(ctx, &c.pools, paths)
	if err != nil {
		return err
	}
	if err := everyPathHasAPool(paths, fleet); err != nil {
		return err
	}
	result := impact.Validate(fleet)
	failed := verdict(result.Findings, c.failOn)
	switch c.output {
	case outputJSON:
		return errors.Join(printers.WriteJSON(c.out, result), failed)
	case outputMarkdown:
		printers.ValidationMarkdown(c.out, result, failed == nil)
	case outputGitHub:
		printers.ValidationGitHub(c.out, result)
	default:
		printers.ValidationText(c.out, c.style, result)
	}
	return failed
}
