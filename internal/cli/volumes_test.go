package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
)

// boundClaim returns a claim, and its volume on the nodes with a label.
func boundClaim(name, key, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {volumeName: %[1]s}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [
  {matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}}}`, name, key, value)
}

func inZone(claim, zone string) string { return boundClaim(claim, "topology.kubernetes.io/zone", zone) }

func statefulSet(fields string) string {
	return "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {" + fields +
		", volumeClaimTemplates: [{metadata: {name: data}}], " + template("db", asking("cpu: 3")) + "}}"
}

var (
	zonalPools = []string{sized("a", "zone: a, priority: 1"), sized("b", "zone: b"), sized("c", "zone: c")}
	usesData   = deployment("db", 1, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
)

func TestScheduleVolumesAndNewerFields(t *testing.T) {
	type list = []string
	const note = "note not-evaluated Deployment/db"
	fpgas := "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: f}, spec: {extendedResourceName: example.com/fpga}}"
	for name, tt := range map[string]struct{ workloads, want list }{
		"a bound volume": {list{usesData, inZone("data", "c")}, list{"Deployment/db c:1", "c +1"}},
		"a volume in no pool's zone": {
			list{usesData, inZone("data", "d")},
			list{"Deployment/db unplaced:1 a=volume-topology b=volume-topology c=volume-topology"},
		},
		"a local volume": {list{usesData, boundClaim("data", "kubernetes.io/hostname", "n1")}, list{"Deployment/db a:1", "a +1", note}},
		"a driver's own label": {
			list{usesData, boundClaim("data", "disk.example.com/zone", "c")}, list{"Deployment/db a:1", "a +1", note},
		},
		"each replica has its own claim": {
			list{statefulSet("replicas: 2, ordinals: {start: 1}"), inZone("data-db-0", "a"), inZone("data-db-1", "b"), inZone("data-db-2", "c")},
			list{"StatefulSet/db b:1 c:1", "b +1", "c +1"},
		},
		"a replica that has no claim yet": {
			list{statefulSet("replicas: 2"), inZone("data-db-1", "c")},
			list{"StatefulSet/db a:1 c:1", "a +1", "c +1", "note not-evaluated StatefulSet/db"},
		},
		"an invalid DaemonSet": {
			list{daemonSet("logs", asking("cpu: -1")), deployment("db", 1, asking("cpu: 4"))},
			list{"DaemonSet/logs", "Deployment/db a:1", "a +1", "error workload-invalid DaemonSet/logs"},
		},
		"a device class":     {list{fpgas, deployment("db", 1, asking("example.com/fpga: 1"))}, list{"Deployment/db a:1", "a +1", note}},
		"a gang":             {list{deployment("db", 1, "schedulingGroup: {podGroupName: g}")}, list{"Deployment/db a:1", "a +1", note}},
		"a declared feature": {list{deployment("db", 1, "hostNetwork: true, hostUsers: false")}, list{"Deployment/db a:1", "a +1", note}},
	} {
		t.Run(name, func(t *testing.T) {
			clitest.InFolder(t, map[string]string{"pools.yaml": stream(zonalPools...), "work.yaml": stream(tt.workloads...)})
			result := clitest.Run(t, "", "schedule", "--pools", "pools.yaml", "--workloads", "work.yaml", "-o", "json")
			if diff := cmp.Diff(tt.want, slices.Compact(describeSchedule(clitest.JSON[report.Schedule](t, result)))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestScheduleExplainsAReplicaByItsOwnVolume(t *testing.T) {
	const onlyA = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: only-a}, provisioner: disk,
  allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [a]}]}]}`
	db := strings.Replace(statefulSet("replicas: 2"), "{name: data}",
		"{name: data, annotations: {volume.beta.kubernetes.io/storage-class: only-a}}", 1)
	clitest.InFolder(t, map[string]string{
		"pools.yaml": stream(zonalPools...), "work.yaml": stream(onlyA, db, inZone("data-db-0", "b"), inZone("data-db-1", "d")),
	})
	result := clitest.Run(t, "", "schedule", "--pools", "pools.yaml", "--workloads", "work.yaml", "-o", "json")
	got := clitest.JSON[report.Schedule](t, result).Workloads[0]
	if !slices.Equal(got.Feasible, []string{"b"}) || got.Placed["b"] != 1 || len(got.Rejected) != 3 {
		t.Fatalf("got %+v", got)
	}
	for _, r := range got.Rejected {
		if !strings.Contains(r.Message, "In [d]") {
			t.Errorf("the unplaced replica's volume is in d, but: %s", r.Message)
		}
	}
}

func TestPlanStrandsAVolumeWhoseZoneIsLeft(t *testing.T) {
	for object, workloads := range map[string][]string{
		"Deployment/default/db":  {usesData, inZone("data", "c")},
		"StatefulSet/default/db": {statefulSet("replicas: 2"), inZone("data-db-0", "a"), inZone("data-db-1", "c")},
	} {
		t.Run(object, func(t *testing.T) {
			clitest.InFolder(t, map[string]string{
				"old.yaml": stream(zonalPools...), "new.yaml": stream(zonalPools[:2]...), "work.yaml": stream(workloads...),
			})
			findings := consequences(t, "plan", "old.yaml", "new.yaml", "--workloads", "work.yaml")
			if len(findings) != 1 || findings[0].Rule != "workload-stranded" || findings[0].Severity != report.Error ||
				findings[0].Object != object || !strings.Contains(findings[0].Message, "cannot reach the volume") {
				t.Errorf("got %+v", findings)
			}
		})
	}
}
