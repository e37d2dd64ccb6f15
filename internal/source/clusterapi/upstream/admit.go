package upstream

import (
	"context"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

func (s *server) AdmitPool(ctx context.Context, pool, old management.Object) []management.Fault {
	kind := pool.GetKind()
	var stored []byte
	if old != nil {
		if text, _ := decodePool(old); text != nil {
			stored, _ = s.webhooks.mutate(ctx, kind, text, nil)
		}
	}
	text, faults := decodePool(pool)
	if text == nil {
		return faults
	}
	text, refusals := s.webhooks.mutate(ctx, kind, text, stored)
	if refusals == nil {
		refusals = s.webhooks.validate(ctx, kind, text, stored)
	}
	return addNew(faults, refusals)
}

// decodePool returns a pool at v1beta2, or nil if the webhooks cannot be given it.
func decodePool(object management.Object) ([]byte, []management.Fault) {
	deployment, machinePool := &clusterv1.MachineDeployment{}, &clusterv1.MachinePool{}
	var pool conversion.Hub = deployment
	cluster, machine := &deployment.Spec.ClusterName, &deployment.Spec.Template.Spec
	if object.GetKind() == "MachinePool" {
		pool, cluster, machine = machinePool, &machinePool.Spec.ClusterName, &machinePool.Spec.Template.Spec
	}
	faults, ok := decode(object, pool)
	if !ok {
		return nil, faults
	}
	if fault := checkNaming("spec.machineNaming.template", deployment.Spec.MachineNaming.Template); fault != nil {
		return nil, append(faults, *fault)
	}
	// The schema has reported a missing name, which need not be refused again for differing from the other.
	if *cluster == "" {
		*cluster = machine.ClusterName
	} else if machine.ClusterName == "" {
		machine.ClusterName = *cluster
	}
	return toJSON(pool), faults
}

// addNew adds the faults of the fields that have none yet.
func addNew(faults, more []management.Fault) []management.Fault {
	known := faults
	for _, fault := range more {
		if !slices.ContainsFunc(known, func(f management.Fault) bool { return f.Field == fault.Field }) {
			faults = append(faults, fault)
		}
	}
	return faults
}

func (s *server) AdmitClass(ctx context.Context, object, old management.Object, users []*management.Topology) []management.Fault {
	class := s.class(object)
	faults := slices.Clone(class.faults)
	if class.ClusterClass == nil {
		return faults
	}
	if fault := class.checkNaming(); fault != nil {
		return append(faults, *fault)
	}
	var stored []byte
	if old != nil && s.class(old).ClusterClass != nil {
		stored = toJSON(s.class(old).ClusterClass)
	}
	// The clusters are the new ones: where a class and its clusters change together, some order of applying works.
	*s.store = store{}
	for _, user := range users {
		s.store.clusters = append(s.store.clusters, *user.Stored)
	}
	refusals := s.webhooks.validate(ctx, "ClusterClass", toJSON(class.ClusterClass), stored)
	return addNew(faults, slices.DeleteFunc(refusals, func(fault management.Fault) bool {
		return strings.Contains(fault.Detail, "RuntimeSDK feature flag") // whoever has an external patch has that gate on
	}))
}

// admitCluster runs the validating webhook on a Cluster that has its defaults.
func (s *server) admitCluster(ctx context.Context, cluster *clusterv1.Cluster, class *class, old *management.Topology) []management.Fault {
	cluster = cluster.DeepCopy()
	*s.store = store{classes: map[client.ObjectKey]*clusterv1.ClusterClass{cluster.GetClassKey(): class.ClusterClass}}
	if class.object == nil {
		withoutHealthChecks(&cluster.Spec.Topology)
	}
	if old == nil || old.Stored == nil {
		return s.webhooks.validate(ctx, "Cluster", toJSON(cluster), nil)
	}
	stored := old.Stored.DeepCopy()
	if stored.Spec.Topology.IsDefined() {
		// The topology controller sets these references, so a file need not have them.
		s.store.controlPlane = runningControlPlane(absent, cluster.Name, stored.Spec.Topology.Version)
		ref := clusterv1.ContractVersionedObjectReference{APIGroup: absent.Group, Kind: absent.Kind, Name: cluster.Name}
		stored.Spec.ControlPlaneRef, stored.Spec.InfrastructureRef = ref, ref
		cluster.Spec.ControlPlaneRef, cluster.Spec.InfrastructureRef = ref, ref
	}
	if key := stored.GetClassKey(); key != cluster.GetClassKey() {
		// A rebase is judged only if both classes are known.
		s.store.classes[key] = class.ClusterClass
		if old.Class != nil && class.object != nil && s.class(old.Class).ClusterClass != nil {
			s.store.classes[key] = s.class(old.Class).ClusterClass
		}
	}
	return s.webhooks.validate(ctx, "Cluster", toJSON(cluster), toJSON(stored))
}

// withoutHealthChecks removes what only the real class could allow.
func withoutHealthChecks(topology *clusterv1.Topology) {
	topology.ControlPlane.HealthCheck = clusterv1.ControlPlaneTopologyHealthCheck{}
	for i := range topology.Workers.MachineDeployments {
		topology.Workers.MachineDeployments[i].HealthCheck.Enabled = nil
	}
}
