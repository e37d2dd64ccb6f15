package upstream

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	runtimeclient "sigs.k8s.io/cluster-api/exp/runtime/client"
	"sigs.k8s.io/cluster-api/exp/topology/desiredstate"
	"sigs.k8s.io/cluster-api/exp/topology/scope"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// generate runs upstream's generator. It sets each worker's object, and returns the copies of the templates.
func (e *expansion) generate(ctx context.Context, get func(clusterv1.ClusterClassTemplateReference) management.Object,
	patches []clusterv1.ClusterClassPatch,
) (results map[*management.Template]management.Object, err error) {
	// The generator counts on objects that the schema and the webhooks have passed.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the generator fails on it: %v", r)
		}
	}()
	s := scope.New(e.Stored.DeepCopy())
	s.Blueprint = e.class.blueprint(e.Stored.Spec.Topology, get)
	s.Blueprint.ClusterClass.Spec.Patches = patches
	setCurrent(s)
	*e.server.store = store{controlPlane: s.Current.ControlPlane.Object}
	// A program that has the gate RuntimeSDK on must give a client. A cluster at rest calls no extension.
	var noExtensions struct{ runtimeclient.Client }
	generator, err := desiredstate.NewGenerator(e.server.store, clustercache.NewFakeEmptyClusterCache(), noExtensions, nil, nil)
	if err != nil {
		return nil, err
	}
	desired, err := generator.Generate(ctx, s)
	if err != nil {
		return nil, err
	}

	results = map[*management.Template]management.Object{
		&e.infrastructure:       desired.InfrastructureCluster,
		&e.controlPlane:         desired.ControlPlane.Object,
		&e.controlPlaneMachines: desired.ControlPlane.InfrastructureMachineTemplate,
	}
	for i, worker := range e.Workers {
		var pool runtime.Object
		if i < len(e.Stored.Spec.Topology.Workers.MachineDeployments) {
			state := desired.MachineDeployments[worker.Name]
			pool, results[&worker.Bootstrap], results[&worker.Infrastructure] = state.Object, state.BootstrapTemplate, state.InfrastructureMachineTemplate
		} else {
			state := desired.MachinePools[worker.Name]
			pool, results[&worker.Bootstrap], results[&worker.Infrastructure] = state.Object, state.BootstrapObject, state.InfrastructureMachinePoolObject
		}
		worker.Object = &unstructured.Unstructured{}
		if worker.Object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(pool); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// setCurrent shows the generator a cluster that has already reached its version. So one run gives the
// final state, and under fixed names, where new objects would get random ones that patches can read.
func setCurrent(s *scope.Scope) {
	cluster, topology := s.Current.Cluster, &s.Blueprint.Topology
	refTo := func(name string) clusterv1.ContractVersionedObjectReference {
		return clusterv1.ContractVersionedObjectReference{Name: name}
	}
	cluster.Spec.InfrastructureRef, cluster.Spec.ControlPlaneRef = refTo(cluster.Name), refTo(cluster.Name)
	kind := instanceOf(s.Blueprint.ControlPlane.Template.GroupVersionKind())
	s.Current.ControlPlane = &scope.ControlPlaneState{Object: runningControlPlane(kind, cluster.Name, topology.Version)}

	machine := func(name string) clusterv1.MachineSpec {
		return clusterv1.MachineSpec{Version: topology.Version, InfrastructureRef: refTo(name), Bootstrap: clusterv1.Bootstrap{ConfigRef: refTo(name)}}
	}
	exists := &unstructured.Unstructured{}
	s.Current.MachineDeployments, s.Current.MachinePools = scope.MachineDeploymentsStateMap{}, scope.MachinePoolsStateMap{}
	for _, worker := range topology.Workers.MachineDeployments {
		deployment := &clusterv1.MachineDeployment{}
		deployment.Name = cluster.Name + "-" + worker.Name
		deployment.Spec.Template.Spec = machine(deployment.Name)
		s.Current.MachineDeployments[worker.Name] = &scope.MachineDeploymentState{
			Object: deployment, BootstrapTemplate: exists, InfrastructureMachineTemplate: exists,
		}
	}
	for _, worker := range topology.Workers.MachinePools {
		pool := &clusterv1.MachinePool{}
		pool.Name = cluster.Name + "-" + worker.Name
		pool.Spec.Template.Spec = machine(pool.Name)
		s.Current.MachinePools[worker.Name] = &scope.MachinePoolState{
			Object: pool, BootstrapObject: exists, InfrastructureMachinePoolObject: exists,
		}
	}
}

func setVersion(pool management.Object, version string) {
	_ = unstructured.SetNestedField(pool.Object, version, "spec", "template", "spec", "version") // the generator has made these maps
}
