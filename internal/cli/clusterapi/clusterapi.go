// Package clusterapi gives the command Cluster API's webhooks and topology generator.
//
// It is apart from package cli because tests of the libraries run the command, and an importer's
// "go mod tidy" resolves what those import, also on a Cluster API that has moved these packages.
package clusterapi

import (
	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	_ "github.com/nodekit/nodekit/plan/clusterapi" // topologies, and the edits that are refused
)

// Cluster API's webhooks log through controller-runtime, which prints a stack trace if it has no logger.
func init() { log.SetLogger(logr.Discard()) }
