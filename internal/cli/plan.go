package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/plan"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/config"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/simulate"
)

type planCommand struct {
	inputFlags
	against, output, failOn string
}

func newPlanCommand(s *streams) *cobra.Command {
	c := &planCommand{inputFlags: inputFlags{streams: s}}
	cmd := &cobra.Command{
		Use:   "plan {BEFORE AFTER | --against REF [PATH...]}",
		Short: "Say what a pool change does to nodes and workloads",
		Long: `Compare two versions of your pools: which change in place, which have their nodes
replaced, and which field causes it. With --workloads, also say what would stop
running, and whether the nodes can be drained. Nothing is applied.

BEFORE and AFTER are each a PATH. With --against, AFTER is the PATHs in the work
tree, and BEFORE the same in git. Without a PATH, the clusters in nodekit.yaml are
planned; without that file, --against takes the current folder.

Only AFTER is validated. An error gives exit code 1; with --fail-on replace, so
does a pool whose action is replace, delete or unknown.
` + pathHelp,
		Example: `  # What does this branch do?
  nodekit plan --against origin/main pools/ --workloads manifests/

  # What would these files do to a running cluster?
  nodekit plan cluster:mgmt pools/ -n tenant-acme --workloads cluster:prod

  # Fail if nodes would be replaced or deleted
  nodekit plan old.yaml new.yaml --fail-on replace

  # Write a pull request comment
  nodekit plan --against origin/main pools/ -o markdown > comment.md`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("against") && c.against == "":
				return usageError(cmd, errors.New("--against needs a ref, such as origin/main"))
			case c.against != "" || len(args) == 0:
				c.given.Pools = args
			case len(args) == 2:
				c.given.Before, c.given.Pools = args[:1], args[1:]
			default:
				return argsBetween(2, 2)(cmd, args)
			}
			return s.unreadable(cmd, c.output, c.run(cmd.Context()))
		},
	}
	addWorkloads(cmd, &c.given.Workloads)
	cmd.Flags().StringArrayVar(&c.given.WorkloadsBefore, "workloads-before", nil, "`path` of the workloads before the change, if they change too (repeatable)")
	cmd.Flags().StringVar(&c.given.Options.Cluster, "cluster", "", "plan only this cluster: its `name` in the pools or in nodekit.yaml, or namespace/name")
	cmd.Flags().StringVar(&c.against, "against", "", "take BEFORE from git, at the merge base of this `ref` and HEAD")
	c.add(cmd)
	addOutput(cmd, &c.output, outputMarkdown, outputGitHub)
	addFailOn(cmd, &c.failOn, failReplace)
	return cmd
}

// clusterPlan is one cluster's part of a combined result.
type clusterPlan struct {
	Name string `json:"name"`
	plan.Report
}

// planResult is the command's JSON.
type planResult struct {
	plan.Report
	Clusters []clusterPlan `json:"clusters,omitempty"`
}

