package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
)

type scheduleCommand struct {
	inputFlags
	output          string
	groupRejections bool
}

var errNoPaths = errors.New("both --pools and --workloads are needed")

func newScheduleCommand(s *streams) *cobra.Command {
	c := &scheduleCommand{inputFlags: inputFlags{streams: s, withNodes: true}}
	cmd := &cobra.Command{
		Use:   "schedule --pools PATH --workloads PATH...",
		Short: "Say which pool takes each workload",
		Long: `Simulate placing workloads on pools: which pool takes each pod, which of its
preferences go unmet, how many nodes that needs, and why any pod has no place.
Each pool starts with its minimum of empty nodes and may grow to its maximum.
Without --pools, a cluster in nodekit.yaml is used.

A pod that has no place gives exit code 1.
` + pathHelp,
		Example: `  nodekit schedule --pools pools/ --workloads manifests/
  helm template ./shop | nodekit schedule --pools pools/ --workloads - -o json
  kubectl get nodes,pods -A -o yaml | nodekit schedule --pools - --workloads job.yaml
  nodekit schedule --pools cluster:prod --workloads job.yaml`,
		RunE: func(cmd *cobra.Command, further []string) error {
			if len(further) > 0 && len(c.given.Workloads) == 0 {
				return usageError(cmd, errNoPaths)
			}
			c.given.Workloads = append(c.given.Workloads, further...)
			return s.unreadable(cmd, c.output, c.run(cmd.Context()))
		},
	}
	cmd.Flags().StringArrayVar(&c.given.Pools, "pools", nil, "`path` of the pools, or of Nodes with their pods (repeatable)")
	addWorkloads(cmd, &c.given.Workloads)
	cmd.Flags().StringVar(&c.given.Options.Cluster, "cluster", "", "use only this cluster: its `name` in the pools or in nodekit.yaml, or namespace/name")
	cmd.Flags().BoolVar(&c.groupRejections, "group-rejections", false, "with -o json, list the pools that reject a workload by reason, not one by one")
	c.add(cmd)
	addOutput(cmd, &c.output)
	return cmd
}

func (c *scheduleCommand) run(ctx context.Context) error {
	settings, err := c.readConfig(ctx)
	if err != nil {
		return err
	}
	targets, err := c.targets(ctx, settings)
	switch {
	case err != nil:
		return err
	case len(targets) > 1:
		return usageError(c.cmd, fmt.Errorf("%s lists several clusters; choose one with --cluster", settings.File))
	case len(targets) == 0 || len(targets[0].Workloads) == 0:
		return usageError(c.cmd, errNoPaths)
	}
	in, inputs, err := readSchedule(ctx, targets[0])
	if err != nil {
		return err
	}
	unchecked, warnings := manifest.ListUnchecked(inputs)
	in.Fleet.Unchecked = append(in.Fleet.Unchecked, unchecked...)
	in.Brief = c.output != outputJSON
	schedule, err := simulate.Schedule(ctx, in)
	if err != nil {
		return err
	}
	manifest.NewTracer(inputs...).Trace(schedule.Findings)
	combined := newCombiner(settings, targets, c.output)
	combined.add(targets[0], append(schedule.Findings, warnings...), schedule.Coverage)
	schedule.Findings, schedule.Coverage = combined.result()
	result := failureFor(schedule.Findings, failError)
	if schedule.Unplaced() > 0 {
		result = errFindings
	}
	if c.output == outputJSON {
		return errors.Join(printers.ScheduleJSON(ctx, c.out, schedule, c.groupRejections), result)
	}
	printers.ScheduleText(c.out, c.style, schedule)
	return result
}

func readSchedule(ctx context.Context, t target) (in simulate.Input, inputs []*manifest.Contents, err error) {
	workloads, err := t.workloadFiles.Load(ctx, t.Workloads...)
	if err != nil {
		return in, nil, err
	}
	pools, beside := workloads, []*manifest.Document(nil)
	if !readsOneDump(t) {
		if pools, err = t.poolFiles.Load(ctx, t.Pools...); err != nil {
			return in, nil, err
		}
		beside = pools.Documents
	}
	fleet, err := t.fleetIn(pools, workloads.Documents...)
	if err != nil {
		return in, nil, err
	}
	cluster, err := nodepool.ChooseCluster(fleet.Pools, t.Options.Cluster)
	if err != nil {
		return in, nil, err
	}
	in.Fleet = fleet.Of(cluster)
	if in.Nodes, err = simulate.ReadNodes(pools.Documents, in.Fleet.Pools); err != nil {
		return in, nil, err
	}
	// Beside Nodes, a path may hold only their pods.
	if len(in.Nodes.Files) == 0 {
		err = everyPathHasAPool(pools, fleet)
	}
	if err := errors.Join(err, simulate.CheckPools(in.Fleet.Pools)); err != nil {
		return in, nil, err
	}
	in.Workloads, err = workload.ReadPaths(ctx, workloads, workload.Options{Nodes: in.Nodes.Names, Beside: beside})
	return in, []*manifest.Contents{pools, workloads}, err
}

// readsOneDump reports whether the pools and the workloads are the same files, read in the same way.
// A large dump then takes half the time and memory.
func readsOneDump(t target) bool {
	isFile := func(path string) bool { return path != "-" && !manifest.IsCluster(path) }
	return len(t.Pools) == 1 && slices.Equal(t.Pools, t.Workloads) && isFile(t.Pools[0]) && t.Options.Namespace == ""
}

func addWorkloads(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "workloads", nil, "`path` of the workloads that run on the pools (repeatable)")
}
