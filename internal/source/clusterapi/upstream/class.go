package upstream

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/exp/topology/scope"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// class is a ClusterClass as its controller leaves it.
type class struct {
	// ClusterClass is nil if the object cannot be decoded.
	*clusterv1.ClusterClass
	// object is nil for a stand-in.
	object management.Object
	faults []management.Fault
	// templates are the patches' templates, by their text.
	templates map[string]*boundedTemplate
}

// absent is the kind of what the input lacks. No patch selects it.
var absent = schema.GroupVersionKind{Group: "absent.invalid", Version: "v1", Kind: "AbsentTemplate"}

func (s *server) class(object management.Object) *class {
	if known := s.classes[object]; known != nil {
		return known
	}
	c, decoded := &class{object: object, templates: map[string]*boundedTemplate{}}, &clusterv1.ClusterClass{}
	var ok bool
	if c.faults, ok = decode(object, decoded); ok {
		c.ClusterClass = reconciled(decoded)
	}
	s.classes[object] = c
	return c
}

func reconciled(c *clusterv1.ClusterClass) *clusterv1.ClusterClass {
	c.Status = clusterv1.ClusterClassStatus{
		ObservedGeneration: c.Generation,
		Conditions:         []metav1.Condition{{Type: clusterv1.ClusterClassVariablesReadyCondition, Status: metav1.ConditionTrue}},
	}
	for _, variable := range c.Spec.Variables {
		c.Status.Variables = append(c.Status.Variables, clusterv1.ClusterClassStatusVariable{
			Name: variable.Name,
			Definitions: []clusterv1.ClusterClassStatusVariableDefinition{
				{From: clusterv1.VariableDefinitionFromInline, Required: variable.Required, Schema: variable.Schema},
			},
		})
	}
	return c
}

// standInClass allows whatever a topology asks for, so that its pools can be listed.
func standInClass(topology *clusterv1.Topology) *class {
	ref := clusterv1.ClusterClassTemplateReference{APIVersion: absent.GroupVersion().String(), Kind: absent.Kind, Name: "absent"}
	c := &clusterv1.ClusterClass{}
	c.Spec.Infrastructure.TemplateRef, c.Spec.ControlPlane.TemplateRef = ref, ref
	c.Spec.Upgrade.External.GenerateUpgradePlanExtension = "absent" // the real class may allow several minors at once
	for _, worker := range topology.Workers.MachineDeployments {
		workerClass := clusterv1.MachineDeploymentClass{Class: worker.Class}
		workerClass.Bootstrap.TemplateRef, workerClass.Infrastructure.TemplateRef = ref, ref
		c.Spec.Workers.MachineDeployments = append(c.Spec.Workers.MachineDeployments, workerClass)
	}
	for _, worker := range topology.Workers.MachinePools {
		workerClass := clusterv1.MachinePoolClass{Class: worker.Class}
		workerClass.Bootstrap.TemplateRef, workerClass.Infrastructure.TemplateRef = ref, ref
		c.Spec.Workers.MachinePools = append(c.Spec.Workers.MachinePools, workerClass)
	}
	return &class{ClusterClass: reconciled(c)}
}

// discoversVariables reports whether the class may have variables that it does not list.
func (c *class) discoversVariables() bool {
	return c.object == nil || slices.ContainsFunc(c.Spec.Patches, func(patch clusterv1.ClusterClassPatch) bool {
		return patch.External != nil && patch.External.DiscoverVariablesExtension != ""
	})
}

// namingTemplates returns the templates for objects' names, by their fields.
func namingTemplates(c *clusterv1.ClusterClass) map[string]*string {
	templates := map[string]*string{
		"spec.infrastructure.naming.template": &c.Spec.Infrastructure.Naming.Template,
		"spec.controlPlane.naming.template":   &c.Spec.ControlPlane.Naming.Template,
	}
	for i := range c.Spec.Workers.MachineDeployments {
		templates[fmt.Sprintf("spec.workers.machineDeployments[%d].naming.template", i)] = &c.Spec.Workers.MachineDeployments[i].Naming.Template
	}
	for i := range c.Spec.Workers.MachinePools {
		templates[fmt.Sprintf("spec.workers.machinePools[%d].naming.template", i)] = &c.Spec.Workers.MachinePools[i].Naming.Template
	}
	return templates
}

func (c *class) checkNaming() (first *management.Fault) {
	for field, text := range namingTemplates(c.ClusterClass) {
		if fault := checkNaming(field, *text); fault != nil && (first == nil || field < first.Field) {
			first = fault
		}
	}
	return first
}

// blueprint gathers a class's templates, as the topology controller's internal code does.
// The result has its own copy of the class, with no patches yet and no naming.
func (c *class) blueprint(topology clusterv1.Topology, get func(clusterv1.ClusterClassTemplateReference) management.Object) *scope.ClusterBlueprint {
	copied := *c.ClusterClass
	spec := &copied.Spec
	spec.Patches, spec.Workers = nil, *spec.Workers.DeepCopy()
	for _, text := range namingTemplates(&copied) {
		*text = ""
	}
	b := &scope.ClusterBlueprint{
		Topology:                      topology,
		ClusterClass:                  &copied,
		InfrastructureClusterTemplate: get(spec.Infrastructure.TemplateRef),
		ControlPlane:                  &scope.ControlPlaneBlueprint{Template: get(spec.ControlPlane.TemplateRef)},
		MachineDeployments:            map[string]*scope.MachineDeploymentBlueprint{},
		MachinePools:                  map[string]*scope.MachinePoolBlueprint{},
	}
	if b.HasControlPlaneInfrastructureMachine() {
		b.ControlPlane.InfrastructureMachineTemplate = get(spec.ControlPlane.MachineInfrastructure.TemplateRef)
	}
	for _, worker := range spec.Workers.MachineDeployments {
		b.MachineDeployments[worker.Class] = &scope.MachineDeploymentBlueprint{
			Metadata:                      worker.Metadata,
			HealthCheck:                   worker.HealthCheck,
			BootstrapTemplate:             get(worker.Bootstrap.TemplateRef),
			InfrastructureMachineTemplate: get(worker.Infrastructure.TemplateRef),
		}
	}
	for _, worker := range spec.Workers.MachinePools {
		b.MachinePools[worker.Class] = &scope.MachinePoolBlueprint{
			Metadata:                          worker.Metadata,
			BootstrapTemplate:                 get(worker.Bootstrap.TemplateRef),
			InfrastructureMachinePoolTemplate: get(worker.Infrastructure.TemplateRef),
		}
	}
	return b
}

// emptyTemplate stands in for a template, under a version that no patch selects.
func emptyTemplate(ref clusterv1.ClusterClassTemplateReference) management.Object {
	template := &unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{"template": map[string]any{"spec": map[string]any{}}},
	}}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	if kind.Kind == "" {
		kind = absent
	}
	kind.Version = "absent"
	template.SetGroupVersionKind(kind)
	template.SetName(ref.Name)
	return template
}
