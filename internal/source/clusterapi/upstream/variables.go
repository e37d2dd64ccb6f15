package upstream

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/webhooks"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// variableLists returns a topology's variables and each list of overrides, under keys that outlast an edit.
func variableLists(cluster *clusterv1.Cluster) map[string]*[]clusterv1.ClusterVariable {
	topology := &cluster.Spec.Topology
	lists := map[string]*[]clusterv1.ClusterVariable{
		"":             &topology.Variables,
		"controlPlane": &topology.ControlPlane.Variables.Overrides,
	}
	for i := range topology.Workers.MachineDeployments {
		worker := &topology.Workers.MachineDeployments[i]
		lists["machineDeployments/"+worker.Name] = &worker.Variables.Overrides
	}
	for i := range topology.Workers.MachinePools {
		worker := &topology.Workers.MachinePools[i]
		lists["machinePools/"+worker.Name] = &worker.Variables.Overrides
	}
	return lists
}

// valuesOf returns a list's variables by name.
func valuesOf(list *[]clusterv1.ClusterVariable) map[string]any {
	values := map[string]any{}
	if list == nil {
		return values
	}
	for _, variable := range *list {
		var value any
		_ = kjson.Unmarshal(variable.Value.Raw, &value) // an absent value is null
		values[variable.Name] = value
	}
	return values
}

// keepDefaults adds to a Cluster the defaults that the old one was given. No
// applier owns those, so server-side apply leaves them, whatever the class says later.
func keepDefaults(cluster *clusterv1.Cluster, old *management.Topology) {
	written, stored := variableLists(old.Written), variableLists(old.Stored)
	for key, list := range variableLists(cluster) {
		if stored[key] == nil {
			continue
		}
		values := valuesOf(list)
		keepUnowned(values, valuesOf(written[key]), valuesOf(stored[key]))
		for _, variable := range *stored[key] {
			_, kept := values[variable.Name]
			if kept && !slices.ContainsFunc(*list, func(v clusterv1.ClusterVariable) bool { return v.Name == variable.Name }) {
				*list = append(*list, clusterv1.ClusterVariable{Name: variable.Name})
			}
		}
		for i := range *list {
			if variable := &(*list)[i]; values[variable.Name] != nil {
				variable.Value.Raw = toJSON(values[variable.Name])
			}
		}
	}
}

// keepUnowned copies into applied the fields that were stored and not written. Lists are atomic.
func keepUnowned(applied, written, stored map[string]any) {
	for key, value := range stored {
		_, wasWritten := written[key]
		if _, isApplied := applied[key]; !isApplied && !wasWritten {
			applied[key] = value
			continue
		}
		appliedMap, _ := applied[key].(map[string]any)
		writtenMap, _ := written[key].(map[string]any)
		if storedMap, isMap := value.(map[string]any); isMap && appliedMap != nil {
			keepUnowned(appliedMap, writtenMap, storedMap)
		}
	}
}

// defaultVariables gives a Cluster its class's defaults, and returns why its variables are refused.
func (c *class) defaultVariables(ctx context.Context, cluster, old *clusterv1.Cluster) []management.Fault {
	// What an extension defines can be neither defaulted nor validated here.
	undefined := map[*[]clusterv1.ClusterVariable][]clusterv1.ClusterVariable{}
	if c.discoversVariables() {
		for _, list := range variableLists(cluster) {
			*list = slices.DeleteFunc(*list, func(variable clusterv1.ClusterVariable) bool {
				if slices.ContainsFunc(c.Spec.Variables, func(v clusterv1.ClusterClassVariable) bool { return v.Name == variable.Name }) {
					return false
				}
				undefined[list] = append(undefined[list], variable)
				return true
			})
		}
	}
	var faults []management.Fault
	for _, err := range (&webhooks.Cluster{}).DefaultAndValidateVariables(ctx, cluster, old, c.ClusterClass) {
		fault := management.Fault{Field: err.Field, Detail: hideValues(withoutValue(err.ErrorBody()), cluster)}
		if err.Type == field.ErrorTypeNotSupported {
			fault.Detail = withoutValue(err.ErrorBody()) // it lists the class's values, and not the Cluster's
		}
		if !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	for list, variables := range undefined {
		*list = append(*list, variables...)
	}
	return faults
}

// pendingDefaults returns the variables that would get another value if they were defaulted afresh.
func (c *class) pendingDefaults(ctx context.Context, written, stored *clusterv1.Cluster) []string {
	fresh := written.DeepCopy()
	c.defaultVariables(ctx, fresh, nil)
	var names []string
	storedLists := variableLists(stored)
	for key, list := range variableLists(fresh) {
		kept := valuesOf(storedLists[key])
		for name, value := range valuesOf(list) {
			if !equality.Semantic.DeepEqual(value, kept[name]) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// sameDefinitions reports whether two classes define the same variables.
func sameDefinitions(a, b *class) bool {
	return a.ClusterClass != nil && b.ClusterClass != nil && bytes.Equal(a.variablesJSON(), b.variablesJSON())
}

func (c *class) variablesJSON() []byte { return toJSON(c.Spec.Variables) }

// hideValues takes the values of a Cluster's variables, which may be secrets, out of a message.
func hideValues(message string, cluster *clusterv1.Cluster) string {
	const shortestSecret = 6
	var hide func(value any)
	hide = func(value any) {
		switch value := value.(type) {
		case string:
			if value != "" {
				message = strings.ReplaceAll(message, strconv.Quote(value), report.Hidden)
			}
			if len(value) >= shortestSecret {
				message = strings.ReplaceAll(message, value, report.Hidden)
			}
		case []any:
			for _, item := range value {
				hide(item)
			}
		case map[string]any:
			for _, item := range value {
				hide(item)
			}
		}
	}
	for _, list := range variableLists(cluster) {
		hide(valuesOf(list))
	}
	return message
}
