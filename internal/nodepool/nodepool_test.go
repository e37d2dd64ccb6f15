package nodepool

import (
	"strings"
	"testing"
)

func TestIsStartupTaint(t *testing.T) {
	opts := Options{StartupTaints: []string{"example.com/warming"}}
	for key, want := range map[string]bool{
		"example.com/warming": true, "node.cilium.io/agent-not-ready": true, "efs.csi.aws.com/agent-not-ready": true,
		"ignore-taint.cluster-autoscaler.kubernetes.io/a": true,
		"example.com/agent-not-ready":                     false, "status-taint.cluster-autoscaler.kubernetes.io/a": false, "dedicated": false,
	} {
		if opts.IsStartupTaint(key) != want {
			t.Errorf("%s: want %t", key, want)
		}
	}
}

func TestAClustersPartOfAFleet(t *testing.T) {
	fleet := &Fleet{
		Pools: []*Pool{
			{Name: "a", ID: ID{Namespace: "x", Cluster: "prod"}}, {Name: "b", ID: ID{Namespace: "x", Cluster: "dev"}}, {Name: "plain"},
		},
		Unsupported: []*Unsupported{{ID: ID{Cluster: "dev"}}, {ID: ID{Namespace: "classes"}}},
	}
	if _, err := ChooseCluster(fleet.Pools, ""); err == nil || !strings.Contains(err.Error(), "x/dev, x/prod") {
		t.Errorf("without a name: %v", err)
	}
	cluster, err := ChooseCluster(fleet.Pools, "prod")
	if err != nil {
		t.Fatal(err)
	}
	part := fleet.Of(cluster)
	if len(part.Pools) != 2 || part.Pools[1].Name != "plain" || len(part.Unsupported) != 1 || len(fleet.Pools) != 3 {
		t.Errorf("got %+v of %+v", part, fleet)
	}
}
