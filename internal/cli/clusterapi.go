package cli

import (
	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	_ "github.com/nodekit/nodekit/plan/clusterapi" // topologies, and the edits that are refused
)

// Cluster API's webhooks log through controller-runtime, which prints a stack trace if it has no logger.
func init() { log.SetLogger(logr.Discard()) }
