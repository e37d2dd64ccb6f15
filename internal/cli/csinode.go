package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
	"github.com/nodekit/nodekit/internal/syncservice"
)

func newCSINodeCommand(s *streams) *cobra.Command {
	return groupCommand("csinode", "Mirror CSINodes from a physical cluster to a virtual one (Kubeocean)",
		newCSINodeDiffCommand(s), newCSINodeSyncCommand(s))
}

// csinodeFlags are those that diff and sync share.
type csinodeFlags struct {
	physical, virtual  syncservice.Access
	clusterID, binding string
	qps                float32
	options            syncer.Options
	output             string
}

func (f *csinodeFlags) addTo(cmd *cobra.Command) {
	f.options.Workers, f.options.Resync = 1, 300*time.Second
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.physical.Kubeconfig, "physical-kubeconfig", "", "kubeconfig `file` of the physical cluster (required)")
	flags.StringVar(&f.physical.Context, "physical-context", "", "`name` of a context in that file")
	flags.StringVar(&f.virtual.Kubeconfig, "virtual-kubeconfig", "", "kubeconfig `file` of the virtual cluster (default: in-cluster)")
	flags.StringVar(&f.virtual.Context, "virtual-context", "", "`name` of a context in that file")
	flags.StringVar(&f.clusterID, "cluster-id", "", "the physical cluster's `ID` on the virtual Nodes (required)")
	flags.StringVar(&f.binding, "binding", "", "the ClusterBinding's `name` on the virtual Nodes (required)")
	flags.IntVar(&f.options.MaxMissingSources, "max-missing-sources", 0, "delete no mirror while more Nodes than this lack a source (default: half)")
	flags.BoolVar(&f.options.AllowMassDelete, "allow-mass-delete", false, "delete however many sources are missing")
	flags.DurationVar(&f.options.RequestTimeout, "request-timeout", 30*time.Second, "time limit of one request")
	flags.Float32Var(&f.qps, "qps", 0, "limit of requests a second to each cluster (default: none)")
	addOutput(cmd, &f.output)
}

// connect checks the flags, and then reads both clusters' credentials.
func (f *csinodeFlags) connect(cmd *cobra.Command) (id *csinode.Identity, physical, virtual *syncservice.Cluster, err error) {
	var faults []error
	check := func(ok bool, message string) {
		if !ok {
			faults = append(faults, errors.New(message))
		}
	}
	check(f.physical.Kubeconfig != "", "--physical-kubeconfig: Required value")
	id, errs := csinode.Kubeocean(f.clusterID, f.binding)
	for _, err := range errs {
		err.Field = map[string]string{"clusterID": "--cluster-id", "binding": "--binding"}[err.Field]
		faults = append(faults, err)
	}
	check(f.virtual.Context == "" || f.virtual.Kubeconfig != "", "--virtual-context needs --virtual-kubeconfig")
	check(f.options.Workers >= 1 && f.options.Workers <= 1000, "--workers must be from 1 to 1000")
	check(f.options.Resync >= time.Second, "--resync must be at least 1s")
	check(f.options.RequestTimeout > 0, "--request-timeout must be positive")
	// To a user 0 would mean "never delete", and to the syncer "the default".
	check(f.options.MaxMissingSources > 0 || !cmd.Flags().Changed("max-missing-sources"), "--max-missing-sources must be at least 1")
	check(f.options.MaxMissingSources == 0 || !f.options.AllowMassDelete, "--max-missing-sources and --allow-mass-delete exclude each other")
	check(f.qps >= 0, "--qps must not be negative")
	if len(faults) > 0 {
		return nil, nil, nil, usageError(cmd, errors.Join(faults...))
	}

	for _, access := range []*syncservice.Access{&f.physical, &f.virtual} {
		access.UserAgent, access.QPS = "nodekit/"+currentVersion(), f.qps
	}
	if physical, err = syncservice.Connect(f.physical); err != nil {
		return nil, nil, nil, fmt.Errorf("physical cluster: %w", err)
	}
	if virtual, err = syncservice.Connect(f.virtual); err != nil {
		if f.virtual.Kubeconfig == "" {
			err = fmt.Errorf("%w\nOutside a pod, give --virtual-kubeconfig", err)
		}
		return nil, nil, nil, fmt.Errorf("virtual cluster: %w", err)
	}
	return id, physical, virtual, nil
}

// runPass runs a single pass, and prints its result.
func (f *csinodeFlags) runPass(cmd *cobra.Command, s *streams, write bool) error {
	id, physical, virtual, err := f.connect(cmd)
	if err != nil {
		return err
	}
	// The result says everything that a log would.
	f.options.Logger = slog.New(slog.DiscardHandler)
	mirrors, errs := syncer.New(physical.Client, virtual.Client, id, f.options)
	if len(errs) > 0 {
		return errs.ToAggregate()
	}
	pass := mirrors.Diff
	if write {
		pass = mirrors.Once
	}
	outcome, err := pass(klog.NewContext(cmd.Context(), klog.Logger{}))
	if err != nil && len(outcome.Results) == 0 {
		return err
	}
	result := f.result(outcome, write, err == nil)
	if writeErr := result.write(s, f.output); writeErr != nil || err != nil {
		return cmp.Or(err, writeErr)
	}
	if !result.InStep {
		return errFindings
	}
	return nil
}

