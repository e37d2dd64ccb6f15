package scheduling_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/scheduling"
)

// withStorage adds the lists of a Cluster that are given in YAML.
func withStorage(t *testing.T, c scheduling.Cluster, lists string) scheduling.Cluster {
	t.Helper()
	check(t, yaml.UnmarshalStrict([]byte(lists), &c))
	return c
}

const storage = `
persistentVolumeClaims:
- {metadata: {name: bound}, spec: {volumeName: in-b}}
- {metadata: {name: labelled}, spec: {volumeName: labelled}}
- {metadata: {name: reserved}}
- {metadata: {name: exclusive}, spec: {volumeName: in-b, accessModes: [ReadWriteOncePod]}}
- {metadata: {name: malformed}, spec: {volumeName: malformed}}
- {metadata: {name: in-tree}, spec: {volumeName: in-tree}}
- {metadata: {name: unbound}, spec: {storageClassName: only-b}}
- {metadata: {name: annotated, annotations: {volume.beta.kubernetes.io/storage-class: only-b}}}
- {metadata: {name: by-default}}
- {metadata: {name: may-find-annotated}, spec: {storageClassName: has-annotated}}
- {metadata: {name: bound-to-unknown}, spec: {storageClassName: only-b, volumeName: unknown}}
- {metadata: {name: may-find-one}, spec: {storageClassName: has-volumes}}
persistentVolumes:
- {metadata: {name: in-b}, spec: {nodeAffinity: &b {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}}}
- {metadata: {name: labelled, labels: {topology.kubernetes.io/zone: b__c}}}
- {metadata: {name: reserved}, spec: {claimRef: {name: reserved}, nodeAffinity: *b}}
- {metadata: {name: malformed}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Gt}]}]}}}}
- {metadata: {name: in-tree}, spec: {awsElasticBlockStore: {volumeID: v}, nodeAffinity: {required: {nodeSelectorTerms: [
    {matchExpressions: [{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [a]}]}]}}}}
- {metadata: {name: named-by-volume}, spec: {claimRef: {name: not-given}, nodeAffinity: *b}}
- {metadata: {name: free}, spec: {storageClassName: has-volumes}}
- {metadata: {name: annotated, annotations: {volume.beta.kubernetes.io/storage-class: has-annotated}}}
storageClasses:
- {metadata: {name: only-b}, provisioner: disk, allowedTopologies: &t [{matchLabelExpressions: [{key: zone, values: [b]}]}]}
- {metadata: {name: earlier, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: disk}
- metadata: {name: later, creationTimestamp: "2020-01-01T00:00:00Z", annotations: {storageclass.beta.kubernetes.io/is-default-class: "true"}}
  provisioner: disk
  allowedTopologies: *t
- {metadata: {name: has-annotated}, provisioner: disk, allowedTopologies: *t}
- {metadata: {name: has-volumes}, provisioner: disk, allowedTopologies: *t}
`

func TestVolumesAreHardRules(t *testing.T) {
	const (
		notInA    = "pool a cannot reach the volume data, which needs zone In [b] (it has zone=a)"
		unchecked = "spec.volumes[0]: the volume's binding, zone and access mode are not checked"
	)
	pools := []scheduling.Pool{pool("a", "zone=a", corev1.LabelTopologyZone+"=a"), pool("b", "zone=b")}
	s := compile(t, withStorage(t, scheduling.Cluster{Pools: pools}, storage))
	for claim, want := range map[string][]string{
		"bound":     {notInA},
		"reserved":  {notInA},
		"exclusive": {notInA, "spec.volumes[0]: whether another pod holds this ReadWriteOncePod volume is not checked"},
		"labelled": {
			"pool a cannot reach the volume data, which needs topology.kubernetes.io/zone In [b, c] (it has topology.kubernetes.io/zone=a)",
		},
		"unbound": {
			"pool a cannot get the volume data, as the storage class only-b allows only zone In [b] (it has zone=a)",
			"spec.volumes[0]: the claim is not bound, so its zone is checked only against its storage class",
		},
		"annotated": {
			"pool a cannot get the volume data, as the storage class only-b allows only zone In [b] (it has zone=a)",
			"spec.volumes[0]: the claim is not bound, so its zone is checked only against its storage class",
		},
		"by-default": {
			"pool a cannot get the volume data, as the storage class later allows only zone In [b] (it has zone=a)",
			"spec.volumes[0]: the claim is not bound, so its zone is checked only against its storage class",
		},
		"may-find-annotated": {unchecked},
		"in-tree":            {unchecked},
		"not-given":          {notInA},
		"malformed":          {unchecked},
		"bound-to-unknown":   {unchecked},
		"may-find-one":       {unchecked},
		"missing":            {unchecked + ", nor its attach limit, as its driver is not known"},
	} {
		t.Run(claim, func(t *testing.T) {
			e := explain(t, s, podWithClaim("db", claim))
			equal(t, append(texts(e.Rejected), texts(e.NotEvaluated)...), want)
			for _, r := range e.Rejected {
				equal(t, r.Reason, scheduling.ReasonVolumeTopology)
			}
		})
	}
}

func TestVolumeOnAPoolThatCannotKnowItsZone(t *testing.T) {
	undecided := pool("unsure")
	undecided.UnknownLabels, undecided.Priority = []string{"zone"}, 1
	s := compile(t, withStorage(t, scheduling.Cluster{Pools: []scheduling.Pool{undecided, pool("b", "zone=b")}}, storage))
	e := explain(t, s, podWithClaim("db", "bound"))
	equal(t, fmt.Sprint(e.Feasible, e.NotEvaluated), "[{b  []} {unsure  []}] [spec.volumes[0]: the label zone is not known before a node exists]")
}

func TestEachReplicaFollowsItsOwnVolume(t *testing.T) {
	pools := byPriority(pool("a", "zone=a", "cpu~1"), pool("b", "zone=b", "cpu~1"))
	s := compile(t, withStorage(t, scheduling.Cluster{Pools: pools}, storage))
	equal(t, placed(solve(t, s, podWithClaim("db-0", "bound"), podWithClaim("db-1", "labelled"), podWithClaim("db-2", "reserved"))), counts{"a": 1, "b": 2})
}
