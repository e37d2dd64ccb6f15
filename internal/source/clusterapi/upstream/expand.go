package upstream

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

func (s *server) Expand(ctx context.Context, object management.Object, old *management.Topology) *management.Topology {
	ctx = quiet(ctx)
	t, cluster := &management.Topology{}, &clusterv1.Cluster{}
	var ok bool
	if t.Refusals, ok = decode(object, cluster); !ok {
		return t
	}
	t.Written, t.Stored = cluster, cluster.DeepCopy()
	topology := &t.Stored.Spec.Topology
	if !topology.IsDefined() {
		if old != nil && old.Stored != nil && old.Stored.Spec.Topology.IsDefined() {
			t.Refusals = addNew(t.Refusals, s.admitCluster(ctx, t.Stored, standInClass(topology), old))
		}
		return t
	}
	topology.Version = "v" + strings.TrimPrefix(topology.Version, "v")

	key := cluster.GetClassKey()
	class, unknown := standInClass(topology), notEvaluated("", "the ClusterClass %q is not in the input", key.Name)
	if key.Name == "" {
		unknown = notEvaluated("", "the topology names no class (in class at v1beta1, in classRef at v1beta2)")
	} else if t.Class = s.find("ClusterClass", key.Namespace, key.Name); t.Class != nil {
		unknown = notEvaluated("", "the ClusterClass %q cannot be read", key.Name)
		if found := s.class(t.Class); found.ClusterClass != nil {
			class = found
		}
	}
	refusals := s.storeVariables(ctx, t, class, old)
	if len(topology.Variables) > 0 || class.discoversVariables() { // the defaults fill an empty list before the schema sees it
		t.Refusals = slices.DeleteFunc(t.Refusals, func(fault management.Fault) bool {
			return fault.Field == "spec.topology.variables" && fault.Detail == mustNotBeEmpty
		})
	}
	refusals = append(refusals, s.admitCluster(ctx, t.Stored, class, old)...)
	t.Refusals = addNew(t.Refusals, refusals)

	e := &expansion{server: s, class: class, old: old, Topology: t}
	t.MissingTemplates = e.missingTemplates()
	fault := e.run(ctx)
	if fault != nil && fault.Type != management.NotEvaluated && len(refusals) == 0 {
		t.Failure = fault
	}
	if fault != nil {
		unknown = notEvaluated(fault.Field, "the topology cannot be expanded")
		if fault.Type == management.NotEvaluated {
			unknown = *fault
		}
		e.listWorkers(ctx)
	}
	if fault != nil || class.object == nil {
		for _, worker := range t.Workers {
			worker.Listed, worker.Unknown = true, []management.Fault{unknown}
		}
	}
	return t
}

// storeVariables gives t.Stored its defaults, old and new.
func (s *server) storeVariables(ctx context.Context, t *management.Topology, class *class, old *management.Topology) []management.Fault {
	if old == nil || old.Stored == nil {
		return class.defaultVariables(ctx, t.Stored, nil)
	}
	keepDefaults(t.Stored, old)
	faults := class.defaultVariables(ctx, t.Stored, old.Stored)
	if old.Class != nil && class.object != nil && !sameDefinitions(class, s.class(old.Class)) {
		t.PendingDefaults = class.pendingDefaults(ctx, t.Written, t.Stored)
	}
	return faults
}

// expansion is the work on one topology.
type expansion struct {
	*management.Topology

	server  *server
	class   *class
	old     *management.Topology
	targets []*target
	// These are the templates that no worker has.
	infrastructure, controlPlane, controlPlaneMachines management.Template
	infrastructureUnknown, controlPlaneUnknown         []management.Fault
}

// run sets the workers and the control plane.
func (e *expansion) run(ctx context.Context) *management.Fault {
	e.addTargets()
	var patches []clusterv1.ClusterClassPatch
	if len(e.class.Spec.Patches) > 0 {
		if err := e.setVariables(ctx); err != nil {
			return e.failure(err)
		}
		var fault *management.Fault
		if patches, fault = e.class.screenPatches(ctx, e.targets); fault != nil {
			fault.Detail = hideValues(fault.Detail, e.Stored)
			return fault
		}
	}
	results, err := e.generate(ctx, e.templateOrEmpty, patches)
	for err != nil && e.leaveOut(&patches, err) {
		results, err = e.generate(ctx, e.templateOrEmpty, patches)
	}
	if err != nil {
		return e.failure(err)
	}
	for template, object := range results {
		if template.Base != nil {
			template.Object = object
		}
	}
	if e.infrastructureUnknown == nil {
		e.Infrastructure = e.infrastructure.Object
	}
	if e.controlPlane.Object != nil && e.controlPlaneUnknown == nil {
		e.ControlPlane = []management.Object{e.controlPlane.Object, e.controlPlaneMachines.Object}
	}
	return nil
}

