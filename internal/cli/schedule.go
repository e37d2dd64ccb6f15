package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
)

type scheduleCommand struct {
	*streams
	pools                    poolFlags
	poolPaths, workloadPaths []string
	cluster, output          string
}

func newScheduleCommand(s *streams) *cobra.Command {
	c := &scheduleCommand{streams: s}
	cmd := &cobra.Command{
		Use:   "schedule --pools PATH --workloads PATH...",
		Short: "Say which pool takes each workload",
		Long: `Place workloads on pools, offline: which pool takes each pod, what the pod gives
up there, how many nodes that needs, and why any pod has no place. Each pool
starts with its minimum of empty nodes and may grow to its maximum.
A PATH is a file, a folder or - for stdin. Unplaced pods give exit code 1.`,
		Example: `  nodekit schedule --pools pools/ --workloads manifests/
  helm template ./shop | nodekit schedule --pools pools/ --workloads - -o json
  kubectl get nodes,pods -A -o yaml | nodekit schedule --pools - --workloads job.yaml`,
		RunE: func(cmd *cobra.Command, further []string) error {
			if len(c.poolPaths) == 0 || len(c.workloadPaths) == 0 {
				return usageError(cmd, errors.New("both --pools and --workloads are needed"))
			}
			c.workloadPaths = append(c.workloadPaths, further...)
			return s.unreadable(cmd, c.output, c.run(cmd.Context()))
		},
	}
	cmd.Flags().StringArrayVar(&c.poolPaths, "pools", nil, "`path` of the pools, or of Nodes with their pods (repeatable)")
	addWorkloads(cmd, &c.workloadPaths)
	cmd.Flags().StringVar(&c.cluster, "cluster", "", "use the pools of the cluster of this `name`, or namespace/name")
	c.pools.add(cmd)
	addOutput(cmd, &c.output)
	return cmd
}

func (c *scheduleCommand) run(ctx context.Context) error {
	in, err := c.read(ctx)
	if err != nil {
		return err
	}
	in.Brief = c.output != outputJSON
	schedule, err := simulate.Schedule(ctx, in)
	if err != nil {
		return err
	}
	result := verdict(schedule.Findings, failError)
	if schedule.Unplaced() > 0 {
		result = errFindings
	}
	if c.output == outputJSON {
		return errors.Join(printers.WriteJSON(c.out, schedule), result)
	}
	printers.ScheduleText(c.out, c.style, schedule)
	return result
}

func (c *scheduleCommand) read(ctx context.Context) (in simulate.Input, err error) {
	workloads, err := c.files.Read(ctx, c.workloadPaths...)
	if err != nil {
		return in, err
	}
	fleet, documents, err := c.readPools(ctx, &c.pools, c.poolPaths, workloads...)
	if err != nil {
		return in, err
	}
	cluster, err := nodepool.ChooseCluster(fleet.Pools, c.cluster)
	if err != nil {
		return in, err
	}
	in.Fleet = fleet.Of(cluster)
	if in.Nodes, err = simulate.ReadNodes(documents, in.Fleet.Pools); err != nil {
		return in, err
	}
	// Beside Nodes, a path may hold only their pods.
	if len(in.Nodes.Files) == 0 {
		err = everyPathHasAPool(c.poolPaths, fleet)
	}
	if err := errors.Join(err, simulate.CheckPools(in.Fleet.Pools)); err != nil {
		return in, err
	}
	in.Workloads, err = workload.ReadPaths(ctx, c.workloadPaths, workloads, workload.Options{Nodes: in.Nodes.Names, Beside: documents})
	return in, err
}

func addWorkloads(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "workloads", nil, "`path` of rendered manifests, or of kubectl get -o yaml output (repeatable)")
}
