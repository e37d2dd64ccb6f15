package cli

import "github.com/spf13/cobra"

func newCSINodeCommand(*streams) *cobra.Command {
	return groupCommand("csinode", "Mirror CSINodes from a physical cluster to a virtual one")
}
