package capienv_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/internal/testenv/capienv"
)

const pool = `apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericMachineTemplate
metadata: {name: small}
spec: {template: {spec: {size: small}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: md}
spec:
  clusterName: c1
  replicas: 1
  selector: {matchLabels: {pool: a}}
  template:
    metadata: {labels: {pool: a, cluster.x-k8s.io/watch-filter: machines}}
    spec:
      clusterName: c1
      version: %s
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: GenericMachineTemplate, name: small}
`

func TestARolloutReplacesTheNode(t *testing.T) {
	env := capienv.Start(t, capienv.Options{Light: true})
	var node string
	for _, version := range []string{"v1.33.1", "v1.33.2"} {
		if err := env.Apply(t.Context(), "test", capienv.ClusterYAML+"---\n"+fmt.Sprintf(pool, version)); err != nil {
			t.Fatal(err)
		}
		var nodes corev1.NodeList
		err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
			err := env.Client.List(ctx, &nodes, client.MatchingLabels{capienv.NamespaceLabel: "test"})
			return len(nodes.Items) == 1 && nodes.Items[0].Name != node, err
		})
		if err != nil {
			t.Fatalf("waiting for one new Node at %s: %v", version, err)
		}
		node = nodes.Items[0].Name
	}
}