func (c *planCommand) run(ctx context.Context) error {
	settings, err := c.readConfig(ctx)
	if err != nil {
		return err
	}
	if len(c.given.Pools)+len(settings.Clusters) == 0 {
		if c.against == "" {
			return argsBetween(2, 2)(c.cmd, nil)
		}
		c.given.Pools = []string{"."}
	}
	targets, err := c.targets(ctx, settings)
	if err != nil {
		return err
	}
	base, err := c.mergeBase(ctx, settings, targets)
	if err != nil {
		return err
	}
	var dropped report.Findings
	if base.Tree != nil {
		defer base.Close()
		dropped = base.droppedPools(settings)
	}

	combined, all := newCombiner(settings, targets, c.output), plan.Report{Pools: []plan.Pool{}}
	var clusters []clusterPlan
	var costs costSum
	var errs []error
	for _, t := range targets {
		result, err := c.analyze(ctx, t, base)
		var fromGit report.Findings
		if err == nil && c.usesGit(t) {
			fromGit, err = base.checkComparison(ctx, t, result.Pools)
		}
		errs = append(errs, t.explain(err))
		findings, coverage := combined.add(t, append(printers.PlanFindings(result), fromGit...).Sorted(), printers.PlanCoverage(result))
		if len(targets) == 1 {
			all = result
			all.Pools = []plan.Pool{}
		}
		for _, pool := range result.Pools {
			pool.Name = combined.poolName(t, pool.Name)
			all.Pools = append(all.Pools, pool)
		}
		all.HourlyCost = costs.add(result, func(pool string) string { return combined.poolName(t, pool) })
		if t.Name != "" {
			clusters = append(clusters, clusterPlan{t.Name, withFindings(result, findings, coverage)})
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	findings, coverage := combined.result(dropped...)
	return c.write(withFindings(all, findings, coverage), clusters, c.failOnWith(c.failOn, settings))
}

// usesGit is false of a target that has its own BEFORE, unless --against overrides it.
func (c *planCommand) usesGit(t target) bool { return len(t.Before) == 0 || c.against != "" }

// mergeBase returns the zero value if no target uses git.
func (c *planCommand) mergeBase(ctx context.Context, settings *config.Config, targets []target) (mergeBase, error) {
	i := slices.IndexFunc(targets, c.usesGit)
	if i < 0 {
		return mergeBase{}, nil
	}
	ref := cmp.Or(c.against, settings.Against)
	if ref == "" {
		return mergeBase{}, usageError(c.cmd, fmt.Errorf("the cluster %s of %s has nothing to be compared with: give --against REF", targets[i].Name, settings.File))
	}
	return openMergeBase(ctx, ref, targets[i].Pools)
}

func (c *planCommand) analyze(ctx context.Context, t target, base mergeBase) (_ plan.Report, err error) {
	if len(t.WorkloadsBefore) > 0 && len(t.Workloads) == 0 {
		return plan.Report{}, usageError(c.cmd, errors.New("--workloads-before needs --workloads"))
	}
	in := planInputs{
		before: t.poolFiles.Input(t.Before...), after: t.poolFiles.Input(t.Pools...),
		workloadsBefore: t.workloadFiles.Input(t.WorkloadsBefore...), workloads: t.workloadFiles.Input(t.Workloads...),
	}
	if c.usesGit(t) {
		if in, err = base.inputs(t); err != nil {
			return plan.Report{}, err
		}
	}
	pools := t.options
	opts := plan.Options{
		Workloads: plan.Input(in.workloads), WorkloadsBefore: plan.Input(in.workloadsBefore), Cluster: t.Options.Cluster,
		Policy: pools.Policy, StartupTaintKeys: pools.StartupTaints, OS: pools.OS, KairosFormat: kairos.Format(pools.Format),
	}
	for _, t := range pools.InstanceTypes {
		opts.InstanceTypes = append(opts.InstanceTypes, plan.InstanceType(t))
	}
	return plan.Analyze(ctx, plan.Input(in.before), plan.Input(in.after), opts)
}

// withFindings returns a plan with other findings and coverage.
func withFindings(p plan.Report, findings report.Findings, coverage report.Coverage) plan.Report {
	p.Findings = make([]plan.Finding, len(findings))
	for i, f := range findings {
		p.Findings[i] = plan.Finding{
			Severity: plan.Severity(f.Severity), Rule: f.Rule, Pool: f.Pool, Object: f.Object,
			Field: f.Field, File: f.File, Line: f.Line, Message: f.Message, Fix: f.Fix, GroupKey: f.Cause,
		}
	}
	p.Coverage = plan.Coverage{Pools: coverage.Pools, Workloads: coverage.Workloads, Skipped: make([]plan.Skipped, len(coverage.Skipped))}
	for i, skipped := range coverage.Skipped {
		p.Coverage.Skipped[i] = plan.Skipped(skipped)
	}
	return p
}

func (c *planCommand) write(result plan.Report, clusters []clusterPlan, failOn string) error {
	failed := failureFor(printers.PlanFindings(result), failOn)
	if failsOn(failOn, failReplace) && slices.ContainsFunc(result.Pools, func(p plan.Pool) bool { return p.Action.Disruptive() }) {
		failed = errFindings
	}
	switch c.output {
	case outputJSON:
		return errors.Join(failed, printers.WriteJSON(c.out, planResult{result, clusters}))
	case outputMarkdown:
		printers.PlanMarkdown(c.out, result, failed == nil)
	case outputGitHub:
		printers.PlanGitHub(c.out, result)
	default:
		printers.PlanText(c.out, c.style, result)
	}
	return failed
}

// costSum adds up the plans of several clusters.
type costSum struct {
	plan.Cost
	known bool
}

// add returns the sum so far, which is nil until some cluster has a cost.
func (s *costSum) add(result plan.Report, name func(pool string) string) *plan.Cost {
	if cost := result.HourlyCost; cost != nil {
		s.known, s.Before, s.After = true, simulate.RoundCost(s.Before+cost.Before), simulate.RoundCost(s.After+cost.After)
		for _, pool := range cost.UnpricedPools {
			s.UnpricedPools = append(s.UnpricedPools, name(pool))
		}
	} else {
		for _, pool := range result.Pools {
			s.UnpricedPools = append(s.UnpricedPools, name(pool.Name))
		}
	}
	if !s.known {
		return nil
	}
	return &s.Cost
}