// listWorkers sets the workers of a topology that cannot be expanded, without their templates.
func (e *expansion) listWorkers(ctx context.Context) {
	e.class = standInClass(&e.Stored.Spec.Topology)
	e.Stored = e.Stored.DeepCopy()
	version := e.Stored.Spec.Topology.Version
	e.Stored.Spec.Topology.Version = "v1.0.0" // the real one may be what cannot be parsed
	e.addTargets()
	if _, err := e.generate(ctx, e.templateOrEmpty, nil); err != nil {
		e.Workers = nil
		e.Refusals = append(e.Refusals, notEvaluated("spec.topology", "its pools cannot be listed: %v", err))
	}
	e.Stored.Spec.Topology.Version = version
	for _, worker := range e.Workers {
		setVersion(worker.Object, version)
	}
}

var failedPatch = regexp.MustCompile(`for patch ("(?:[^"\\]|\\.)*"): (?s)(.*)`)

// leaveOut removes the patch that failed for a missing field, unless the edit brings that failure.
// The stored template has its provider's defaults, so a patch that is in use may well apply to it.
func (e *expansion) leaveOut(patches *[]clusterv1.ClusterClassPatch, err error) bool {
	match := failedPatch.FindStringSubmatch(err.Error())
	if match == nil || !strings.Contains(match[2], "doc is missing") {
		return false
	}
	name, _ := strconv.Unquote(match[1])
	i := slices.IndexFunc(*patches, func(patch clusterv1.ClusterClassPatch) bool { return patch.Name == name })
	if i < 0 || e.old != nil && e.old.Class != nil && !slices.Contains(e.old.Unapplied, name) {
		return false
	}
	*patches, e.Unapplied = slices.Delete(*patches, i, i+1), append(e.Unapplied, name)
	for _, t := range e.targets {
		if slices.ContainsFunc(t.Operations, func(o management.Operation) bool { return o.Patch == name }) {
			t.markUnknown(notEvaluated("spec.patches["+name+"]", "the patch %q fails unless the provider's defaults add a field", name))
		}
	}
	return true
}

// failure places an error of the generator in the class.
func (e *expansion) failure(err error) *management.Fault {
	fault := &management.Fault{Field: "spec", Detail: err.Error()}
	if match := failedPatch.FindStringSubmatch(err.Error()); match != nil {
		name, _ := strconv.Unquote(match[1])
		cause := strings.TrimPrefix(match[2], "failed to apply patch: error applying json patch (RFC6902): ")
		fault.Field, fault.Detail = "spec.patches["+name+"]", fmt.Sprintf("the patch %q fails: %s", name, cause)
	}
	fault.Detail = hideValues(fault.Detail, e.Stored)
	// A patch may count on what an earlier one, which was not run, would have added.
	for _, t := range e.targets {
		if t.Base != nil && len(*t.unknown) > 0 {
			return &(*t.unknown)[0]
		}
	}
	for _, t := range e.targets {
		patched := slices.ContainsFunc(t.Operations, func(o management.Operation) bool { return fault.Field == "spec.patches["+o.Patch+"]" })
		if patched && t.Base.GetAPIVersion() != t.ref.APIVersion && t.ref.Kind != kubeadmTemplate {
			return new(notEvaluated(fault.Field, "the %s %q cannot be converted to %s for a patch", t.ref.Kind, t.ref.Name, t.ref.APIVersion))
		}
	}
	return fault
}

func (e *expansion) template(ref clusterv1.ClusterClassTemplateReference) management.Object {
	if e.class.object == nil || !ref.IsDefined() {
		return nil
	}
	return e.server.find(ref.Kind, cmp.Or(e.class.Namespace, e.Stored.GetClassKey().Namespace), ref.Name)
}

// templateOrEmpty returns a copy of a template at the version that the class asks for.
func (e *expansion) templateOrEmpty(ref clusterv1.ClusterClassTemplateReference) management.Object {
	template := e.template(ref)
	if template == nil {
		return emptyTemplate(ref)
	}
	if template.GetAPIVersion() != ref.APIVersion && ref.Kind == kubeadmTemplate {
		template = cmp.Or(convertKubeadmTemplate(template, ref.APIVersion), template)
	}
	template = template.DeepCopy()
	template.SetAPIVersion(ref.APIVersion) // a provider's conversion is taken to change nothing
	return template
}

