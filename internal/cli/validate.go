package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/impact"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
)

type validateCommand struct {
	inputFlags
	output, failOn string
}

func newValidateCommand(s *streams) *cobra.Command {
	c := &validateCommand{inputFlags: inputFlags{streams: s}}
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check pools' labels, taints and fields",
		Long: `Check that each pool's labels and taints can reach its nodes, and that its fields
will be read as they were meant. A pool is a MachineDeployment, a MachinePool, a
Cluster's topology, a NodePool, or Cozystack's Kubernetes or KubernetesNodes.
Without a PATH, the clusters in nodekit.yaml are checked.
` + pathHelp,
		Example: `  nodekit validate pools/
  nodekit validate gpu.yaml --allow-key topology.kubernetes.io/zone
  helm template ./pool | nodekit validate - -o json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			c.given.Pools = paths
			return s.unreadable(cmd, c.output, c.run(cmd.Context()))
		},
	}
	c.add(cmd)
	addOutput(cmd, &c.output, outputMarkdown, outputGitHub)
	addFailOn(cmd, &c.failOn)
	return cmd
}

// clusterValidation is one cluster's part of a combined result.
type clusterValidation struct {
	Name string `json:"name"`
	report.Validation
}

// validateResult is the command's JSON.
type validateResult struct {
	report.Validation
	Clusters []clusterValidation `json:"clusters,omitempty"`
}

func (c *validateCommand) run(ctx context.Context) error {
	settings, err := c.readConfig(ctx)
	if err != nil {
		return err
	}
	if len(c.given.Pools)+len(settings.Clusters) == 0 {
		return argsBetween(1, -1)(c.cmd, nil)
	}
	targets, err := c.targets(ctx, settings)
	if err != nil {
		return err
	}
	combined, all := newCombiner(settings, targets, c.output), report.Validation{Pools: []report.ValidatedPool{}}
	var clusters []clusterValidation
	var errs []error
	for _, t := range targets {
		result, err := validate(ctx, t)
		errs = append(errs, t.explain(err))
		result.Findings, result.Coverage = combined.add(t, result.Findings, result.Coverage)
		all.Pools = append(all.Pools, result.Pools...)
		if t.Name != "" {
			clusters = append(clusters, clusterValidation{t.Name, result})
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	all.Findings, all.Coverage = combined.result()
	return c.write(all, clusters, failureFor(all.Findings, c.failOnWith(c.failOn, settings)))
}

func validate(ctx context.Context, t target) (report.Validation, error) {
	fleet, contents, err := t.load(ctx)
	if err == nil {
		err = everyPathHasAPool(contents, fleet)
	}
	if err != nil {
		return report.Validation{}, err
	}
	unchecked, warnings := manifest.ListUnchecked([]*manifest.Contents{contents})
	fleet.Unchecked = append(fleet.Unchecked, unchecked...)
	result := impact.Validate(fleet)
	manifest.NewTracer(contents).Trace(result.Findings)
	result.Findings = append(result.Findings, warnings...).Sorted()
	return result, nil
}

func (c *validateCommand) write(result report.Validation, clusters []clusterValidation, failed error) error {
	switch c.output {
	case outputJSON:
		return errors.Join(failed, printers.WriteJSON(c.out, validateResult{result, clusters}))
	case outputMarkdown:
		printers.ValidationMarkdown(c.out, result, failed == nil)
	case outputGitHub:
		printers.ValidationGitHub(c.out, result)
	default:
		printers.ValidationText(c.out, c.style, result)
	}
	return failed
}
