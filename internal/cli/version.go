package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
)

// version is stamped into release builds by the linker.
var version string

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

type versionResult struct {
	Findings report.Findings `json:"findings"`
	Version  string          `json:"version"`
}

func newVersionCommand(s *streams) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  nodekit version",
		Args:    argsBetween(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if output == outputJSON {
				return printers.WriteJSON(s.out, versionResult{Findings: report.Findings{}, Version: currentVersion()})
			}
			fmt.Fprintln(s.out, "nodekit", currentVersion())
			return nil
		},
	}
	addOutput(cmd, &output)
	return cmd
}
