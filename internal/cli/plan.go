package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/plan"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/printers"
)

type planCommand struct {
	*streams
	pools                      poolFlags
	workloads, workloadsBefore []string
	cluster, output, failOn    string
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
			if len(c.workloadsBefore) > 0 && len(c.workloads) == 0 {
				return usageError(cmd, errors.New("--workloads-before needs --workloads"))
			}
			return s.unreadable(cmd, c.output, c.run(cmd.Context(), args[0], args[1]))
		},
	}
	addWorkloads(cmd, &c.workloads)
	cmd.Flags().StringArrayVar(&c.workloadsBefore, "workloads-before", nil, "`path` of the workloads before the change, if they change too (repeatable)")
	cmd.Flags().StringVar(&c.cluster, "cluster", "", "plan only the cluster of this `name`, or namespace/name")
	c.pools.add(cmd)
	addOutput(cmd, &c.output, outputMarkdown, outputGitHub)
	addFailOn(cmd, &c.failOn, failReplace)
	return cmd
}

func (c *planCommand) run(ctx context.Context, before, after string) error {
	pools, err := c.pools.options(ctx, c.files)
	if err != nil {
		return err
	}
	input := func(paths ...string) plan.Input { return plan.Input(c.files.Input(paths...)) }
	opts := plan.Options{
		Workloads: input(c.workloads...), WorkloadsBefore: input(c.workloadsBefore...), Cluster: c.cluster,
		Policy: pools.Policy, StartupTaints: pools.StartupTaints, OS: pools.OS, KairosFormat: kairos.Format(pools.Format),
	}
	for _, t := range pools.InstanceTypes {
		opts.InstanceTypes = append(opts.InstanceTypes, plan.InstanceType(t))
	}
	result, err := plan.Analyze(ctx, input(before), input(after), opts)
	if err != nil {
		return err
	}
	return c.write(result)
}

func (c *planCommand) write(result plan.Report) error {
	failed := verdict(printers.PlanFindings(result), c.failOn)
	if failsOn(c.failOn, failReplace) && slices.ContainsFunc(result.Pools, func(p plan.Pool) bool { return p.Action.Disruptive() }) {
		failed = errFindings
	}
	switch c.output {
	case outputJSON:
		return errors.Join(printers.WriteJSON(c.out, result), failed)
	case outputMarkdown:
		printers.PlanMarkdown(c.out, result, failed == nil)
	case outputGitHub:
		printers.PlanGitHub(c.out, result)
	default:
		printers.PlanText(c.out, c.style, result)
	}
	return failed
}
