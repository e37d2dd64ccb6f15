package scheduling_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/scheduling"
)

// With this many instance types and pod sizes the packer reaches its work limit in the first round.
// It then estimates how most types would be filled, and the cost must stay close.
func TestCostWhenThePackerEstimates(t *testing.T) {
	pool := scheduling.Pool{Name: "p"}
	for i := range 120 {
		zone, spot, size, family := i%2, i/2%2, 1+i/4%10, i/40
		cores := 2 * size * size
		pool.InstanceTypes = append(pool.InstanceTypes, offering(fmt.Sprint("t", i), float64(cores*(40+11*family))/float64(1000*(1+spot)),
			fmt.Sprint("cpu~", cores), fmt.Sprint("memory~", cores<<(1+family), "Gi"), fmt.Sprint("zone=", zone), fmt.Sprint("spot=", spot)))
	}
	var pods []*corev1.Pod
	for i := 0; i < 5000; i += 20 {
		selector := []string{"", "zone: '1'", "spot: '0'"}[i%3]
		one := pod(fmt.Sprint("w", i), fmt.Sprint(100+i%37*100, "m"), "nodeSelector: {"+selector+"}")
		one.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(int64(1+i%23)<<28, resource.BinarySI)
		pods = append(pods, replicas(3, one)...)
	}
	solution, cost := solve(t, compilePools(t, pool), pods...), 0.0
	for _, node := range solution.Nodes {
		cost += node.Price
	}
	equal(t, len(solution.Order), len(pods))
	if cost > 38.1 { // 38.0 with no estimates
		t.Errorf("the nodes cost %v", cost)
	}
}
