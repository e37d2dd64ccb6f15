// Package cli is the nodekit command: flags, streams and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/report"
)

// Exit codes.
const (
	exitOK          = 0
	exitFindings    = 1
	exitCannotRun   = 2
	exitInterrupted = 130
)

// errFindings ends a command with exit code 1, after it has printed its result.
// Any other error is printed, and ends it with 2.
var errFindings = errors.New("findings")

// Main runs the command on the process's own arguments, streams and signals.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A later signal ends the process at once. One that follows at once does not:
	// timeout(1) and some supervisors signal both the process and its group.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs the command and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	s := newStreams(stdin, stdout, stderr)
	root := newRootCommand(s)
	addStrictBuiltins(root)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	err := root.ExecuteContext(ctx)
	if s.out.err != nil {
		err = fmt.Errorf("writing the result: %w", s.out.err)
	}
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "nodekit: interrupted")
		return exitInterrupted
	case errors.Is(err, errFindings):
		return exitFindings
	}
	printError(stderr, err)
	return exitCannotRun
}

// printError prints each line once, since both sides of a plan often have the same fault.
func printError(w io.Writer, err error) {
	prefix, printed := "nodekit: ", map[string]bool{}
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		if !printed[line] {
			fmt.Fprintln(w, prefix+report.Safe(strings.ReplaceAll(line, "\t", "  ")))
		}
		prefix, printed[line] = "", line != ""
	}
}

func newRootCommand(s *streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "nodekit",
		Short: "Check Kubernetes worker pools before a change is merged",
		Long: `nodekit answers, before a change to a worker pool is merged: is the pool valid,
will its nodes be replaced, what will no longer run, and where will pods go?
It reads the pools of Cluster API, Karpenter and Cozystack, from files or from a
cluster. It also moves field ownership without losing data, and mirrors CSINodes.

Only "fields migrate --write" and "csinode sync" write to a cluster.

Exit codes: 0 fine, 1 findings, 2 could not run or read an input,
130 interrupted.`,
		Example: `  nodekit validate pools/
  nodekit plan --against origin/main pools/ --workloads manifests/
  nodekit schedule --pools pools/ --workloads manifests/`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(s.in)
	root.SetOut(s.out)
	root.SetErr(s.err)
	root.SetVersionTemplate("nodekit {{.Version}}\n")
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(
		newValidateCommand(s),
		newRenderCommand(s),
		newPlanCommand(s),
		newScheduleCommand(s),
		newExplainRuleCommand(s),
		newFieldsCommand(s),
		newCSINodeCommand(s),
		newVersionCommand(s),
	)
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
}

// argsBetween accepts least to most arguments, or any number from least when most is negative.
func argsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usageError(cmd, fmt.Errorf("got %s; usage: %s", report.Plural(len(args), "argument"), cmd.UseLine()))
		}
		return nil
	}
}

// groupCommand makes a command that only holds others. Cobra alone would answer
// a misspelt subcommand with help and exit code 0.
func groupCommand(use, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: runGroup}
	cmd.AddCommand(subcommands...)
	return cmd
}

func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath()))
	}
	return cmd.Help()
}

// addStrictBuiltins adds cobra's own commands, and has them refuse a misspelt name
// too: a shell would otherwise source the help text as its completion script.
func addStrictBuiltins(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, runGroup
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
	}
}
