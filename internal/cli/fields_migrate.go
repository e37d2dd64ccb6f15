package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/fields"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/ssa"
)

type migrateCommand struct {
	*streams
	cluster                kubectlFlags
	options                ssa.Options
	selection              fields.Selection
	strategy, last, output string
	allNamespaces, write   bool
}

func newMigrateCommand(s *streams) *cobra.Command {
	c := &migrateCommand{streams: s, strategy: string(ssa.StrategySelective)}
	cmd := &cobra.Command{
		Use:   "migrate TYPE [NAME] --from MANAGER --to MANAGER",
		Short: "Move fields to a new manager, so that its applies can remove them",
		Long: `Move the ownership of fields to a manager that uses server-side apply. No value
changes, and without --write nothing is written. Without NAME it migrates every
object of the type that the selector matches. Running it again is safe.

Strategies:
  selective  moves what you last wrote, and leaves other writers their fields
  whole      moves all that the old name owns, whoever wrote it
  orphan     leaves the spec with no owner, as Cluster API v1.12 does`,
		Example: `  nodekit fields migrate deploy web --from kubectl-create --to ci --last web.yaml
  nodekit fields migrate cm -l app=web --from kubectl-client-side-apply --to ci --write
  nodekit fields migrate kubeadmconfigs -A --to capi-machineset --strategy orphan`,
		Args: argsBetween(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.complete(len(args) == 2, cmd.Flags().Changed); err != nil {
				return usageError(cmd, err)
			}
			last, err := c.readLast(cmd.Context())
			if err != nil {
				return c.unreadable(cmd, c.output, err)
			}
			return c.run(cmd.Context(), args, last)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.options.From, "from", nil, "`manager` to take fields from; may be repeated")
	flags.StringVar(&c.options.Manager, "to", "", "`manager` that will apply the spec")
	flags.StringVar(&c.options.MetadataManager, "metadata-manager", "", "`manager` that will apply labels and annotations (default --to)")
	flags.StringVar(&c.last, "last", "", "`file` that you last wrote (default the last-applied annotation)")
	addChoice(cmd, &c.strategy, "strategy", "", "how to migrate", string(ssa.StrategySelective), string(ssa.StrategyWhole), string(ssa.StrategyOrphan))
	flags.BoolVar(&c.write, "write", false, "write the plan instead of previewing it")
	flags.StringArrayVar(&c.options.SpecAnnotations, "spec-annotation", nil, "annotation `key` to keep from --metadata-manager; may be repeated")
	flags.StringVar(&c.options.TriggerLabel, "trigger-label", "", "label `key` by which orphan knows an old object (default Cluster API's)")
	flags.BoolVar(&c.options.Offline, "offline", false, "send no dry run; selective may then leave a stale field")
	flags.StringVarP(&c.selection.Selector, "selector", "l", "", "label selector")
	flags.BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	flags.Int64Var(&c.selection.PageSize, "chunk-size", 100, "objects to list at a time")
	c.cluster.add(cmd)
	addOutput(cmd, &c.output)
	return cmd
}

// complete fills in Cluster API's names, and returns every fault of the flags.
func (c *migrateCommand) complete(named bool, given func(flag string) bool) error {
	o := &c.options
	o.Strategy = ssa.Strategy(c.strategy)
	var errs []error
	refuse := func(when bool, message string) {
		if when {
			errs = append(errs, errors.New(message))
		}
	}
	refuse(named && (c.selection.Selector != "" || c.allNamespaces), "give a NAME, or --selector and --all-namespaces, but not both")
	refuse(c.allNamespaces && c.cluster.namespace != "", "give --namespace or --all-namespaces, but not both")
	// An unset shell variable must not widen a write, or change what it is based on.
	refuse(given("selector") && c.selection.Selector == "", "--selector is empty; leave it out to migrate every object")
	refuse(given("last") && c.last == "", "--last is empty; leave it out to use the last-applied annotation")
	refuse(!named && c.last != "", "--last is for one object: give its NAME")
	refuse(c.last != "" && o.Strategy != ssa.StrategySelective, "only --strategy selective reads --last")
	refuse(o.TriggerLabel != "" && o.Strategy != ssa.StrategyOrphan, "only --strategy orphan reads --trigger-label")
	refuse(c.selection.PageSize < 0, "--chunk-size must not be negative")
	if _, err := labels.Parse(c.selection.Selector); err != nil {
		errs = append(errs, fmt.Errorf("--selector: %w", err))
	}

	machineSet := ssa.MachineSetOptions(o.Strategy)
	o.SpecAnnotations, o.InProgressAnnotation = append(o.SpecAnnotations, machineSet.SpecAnnotations...), machineSet.InProgressAnnotation
	for _, preset := range []ssa.Options{machineSet, ssa.KubeadmControlPlaneOptions(o.Strategy)} {
		if o.Strategy != ssa.StrategyOrphan || o.Manager != preset.Manager {
			continue
		}
		if o.From == nil {
			o.From = preset.From
		}
		if o.MetadataManager == "" {
			o.MetadataManager = preset.MetadataManager
		}
	}
	_, faults := ssa.NewMigrator(*o)
	return errors.Join(append(errs, inFlagNames(faults)...)...)
}

// inFlagNames words the faults of ssa.Options for someone who typed flags.
func inFlagNames(faults field.ErrorList) (errs []error) {
	flagOf := map[string]string{
		"From": "--from", "Manager": "--to", "MetadataManager": "--metadata-manager",
		"SpecAnnotations": "--spec-annotation", "TriggerLabel": "--trigger-label",
	}
	for _, fault := range faults {
		option, _, _ := strings.Cut(fault.Field, "[")
		errs = append(errs, fmt.Errorf("%s: %s", flagOf[option], fault.ErrorBody()))
	}
	return errs
}

func (c *migrateCommand) readLast(ctx context.Context) (*unstructured.Unstructured, error) {
	if c.last == "" {
		return nil, nil
	}
	c.files.Whole = true
	documents, err := c.files.Read(ctx, c.last)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("--last %s holds %s; it must hold the one that you last wrote", c.last, report.Plural(len(documents), "object"))
	}
	last, err := fields.Read(documents[0])
	if err == nil && (last.GetAPIVersion() == "" || last.GetKind() == "") {
		return nil, fmt.Errorf("--last %s is not a manifest: it must state its apiVersion and kind", c.last)
	}
	return last, err
}

