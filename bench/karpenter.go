package main

import (
	"cmp"
	"context"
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

type typesByPool = map[string][]*cloudprovider.InstanceType

// newKarpenter returns a function that calls Karpenter's scheduler as its provisioner does, for an empty cluster.
func newKarpenter() func(context.Context, []*karpv1.NodePool, typesByPool, []*corev1.Pod) (karpenter.Results, error) {
	client := fakeclient.NewFakeClient()
	cluster := state.NewCluster(clock.RealClock{}, client, fakecloud.NewCloudProvider())
	recorder := events.NewRecorder(&record.FakeRecorder{})

	return func(ctx context.Context, pools []*karpv1.NodePool, types typesByPool, pods []*corev1.Pod) (karpenter.Results, error) {
		ctx = injection.WithControllerName(options.ToContext(ctx, &options.Options{IgnoreDRARequests: true}), "bench")
		pods = slices.Clone(pods) // Solve sorts them
		topology, err := karpenter.NewTopology(ctx, client, cluster, nil, pools, types, pods)
		if err != nil {
			return karpenter.Results{}, err
		}
		scheduler := karpenter.NewScheduler(ctx, client, pools, cluster, nil, topology, types,
			nil, recorder, clock.RealClock{}, nil, nil)
		return scheduler.Solve(ctx, pods)
	}
}

// karpenterSolver converts the pools, and makes the stand-ins for the API server
// and the cloud, before it returns the solver, so that they are not timed.
func karpenterSolver(pools []scheduling.Pool) solver {
	karpv1.WellKnownLabels.Insert(modelLabel) // as a cloud provider does for the labels of its types
	var nodePools []*karpv1.NodePool
	instanceTypes := typesByPool{}
	for _, pool := range pools {
		// Karpenter compares prices only within a NodePool, so all priced types share one.
		// A NodePool cannot limit the nodes of one type, so Karpenter runs without those limits.
		name := pool.Name
		if len(pool.InstanceTypes) > 0 {
			name = "priced"
		}
		if instanceTypes[name] == nil {
			nodePool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
			template := &nodePool.Spec.Template
			template.Labels, template.Spec.Taints = pool.Labels, pool.Taints
			template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: "example.com", Kind: "NodeClass", Name: "default"}
			nodePools = append(nodePools, nodePool)
		}
		for _, t := range typesOf(&pool) {
			instanceTypes[name] = append(instanceTypes[name], karpenterType(t, pool.Labels[corev1.LabelTopologyZone]))
		}
	}
	solve := newKarpenter()

	return func(ctx context.Context, pods []*corev1.Pod) (func() ([]node, error), error) {
		results, err := solve(ctx, nodePools, instanceTypes, pods)
		return func() (nodes []node, _ error) {
			empty := catalog(pools)
			for _, claim := range results.NewNodeClaims {
				// A claim leaves the choice among its types to the cloud, which launches the cheapest.
				cheapest := slices.MinFunc(claim.InstanceTypeOptions, func(a, b *cloudprovider.InstanceType) int {
					return cmp.Compare(a.Offerings[0].Price, b.Offerings[0].Price)
				})
				n := empty[cheapest.Name]
				n.pods = claim.Pods
				nodes = append(nodes, n)
			}
			return nodes, nil
		}, err
	}
}

func karpenterType(t scheduling.InstanceType, zone string) *cloudprovider.InstanceType {
	offered := map[string]string{corev1.LabelTopologyZone: zone, karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand}
	labels := requirements.NewLabelRequirements(offered)
	labels.Add(requirements.NewRequirement(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, t.Name))
	// A well-known label that a type leaves undefined would match every pod.
	if model, ok := t.Labels[modelLabel]; ok {
		labels.Add(requirements.NewRequirement(modelLabel, corev1.NodeSelectorOpIn, model))
	} else {
		labels.Add(requirements.NewRequirement(modelLabel, corev1.NodeSelectorOpDoesNotExist))
	}
	offering := &cloudprovider.Offering{Requirements: requirements.NewLabelRequirements(offered), Price: t.Price, Available: true}
	return &cloudprovider.InstanceType{
		Name: t.Name, Requirements: labels, Capacity: t.Allocatable,
		Overhead: &cloudprovider.InstanceTypeOverhead{}, Offerings: cloudprovider.Offerings{offering},
	}
}
