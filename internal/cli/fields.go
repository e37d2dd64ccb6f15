package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/fields"
	"github.com/nodekit/nodekit/internal/kubeconfig"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/printers"
)

func newFieldsCommand(s *streams) *cobra.Command {
	return groupCommand("fields", "Explain and migrate server-side apply's field ownership", newExplainCommand(s), newMigrateCommand(s))
}

// kubectlFlags choose a cluster and a namespace as kubectl's do.
type kubectlFlags struct {
	kubeconfig, context, namespace string
	timeout                        time.Duration
}

func (f *kubectlFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default $KUBECONFIG or ~/.kube/config)")
	cmd.Flags().StringVar(&f.context, "context", "", "kubeconfig context")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "namespace (default the context's)")
	cmd.Flags().DurationVar(&f.timeout, "request-timeout", 30*time.Second, "time to wait for each request")
}

func (f *kubectlFlags) find(ctx context.Context, typeName string) (r *fields.Resource, namespace string, err error) {
	config, namespace, err := kubeconfig.Load(f.kubeconfig, f.context)
	if err != nil {
		return nil, "", err
	}
	config.Timeout, config.UserAgent = f.timeout, "nodekit/"+currentVersion()
	r, err = fields.Find(ctx, config, typeName)
	return r, cmp.Or(f.namespace, namespace), err
}

type explainCommand struct {
	*streams
	cluster kubectlFlags
	output  string
}

func newExplainCommand(s *streams) *cobra.Command {
	c := &explainCommand{streams: s}
	cmd := &cobra.Command{
		Use:   "explain {FILE | TYPE NAME}",
		Short: "Show who owns each field, and what is in danger",
		Long: `Show each field's owners, the fields that are shared or that nobody owns, and
what an apply could delete or fail to delete. It prints paths, never values.
A FILE is a file, a folder or - for stdin.`,
		Example: `  nodekit fields explain deployment web -n shop
  kubectl get cm -o yaml --show-managed-fields | nodekit fields explain -`,
		Args: argsBetween(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				return c.explainLive(cmd.Context(), args[0], args[1])
			}
			c.files.Whole = true
			documents, err := c.files.Read(cmd.Context(), args[0])
			if err == nil && len(documents) == 0 {
				err = &manifest.Error{File: manifest.FileName(args[0]), Message: "this holds no object", Fix: "give the output of kubectl get -o yaml --show-managed-fields"}
			}
			if err != nil {
				return c.unreadable(cmd, c.output, err)
			}
			result, err := fields.ExplainDocuments(documents)
			return errors.Join(err, c.write(result))
		},
	}
	c.cluster.add(cmd)
	addOutput(cmd, &c.output)
	return cmd
}

func (c *explainCommand) explainLive(ctx context.Context, typeName, name string) error {
	resource, namespace, err := c.cluster.find(ctx, typeName)
	if err != nil {
		return err
	}
	obj, err := resource.Get(ctx, namespace, name)
	if err != nil {
		return err
	}
	result, err := fields.ExplainLive(obj)
	if err != nil {
		return err
	}
	return c.write(result)
}

func (c *explainCommand) write(result fields.Explanations) error {
	if c.output == outputJSON {
		return printers.WriteJSON(c.out, result)
	}
	result.WriteText(c.out, c.style)
	return nil
}