func (c *migrateCommand) run(ctx context.Context, args []string, last *unstructured.Unstructured) error {
	resource, namespace, err := c.cluster.find(ctx, args[0])
	if err != nil {
		return err
	}
	named, text := len(args) == 2, c.output == outputText
	m := &fields.Migration{Resource: resource, Options: c.options, Last: last, Write: c.write, Keep: !text}
	m.Done = func(n int, o fields.Outcome) {
		if !named {
			fmt.Fprintf(c.err, "[%d] %s: %s\n", n, report.Safe(o.Object), o.Action)
		}
		// Among many objects, the line above says enough about one that needs nothing.
		if text && (named && o.Action != fields.Failed || !named && o.Action != fields.Unchanged) {
			o.WriteText(c.out, c.style)
		}
	}

	if named {
		var obj *unstructured.Unstructured
		if obj, err = resource.Get(ctx, namespace, args[1]); err != nil {
			return err
		}
		if err = m.One(ctx, obj); err != nil && m.Fix(err) != "" {
			err = fmt.Errorf("%w\n  fix: %s", err, m.Fix(err))
		}
	} else {
		if !c.allNamespaces {
			c.selection.Namespace = namespace
		}
		err = m.All(ctx, c.selection)
	}

	// What was done is told even when the run was cut short.
	result := m.Result()
	if !text {
		err = errors.Join(err, printers.WriteJSON(c.out, result))
	} else if err == nil || !named && m.Count() > 0 {
		result.WriteSummary(c.out)
	}
	if err == nil && result.Summary[fields.Failed] > 0 {
		return errFindings
	}
	return err
}
