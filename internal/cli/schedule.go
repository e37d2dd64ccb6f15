package cli

import "github.com/spf13/cobra"

func newScheduleCommand(*streams) *cobra.Command {
	return groupCommand("schedule", "Say which pool takes each workload")
}
