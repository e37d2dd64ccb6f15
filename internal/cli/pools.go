package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/fleet"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

// poolFlags are the flags of every command that reads pools.
type poolFlags struct {
	syncLabels, allowKeys, reserveKeys []string
	os, format                         string
}

func (f *poolFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	// A pattern may hold a comma, so only keys are split at them.
	flags.StringArrayVar(&f.syncLabels, "sync-label", nil, "`regexp` of further label keys that Cluster API syncs (repeatable)")
	flags.StringSliceVar(&f.allowKeys, "allow-key", nil, "owned or reserved `key`, or domain/*, to accept (repeatable)")
	flags.StringSliceVar(&f.reserveKeys, "reserve-key", nil, "`key`, or domain/*, to refuse (repeatable)")
	addChoice(cmd, &f.os, "os", "", "OS of every pool, over its own", pool.Talos, pool.Kairos)
	addChoice(cmd, &f.format, "format", "", "format for Kairos", string(kairos.FormatCAPIV1Beta2), string(kairos.FormatCAPIV1Beta1), string(kairos.FormatCloudConfig))
}

func (f *poolFlags) options() (fleet.Options, error) {
	opts := fleet.Options{OS: f.os, Format: f.format}
	var errs field.ErrorList
	if opts.Policy.Labels, errs = labels.NewPolicy(labels.Options{SyncLabels: f.syncLabels, AllowKeys: f.allowKeys, ReserveKeys: f.reserveKeys}); errs == nil {
		opts.Policy.Taints, errs = taints.NewPolicy(taints.Options{AllowKeys: f.allowKeys, ReserveKeys: f.reserveKeys})
	}
	var all []error
	for _, err := range errs {
		option, _, _ := strings.Cut(err.Field, "[")
		flag := map[string]string{"syncLabels": "--sync-label", "allowKeys": "--allow-key", "reserveKeys": "--reserve-key"}[option]
		cause, fix := rules.Explain(err)
		all = append(all, fmt.Errorf("%s: %s; %s", flag, cause, fix))
	}
	return opts, errors.Join(all...)
}

// readPools returns the pools in a path, and all of its documents. There may be none.
func (s *streams) readPools(ctx context.Context, opts fleet.Options, paths ...string) ([]*pool.Pool, []*manifest.Document, error) {
	documents, err := s.files.Read(ctx, paths...)
	if err != nil {
		return nil, nil, err
	}
	pools, err := fleet.Load(documents, opts)
	return pools, documents, err
}

// inputName returns a PATH argument as findings name it.
func inputName(path string) string {
	if path == "-" {
		return manifest.Stdin
	}
	return path
}

func noPoolIn(path string) error {
	return &manifest.Error{
		File: inputName(path), Message: "there is no pool here",
		Fix: "give a KubernetesNodes, Kubernetes or MachineDeployment object, its HelmRelease, or a pool's values",
	}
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
	addChoice(cmd, value, "fail-on", "", "what gives exit code 1", append([]string{failNever, failError, failWarning}, further...)...)
}

// verdict returns errFindings if any finding is at or above the level.
func verdict(findings report.Findings, failOn string) error {
	if failOn != failNever && findings.Count(report.Error) > 0 || failOn == failWarning && findings.Count(report.Warning) > 0 {
		return errFindings
	}
	return nil
}

type findingsResult struct {
	Findings report.Findings `json:"findings"`
}

// unreadable also tells of input that cannot be read in the format that was asked
// for, since a program that parses the output may never see stderr. It returns err.
func (s *streams) unreadable(cmd *cobra.Command, output string, err error) error {
	var findings report.Findings
	for _, fault := range manifest.Errors(err) {
		findings = append(findings, fault.Finding())
	}
	switch findings = findings.Sorted(); {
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
