// Command nodekit checks, plans and renders Kubernetes worker pools. Run it with
// --help for the commands.
package main

import (
	"os"

	"github.com/nodekit/nodekit/internal/cli"
	_ "github.com/nodekit/nodekit/internal/cli/clusterapi" // ClusterClass, and the edits that Cluster API refuses
)

func main() { os.Exit(cli.Main()) }
