package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/config"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

var (
	systems          = []string{nodepool.Talos, nodepool.Kairos}
	bootstrapFormats = []string{
		string(kairos.FormatCAPIV1Beta2), string(kairos.FormatCAPIV1Beta1), string(kairos.FormatCloudConfig),
		string(talos.FormatV1Alpha1), string(talos.FormatV1_14),
	}
)

// poolFlags are the flags of every command that reads pools.
type poolFlags struct {
	syncLabels, allowKeys, reserveKeys, startupTaints []string
	os, format, instanceTypes                         string
	// changed reports whether a flag was given, even if empty.
	changed func(name string) bool
}

func (f *poolFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.changed = flags.Changed
	// A pattern may hold a comma, so only keys are split at them.
	flags.StringArrayVar(&f.syncLabels, "sync-label", nil, "`regexp` of your Cluster API's --additional-sync-machine-labels (repeatable)")
	flags.StringSliceVar(&f.allowKeys, "allow-key", nil, "accept this label or taint `key`, or domain/*, though it is reserved (repeatable)")
	flags.StringSliceVar(&f.reserveKeys, "reserve-key", nil, "refuse this label or taint `key`, or domain/* (repeatable)")
	flags.StringSliceVar(&f.startupTaints, "startup-taint", nil, "`key` of a taint that is removed once a node is ready (repeatable)")
	flags.StringVar(&f.instanceTypes, "instance-types", "", "`file` of instanceTypes: [{name, capacity, labels, price}], priced by the hour")
	addChoice(cmd, &f.os, "os", "", "take every pool to run this OS", systems...)
	addChoice(cmd, &f.format, "format", "", "format of the bootstrap config; only render uses the talos ones", bootstrapFormats...)
}

func (f *poolFlags) asOptions() config.Options {
	return config.Options{
		SyncLabels: f.syncLabels, AllowKeys: f.allowKeys, ReserveKeys: f.reserveKeys, StartupTaints: f.startupTaints,
		OS: f.os, Format: f.format, InstanceTypes: f.instanceTypes,
	}
}

// with returns a copy of the flags that has the options' values.
func (f *poolFlags) with(o config.Options) *poolFlags {
	set := *f
	set.syncLabels, set.allowKeys, set.reserveKeys, set.startupTaints = o.SyncLabels, o.AllowKeys, o.ReserveKeys, o.StartupTaints
	set.os, set.format, set.instanceTypes = o.OS, o.Format, o.InstanceTypes
	return &set
}

func (f *poolFlags) policy() (policy bootstrap.Policy, err error) {
	var errs field.ErrorList
	if policy.Labels, errs = labels.NewPolicy(labels.Options{SyncLabels: f.syncLabels, AllowKeys: f.allowKeys, ReserveKeys: f.reserveKeys}); errs == nil {
		policy.Taints, errs = taints.NewPolicy(taints.Options{AllowKeys: f.allowKeys, ReserveKeys: f.reserveKeys})
	}
	for _, key := range f.startupTaints {
		errs = append(errs, rules.CheckKey(rules.PolicyOption, key, field.NewPath("startupTaints"))...)
	}
	var all []error
	for _, err := range errs {
		option, _, _ := strings.Cut(err.Field, "[")
		flag := map[string]string{"syncLabels": "--sync-label", "allowKeys": "--allow-key", "reserveKeys": "--reserve-key", "startupTaints": "--startup-taint"}[option]
		cause, fix := rules.Explain(err)
		all = append(all, fmt.Errorf("%s: %s; %s", flag, cause, fix))
	}
	return policy, errors.Join(all...)
}

func (f *poolFlags) isTalosFormat() bool { return strings.HasPrefix(f.format, nodepool.Talos) }

func (f *poolFlags) options(ctx context.Context, files *manifest.Reader) (nodepool.Options, error) {
	policy, err := f.policy()
	opts := nodepool.Options{Policy: policy, OS: f.os, Format: f.format, StartupTaints: f.startupTaints, Now: time.Now()}
	if f.isTalosFormat() { // only render has a use for it
		opts.Format = ""
	}
	all := []error{err}
	if f.instanceTypes != "" || f.changed("instance-types") {
		documents, err := files.Read(ctx, f.instanceTypes)
		if err == nil {
			opts.InstanceTypes, err = instancetype.Read(manifest.FileName(f.instanceTypes), documents)
		}
		all = append(all, err)
	}
	return opts, errors.Join(all...)
}

// everyPathHasAPool catches a mistyped path among good ones. A template that is in
// a file of its own counts for its pool.
func everyPathHasAPool(contents *manifest.Contents, fleet *nodepool.Fleet) error {
	var errs []error
	for _, path := range contents.PathsWithout(fleet.Files.UnsortedList()) {
		var documents []*manifest.Document
		if len(fleet.Pools) == 0 { // or else they may be another path's
			documents = contents.Documents
		}
		errs = append(errs, source.NoPoolIn(path, documents...))
	}
	return contents.Explain(errors.Join(errs...))
}

// Further output formats, for CI.
const (
	outputMarkdown = "markdown"
	outputGitHub   = "github"
)

// The values of --fail-on.
const (
	failNever   = "never"
	failError   = "error"
	failWarning = "warning"
	failReplace = "replace"
)

func addFailOn(cmd *cobra.Command, value *string, further ...string) {
	*value = failError
	failOnChoice(value, further...).add(cmd, "fail-on", "", "what gives exit code 1, with commas between several")
}

func failOnChoice(value *string, further ...string) choice {
	return choice{value, append([]string{failNever, failError, failWarning}, further...), true}
}

func failsOn(failOn, level string) bool { return slices.Contains(strings.Split(failOn, ","), level) }

// failureFor returns errFindings if any finding is at or above one of the levels.
func failureFor(findings report.Findings, failOn string) error {
	if failOn != failNever && findings.Count(report.Error) > 0 || failsOn(failOn, failWarning) && findings.Count(report.Warning) > 0 {
		return errFindings
	}
	return nil
}

type findingsResult struct {
	Findings report.Findings `json:"findings"`
}

// unreadable also prints input errors in the requested output format, since a program that parses the output may
// never see stderr. It returns err.
func (s *streams) unreadable(cmd *cobra.Command, output string, err error) error {
	inFolder := func(fault *manifest.Error) bool { return fault.InFolder }
	if cmd.Flags().Lookup("exclude") != nil && slices.ContainsFunc(manifest.Errors(err), inFolder) {
		err = fmt.Errorf("%w\nA file that holds no pool and no workload can be left out with --exclude", err)
	}
	switch findings := manifest.Findings(err); {
	case len(findings) == 0:
	case output == outputJSON:
		return errors.Join(err, printers.WriteJSON(s.out, findingsResult{findings}))
	case output == outputMarkdown:
		printers.FindingsMarkdown(s.out, findings, cmd.Name(), false, "the input cannot be read")
	case output == outputGitHub:
		printers.FindingsGitHub(s.out, findings)
	}
	return err
}
