package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/fleet"
	"github.com/nodekit/nodekit/internal/impact"
	"github.com/nodekit/nodekit/internal/report"
)

type planCommand struct {
	*streams
	pools                   poolFlags
	cluster, output, failOn string
}

func newPlanCommand(s *streams) *cobra.Command {
	c := &planCommand{streams: s}
	cmd := &cobra.Command{
		Use:   "plan BEFORE AFTER",
		Short: "Say what a pool change does to nodes and workloads",
		Long: `Compare two versions of a fleet, offline: which pools change in place, which have
their nodes replaced, and which field causes it. Only AFTER is validated.
BEFORE and AFTER are each a file, a folder or - for stdin.`,
		Example: `  nodekit plan base/pools/ pools/
  git show main:gpu.yaml | nodekit plan - gpu.yaml --fail-on replace
  nodekit plan base/pools/ pools/ -o markdown > comment.md`,
		Args: argsBetween(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.unreadable(cmd, c.output, c.run(cmd.Context(), args[0], args[1]))
		},
	}
	cmd.Flags().StringVar(&c.cluster, "cluster", "", "plan only the cluster of this `name`, or namespace/name")
	c.pools.add(cmd)
	addOutput(cmd, &c.output, outputMarkdown, outputGitHub)
	addFailOn(cmd, &c.failOn, failReplace)
	return cmd
}

func (c *planCommand) run(ctx context.Context, beforePath, afterPath string) error {
	opts, err := c.pools.options()
	if err != nil {
		return err
	}
	before, _, beforeErr := c.readPools(ctx, opts, beforePath)
	after, _, afterErr := c.readPools(ctx, opts, afterPath)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	if len(before)+len(after) == 0 {
		return errors.Join(noPoolIn(beforePath), noPoolIn(afterPath))
	}
	if c.cluster != "" {
		cluster, err := fleet.ChooseCluster(slices.Concat(before, after), c.cluster)
		if err != nil {
			return err
		}
		before, after = cluster.Pools(before), cluster.Pools(after)
	}
	return c.write(impact.Plan(impact.Pairs(before, after), opts.Policy))
}

func (c *planCommand) write(plan report.Plan) error {
	result := verdict(plan.Findings, c.failOn)
	if c.failOn == failReplace && slices.ContainsFunc(plan.Pools, func(p report.PoolPlan) bool { return p.Action.Disruptive() }) {
		result = errFindings
	}
	switch c.output {
	case outputJSON:
		return errors.Join(report.WriteJSON(c.out, plan), result)
	case outputMarkdown:
		plan.WriteMarkdown(c.out, result == nil)
	case outputGitHub:
		plan.WriteGitHub(c.out)
	default:
		plan.WriteText(c.out, c.style)
	}
	return result
}