// missingTemplates returns those of the class that the input lacks. The controller reads all, whether or not a pool uses them.
func (e *expansion) missingTemplates() (missing []management.Fault) {
	add := func(field string, ref clusterv1.ClusterClassTemplateReference) {
		if e.class.object != nil && ref.IsDefined() && e.template(ref) == nil {
			missing = append(missing, notInInput(field, ref))
		}
	}
	spec := &e.class.Spec
	add("spec.infrastructure", spec.Infrastructure.TemplateRef)
	add("spec.controlPlane", spec.ControlPlane.TemplateRef)
	add("spec.controlPlane.machineInfrastructure", spec.ControlPlane.MachineInfrastructure.TemplateRef)
	for _, worker := range spec.Workers.MachineDeployments {
		add("spec.workers.machineDeployments["+worker.Class+"].bootstrap", worker.Bootstrap.TemplateRef)
		add("spec.workers.machineDeployments["+worker.Class+"].infrastructure", worker.Infrastructure.TemplateRef)
	}
	for _, worker := range spec.Workers.MachinePools {
		add("spec.workers.machinePools["+worker.Class+"].bootstrap", worker.Bootstrap.TemplateRef)
		add("spec.workers.machinePools["+worker.Class+"].infrastructure", worker.Infrastructure.TemplateRef)
	}
	return missing
}

func notInInput(field string, ref clusterv1.ClusterClassTemplateReference) management.Fault {
	return notEvaluated(field+".templateRef", "the %s %q is not in the input", ref.Kind, ref.Name)
}

// addTargets sets the workers, as yet without objects, and a target for each copy of a template.
func (e *expansion) addTargets() {
	spec, workers := &e.class.Spec, &e.Stored.Spec.Topology.Workers
	e.Workers, e.targets = nil, nil
	add := func(t target, field string, ref clusterv1.ClusterClassTemplateReference) {
		*t.Template = management.Template{Base: e.template(ref)}
		t.ref = ref
		if t.Base == nil && t.role >= machineDeployment {
			t.markUnknown(notInInput(field, ref))
		}
		e.targets = append(e.targets, &t)
	}
	add(target{Template: &e.infrastructure, role: infrastructureCluster, unknown: &e.infrastructureUnknown}, "", spec.Infrastructure.TemplateRef)
	add(target{Template: &e.controlPlane, role: controlPlane, unknown: &e.controlPlaneUnknown}, "", spec.ControlPlane.TemplateRef)
	add(target{Template: &e.controlPlaneMachines, role: controlPlane, unknown: &e.controlPlaneUnknown}, "", spec.ControlPlane.MachineInfrastructure.TemplateRef)

	var holder string
	addWorker := func(r role, list string, i int, name, class string, annotations map[string]string, bootstrap, infrastructure clusterv1.ClusterClassTemplateReference) {
		if i == 0 {
			holder = ""
		}
		if _, holds := annotations[clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation]; holds {
			holder = clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation
		}
		worker := &management.Worker{
			Name:       name,
			Field:      fmt.Sprintf("spec.topology.workers.%s[%d]", list, i),
			ClassField: fmt.Sprintf("spec.workers.%s[%s]", list, class),
			DeferredBy: holder,
		}
		if _, defers := annotations[clusterv1.ClusterTopologyDeferUpgradeAnnotation]; defers {
			worker.DeferredBy = clusterv1.ClusterTopologyDeferUpgradeAnnotation
		}
		e.Workers = append(e.Workers, worker)
		add(target{Template: &worker.Bootstrap, role: r, workerClass: class, unknown: &worker.Unknown}, worker.ClassField+".bootstrap", bootstrap)
		add(target{Template: &worker.Infrastructure, role: r, workerClass: class, unknown: &worker.Unknown}, worker.ClassField+".infrastructure", infrastructure)
	}
	for i, w := range workers.MachineDeployments {
		var c clusterv1.MachineDeploymentClass
		if j := slices.IndexFunc(spec.Workers.MachineDeployments, func(c clusterv1.MachineDeploymentClass) bool { return c.Class == w.Class }); j >= 0 {
			c = spec.Workers.MachineDeployments[j]
		}
		addWorker(machineDeployment, "machineDeployments", i, w.Name, w.Class, w.Metadata.Annotations, c.Bootstrap.TemplateRef, c.Infrastructure.TemplateRef)
	}
	for i, w := range workers.MachinePools {
		var c clusterv1.MachinePoolClass
		if j := slices.IndexFunc(spec.Workers.MachinePools, func(c clusterv1.MachinePoolClass) bool { return c.Class == w.Class }); j >= 0 {
			c = spec.Workers.MachinePools[j]
		}
		addWorker(machinePool, "machinePools", i, w.Name, w.Class, w.Metadata.Annotations, c.Bootstrap.TemplateRef, c.Infrastructure.TemplateRef)
	}
}
