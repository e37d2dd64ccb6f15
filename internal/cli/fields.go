package cli

import "github.com/spf13/cobra"

func newFieldsCommand(*streams) *cobra.Command {
	return groupCommand("fields", "Explain and migrate field ownership")
}
