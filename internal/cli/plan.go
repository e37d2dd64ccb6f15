package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/cozystack"
	"github.com/nodekit/nodekit/internal/fleet"
	"github.com/nodekit/nodekit/internal/impact"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/workload"
)

type planCommand struct {
	*streams
	pools                   poolFlags
	workloads               []string
	cluster, output, failOn string
}

func newPlanCommand(s *streams) *cobra.Command {
	c := &planCommand{streams: s}
	cmd := &cobra.Command{
		Use:   "plan BEFORE AFTER",
		Short: "Say what a pool change does to nodes and workloads",
		Long: `Compare two versions of a fleet, offline: which pools change in place, which have
their nodes replaced, and which field causes it. Only AFTER is validated.
With --workloads, it also says what the change would stop from running.
BEFORE, AFTER and a workloads path are each a file, a folder or - for stdin.`,
		Example: `  nodekit plan base/pools/ pools/
  nodekit plan base/pools/ pools/ --workloads manifests/
  git show main:gpu.yaml | nodekit plan - gpu.yaml --fail-on replace
  nodekit plan base/pools/ pools/ -o markdown > comment.md`,
		Args: argsBetween(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.unreadable(cmd, c.output, c.run(cmd.Context(), args[0], args[1]))
		},
	}
	addWorkloads(cmd, &c.workloads)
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
	after, documents, afterErr := c.readPools(ctx, opts, afterPath)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	if len(before)+len(after) == 0 {
		return errors.Join(noPoolIn(beforePath), noPoolIn(afterPath))
	}
	if c.cluster != "" || len(c.workloads) > 0 {
		cluster, err := fleet.ChooseCluster(slices.Concat(before, after), c.cluster)
		if err != nil {
			return err
		}
		before, after = cluster.Pools(before), cluster.Pools(after)
	}
	pairs := impact.Pairs(before, after)
	consequences, err := c.consequences(ctx, pairs, documents)
	if err != nil {
		return err
	}
	plan := impact.Plan(pairs, opts.Policy)
	plan.Findings = append(plan.Findings, consequences...).Sorted()
	return c.write(plan)
}

// consequences judges the workloads, or without any, the add-ons that a cluster may have.
func (c *planCommand) consequences(ctx context.Context, pairs []impact.Pair, after []*manifest.Document) (report.Findings, error) {
	if len(c.workloads) == 0 {
		addons, err := cozystack.ReadAddons(after)
		return impact.Addons(pairs, addons), err
	}
	set, err := c.readWorkloads(ctx, c.workloads, workload.Options{})
	if err != nil {
		return nil, err
	}
	return impact.Workloads(ctx, pairs, set)
}

func (c *planCommand) write(plan report.Plan) error {
	result := verdict(plan.Findings, c.failOn)
	if c.failOn == failReplace && slices.ContainsFunc(plan.Pools, func(p report.PoolPlan) bool { return p.Action.Disruptive() }) {
		result = errFindings
	}
	switch c.output {
	case outputJSON:
		return errors.Join(printers.WriteJSON(c.out, plan), result)
	case outputMarkdown:
		printers.PlanMarkdown(c.out, plan, result == nil)
	case outputGitHub:
		printers.PlanGitHub(c.out, plan)
	default:
		printers.PlanText(c.out, c.style, plan)
	}
	return result
}
