package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// role is what holds a template, in the words of a patch's selector.
type role int

const (
	infrastructureCluster role = iota
	controlPlane
	machineDeployment
	machinePool
)

// target is one of a cluster's copies of a template.
type target struct {
	*management.Template

	ref         clusterv1.ClusterClassTemplateReference
	role        role
	workerClass string
	// unknown is where the reasons go why the result is not known.
	unknown *[]management.Fault
}

func (t *target) selectedBy(selector clusterv1.PatchSelector) bool {
	if t.Base == nil || t.ref.APIVersion != selector.APIVersion || t.ref.Kind != selector.Kind {
		return false
	}
	match := selector.MatchResources
	switch t.role {
	case infrastructureCluster:
		return match.InfrastructureCluster != nil && *match.InfrastructureCluster
	case controlPlane:
		return match.ControlPlane != nil && *match.ControlPlane
	case machineDeployment:
		return match.MachineDeploymentClass != nil && slices.ContainsFunc(match.MachineDeploymentClass.Names, t.hasClass)
	default:
		return match.MachinePoolClass != nil && slices.ContainsFunc(match.MachinePoolClass.Names, t.hasClass)
	}
}

func (t *target) selectedByPatch(patch clusterv1.ClusterClassPatch) bool {
	return slices.ContainsFunc(patch.Definitions, func(d clusterv1.PatchDefinition) bool { return t.selectedBy(d.Selector) })
}

func (t *target) hasClass(pattern string) bool {
	suffix, anyStart := strings.CutPrefix(pattern, "*")
	prefix, anyEnd := strings.CutSuffix(pattern, "*")
	return pattern == t.workerClass || anyStart && strings.HasSuffix(t.workerClass, suffix) || anyEnd && strings.HasPrefix(t.workerClass, prefix)
}

func (t *target) markUnknown(fault management.Fault) {
	if !slices.Contains(*t.unknown, fault) {
		*t.unknown = append(*t.unknown, fault)
	}
}

// screenPatches tries a class's patches on the targets, whose variables are known, and records the operations of each.
// It returns the patches that upstream may run, or else the fault on which its controller would stop.
func (c *class) screenPatches(ctx context.Context, targets []*target) ([]clusterv1.ClusterClassPatch, *management.Fault) {
	var safe []clusterv1.ClusterClassPatch
	for i, patch := range c.Spec.Patches {
		field := fmt.Sprintf("spec.patches[%d]", i)
		if ctx.Err() != nil {
			return nil, new(notEvaluated(field, "%v", ctx.Err()))
		}
		if patch.External != nil && patch.External.GeneratePatchesExtension != "" {
			for _, t := range targets {
				t.markUnknown(notEvaluated(field, "the patch %q is external", patch.Name))
			}
		}
		applied := map[*target][]management.Operation{}
		var err error
		for _, t := range targets {
			var at string
			if applied[t], at, err = c.operations(&patch, field, t); err != nil {
				field = at
				break
			}
		}
		switch {
		case errors.Is(err, errRandom), errors.Is(err, errTooCostly):
			for _, t := range targets {
				if t.selectedByPatch(patch) {
					t.markUnknown(notEvaluated(field, "the patch %q %v", patch.Name, err))
				}
			}
		case err != nil:
			return nil, &management.Fault{Field: field, Detail: fmt.Sprintf("the patch %q fails: %v", patch.Name, err)}
		case slices.ContainsFunc(targets, func(t *target) bool { return len(applied[t]) > 0 }):
			for t, operations := range applied {
				t.Operations = append(t.Operations, operations...)
			}
			patch.External = nil
			safe = append(safe, patch)
		}
	}
	return safe, nil
}

// operations returns what a patch does to a target, or the field at which it fails.
func (c *class) operations(patch *clusterv1.ClusterClassPatch, field string, t *target) ([]management.Operation, string, error) {
	var operations []management.Operation
	for i, definition := range patch.Definitions {
		if !t.selectedBy(definition.Selector) {
			continue
		}
		condition := c.template(cmp.Or(patch.EnabledIf, "true"))
		if enabled, err := condition.render(t.Variables); err != nil || enabled != "true" {
			return nil, field + ".enabledIf", err
		}
		for j, jsonPatch := range definition.JSONPatches {
			operation := management.Operation{
				Patch: patch.Name, Path: jsonPatch.Path, Reads: condition.reads,
				Field: fmt.Sprintf("%s.definitions[%d].jsonPatches[%d]", field, i, j),
			}
			if err := c.evaluate(&operation, jsonPatch, t.Variables); err != nil {
				return nil, operation.Field, err
			}
			operations = append(operations, operation)
		}
	}
	return operations, "", nil
}

func (c *class) evaluate(operation *management.Operation, patch clusterv1.JSONPatch, variables map[string]any) (err error) {
	switch {
	case patch.Op == "remove":
	case patch.Value != nil:
		operation.Value = string(patch.Value.Raw)
	case patch.ValueFrom == nil:
	case patch.ValueFrom.Variable != "":
		path, _, _ := strings.Cut(patch.ValueFrom.Variable, "[")
		operation.Value = string(toJSON(management.Lookup(variables, path)))
		operation.Reads = append(slices.Clip(operation.Reads), path)
	default:
		template := c.template(patch.ValueFrom.Template)
		operation.Value, err = template.render(variables)
		operation.Reads = slices.Concat(operation.Reads, template.reads)
	}
	return err
}

func (c *class) template(text string) *boundedTemplate {
	if c.templates[text] == nil {
		c.templates[text] = parseTemplate(text)
	}
	return c.templates[text]
}