func newCSINodeDiffCommand(s *streams) *cobra.Command {
	var f csinodeFlags
	cmd := &cobra.Command{
		Use:   "diff",
		Short: "Show what sync would change",
		Long: `Compare the CSINode mirror of each virtual Node with its source in the physical
cluster. It only reads.

Exit codes: 0 in step, 1 out of step, 2 a cluster could not be read.`,
		Example: `  nodekit csinode diff --physical-kubeconfig physical.yaml \
    --virtual-kubeconfig virtual.yaml --cluster-id c1 --binding prod`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.runPass(cmd, s, false) },
	}
	f.addTo(cmd)
	return cmd
}

// csinodeServiceFlags are those of a sync that keeps running.
type csinodeServiceFlags struct {
	options             syncservice.Options
	leaderElect         bool
	logFormat, logLevel string
}

func newCSINodeSyncCommand(s *streams) *cobra.Command {
	var (
		f       csinodeFlags
		service = csinodeServiceFlags{logFormat: outputJSON, logLevel: "info"}
		once    bool
	)
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Keep the mirrors in step",
		Long: `Give each virtual Node a mirror of its physical node's CSINode, and keep it in
step until stopped. Only objects with this binding's labels are ever changed.

With --once it makes one pass and prints a summary.
Exit codes: 0 in step, 1 out of step, 2 a cluster could not be read.`,
		Example: `  nodekit csinode sync --once --physical-kubeconfig physical.yaml \
    --virtual-kubeconfig virtual.yaml --cluster-id c1 --binding prod

  # In a pod of the virtual cluster
  nodekit csinode sync --physical-kubeconfig /etc/physical/kubeconfig \
    --cluster-id c1 --binding prod --health-address :8081 --leader-elect`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			idle, why := []string{"output"}, "needs --once"
			if once {
				idle, why = []string{"resync", "health-address", "metrics-address", "leader-elect", "lease-name", "lease-namespace", "log-format", "log-level"}, "has no effect with --once"
			} else if !cmd.Flags().Changed("output") && !service.leaderElect {
				idle, why = []string{"lease-name", "lease-namespace"}, "needs --leader-elect"
			}
			for _, name := range idle {
				if cmd.Flags().Changed(name) {
					return usageError(cmd, fmt.Errorf("--%s %s", name, why))
				}
			}
			if once {
				return f.runPass(cmd, s, true)
			}
			return service.run(cmd, s, &f)
		},
	}
	f.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&once, "once", false, "make one pass, print a summary and end")
	flags.IntVar(&f.options.Workers, "workers", f.options.Workers, "mirrors to handle at once")
	flags.DurationVar(&f.options.Resync, "resync", f.options.Resync, "how often to compare every mirror again")
	flags.StringVar(&service.options.HealthAddress, "health-address", "", "`host:port` for /healthz and /readyz (default: off)")
	flags.StringVar(&service.options.MetricsAddress, "metrics-address", "", "`host:port` for Prometheus /metrics (default: off)")
	flags.BoolVar(&service.leaderElect, "leader-elect", false, "sync only while holding a Lease in the virtual cluster")
	flags.StringVar(&service.options.Lease, "lease-name", "", "`name` of that Lease (default: nodekit-csinode-BINDING)")
	flags.StringVar(&service.options.LeaseNamespace, "lease-namespace", "", "its `namespace` (default: the pod's or the context's)")
	addChoice(cmd, &service.logFormat, "log-format", "", "format of the log", outputJSON, outputText)
	addChoice(cmd, &service.logLevel, "log-level", "", "least level to log", "debug", "info", "warn", "error")
	return cmd
}

func (service csinodeServiceFlags) run(cmd *cobra.Command, s *streams, f *csinodeFlags) error {
	id, physical, virtual, err := f.connect(cmd)
	if err != nil {
		return err
	}
	opts := service.options
	if service.leaderElect {
		opts.Lease, opts.LeaseNamespace = cmp.Or(opts.Lease, "nodekit-csinode-"+f.binding), cmp.Or(opts.LeaseNamespace, virtual.Namespace)
		if faults := validation.IsDNS1123Subdomain(opts.Lease); len(faults) > 0 {
			return usageError(cmd, fmt.Errorf("give a valid --lease-name: %q: %s", opts.Lease, strings.Join(faults, "; ")))
		}
		if faults := validation.IsDNS1123Label(opts.LeaseNamespace); len(faults) > 0 {
			return usageError(cmd, fmt.Errorf("give a valid --lease-namespace: %q: %s", opts.LeaseNamespace, strings.Join(faults, "; ")))
		}
	}

	var level slog.Level
	if err := level.UnmarshalText([]byte(service.logLevel)); err != nil {
		return err
	}
	var handler slog.Handler = slog.NewJSONHandler(s.err, &slog.HandlerOptions{Level: level})
	if service.logFormat == outputText {
		handler = slog.NewTextHandler(s.err, &slog.HandlerOptions{Level: level})
	}
	f.options.Logger = slog.New(syncservice.WithoutCancellations{Handler: handler})
	klog.SetSlogLogger(f.options.Logger) // so that client-go's lines have the same format
	f.options.Logger.Info("Starting", "version", currentVersion(), "clusterID", f.clusterID, "binding", f.binding)
	return syncservice.Run(cmd.Context(), physical, virtual, id, f.options, opts)
}
