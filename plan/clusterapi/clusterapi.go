// Package clusterapi gives the package plan Cluster API's own webhooks and topology
// generator. Import it for that effect:
//
//	import _ "github.com/nodekit/nodekit/plan/clusterapi"
//
// With it, plan expands the topology of a Cluster that has a ClusterClass, and reports the
// edits that Cluster API would refuse. Without it, plan says that it has done neither.
// The command imports it.
//
// It is a package apart because it builds only with Cluster API v1.13, whose internals
// moved in v1.14. The first analysis of a Cluster API object turns on that module's feature
// gates ClusterTopology and MachineTaintPropagation, which are global to the process.
package clusterapi

import (
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
	"github.com/nodekit/nodekit/internal/source/clusterapi/upstream"
)

func init() { management.NewServer = upstream.New }
