package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	fakeclient "sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	fakecloud "sigs.k8s.io/karpenter/pkg/cloudprovider/fake"
	karpenter "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	requirements "sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/nodekit/nodekit/scheduling"
)

// karpenterSolver returns a solver that drives Karpenter as its provisioner
// does. The stand-ins for the API server and the cloud, and the translation of
// the pools, are made here so that they are not timed.
func karpenterSolver(pools []scheduling.Pool) solver {
	var nodePools []*karpv1.NodePool
	instanceTypes := map[string][]*cloudprovider.InstanceType{}
	for _, pool := range pools {
		nodePool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}}
		template := &nodePool.Spec.Template
		template.Labels, template.Spec.Taints = pool.Labels, pool.Taints
		template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: "example.com", Kind: "NodeClass", Name: "default"}
		nodePools = append(nodePools, nodePool)

		offered := map[string]string{
			corev1.LabelTopologyZone:    pool.Labels[corev1.LabelTopologyZone],
			karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
		}
		labels := requirements.NewLabelRequirements(offered)
		labels.Add(requirements.NewRequirement(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, pool.Name))
		instanceTypes[pool.Name] = []*cloudprovider.InstanceType{{
			Name: pool.Name, Requirements: labels, Capacity: pool.Allocatable, Overhead: &cloudprovider.InstanceTypeOverhead{},
			Offerings: cloudprovider.Offerings{{Requirements: requirements.NewLabelRequirements(offered), Price: 1, Available: true}},
		}}
	}
	client := fakeclient.NewFakeClient()
	cluster := state.NewCluster(clock.RealClock{}, client, fakecloud.NewCloudProvider())
	recorder := events.NewRecorder(&record.FakeRecorder{})

	return func(ctx context.Context, pods []*corev1.Pod) (map[string]int, error) {
		ctx = injection.WithControllerName(options.ToContext(ctx, &options.Options{IgnoreDRARequests: true}), "bench")
		pods = slices.Clone(pods) // Solve sorts them
		topology, err := karpenter.NewTopology(ctx, client, cluster, nil, nodePools, instanceTypes, pods)
		if err != nil {
			return nil, err
		}
		results, err := karpenter.NewScheduler(ctx, client, nodePools, cluster, nil, topology, instanceTypes, nil, recorder, clock.RealClock{}, nil, nil).Solve(ctx, pods)
		if err != nil {
			return nil, err
		}
		if len(results.PodErrors) > 0 {
			return nil, fmt.Errorf("%d pods were not placed", len(results.PodErrors))
		}
		nodes := map[string]int{}
		for _, claim := range results.NewNodeClaims {
			nodes[claim.NodePoolName]++
		}
		return nodes, nil
	}
}
