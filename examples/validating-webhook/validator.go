package main

import (
	"context"
	"errors"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nodekit/nodekit/plan"
)

type validator struct{ client.Client }

// Handle refuses what certainly strands a workload, and passes on the other errors and the warnings.
func (v validator) Handle(ctx context.Context, req admission.Request) admission.Response {
	report, err := v.analyze(ctx, req)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	var refusals, warnings []string
	for _, f := range report.Findings {
		if f.Severity == plan.SeverityError && f.Rule == "workload-stranded" {
			refusals = append(refusals, f.Message+" (fix: "+f.Fix+")")
		} else if f.Severity != plan.SeverityNote {
			warnings = append(warnings, f.Message)
		}
	}
	if refusals != nil {
		return admission.Denied(strings.Join(refusals, "\n"))
	}
	return admission.Allowed("").WithWarnings(warnings...)
}

func (v validator) analyze(ctx context.Context, req admission.Request) (plan.Report, error) {
	var old, edited unstructured.Unstructured
	pools := &unstructured.UnstructuredList{}
	pools.SetGroupVersionKind(schema.GroupVersionKind(req.Kind))
	deployments, statefulSets, daemonSets := &appsv1.DeploymentList{}, &appsv1.StatefulSetList{}, &appsv1.DaemonSetList{}
	if err := errors.Join(
		old.UnmarshalJSON(req.OldObject.Raw), edited.UnmarshalJSON(req.Object.Raw),
		v.List(ctx, pools, client.InNamespace(req.Namespace)),
		v.List(ctx, deployments), v.List(ctx, statefulSets), v.List(ctx, daemonSets),
	); err != nil {
		return plan.Report{}, err
	}

	// The cluster's other pools may take the pods, so they are in both inputs.
	before, after := []*unstructured.Unstructured{&old}, []*unstructured.Unstructured{&edited}
	for i := range pools.Items {
		if other := &pools.Items[i]; other.GetName() != req.Name {
			before, after = append(before, other), append(after, other)
		}
	}
	beforeInput, beforeErr := v.withTemplates(ctx, before)
	afterInput, afterErr := v.withTemplates(ctx, after)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return plan.Report{}, err
	}
	cluster, _, _ := unstructured.NestedString(edited.Object, "spec", "clusterName")
	return plan.Analyze(ctx, beforeInput, afterInput, plan.Options{
		Cluster: cluster, Workloads: plan.Objects(deployments, statefulSets, daemonSets),
	})
}

// withTemplates returns the pools and their templates. It skips a template that does not exist.
func (v validator) withTemplates(ctx context.Context, pools []*unstructured.Unstructured) (plan.Input, error) {
	var objects []runtime.Object
	for _, pool := range pools {
		objects = append(objects, pool)
		for _, path := range []string{"spec.template.spec.infrastructureRef", "spec.template.spec.bootstrap.configRef"} {
			ref, _, _ := unstructured.NestedStringMap(pool.Object, strings.Split(path, ".")...)
			mapping, err := v.RESTMapper().RESTMapping(schema.GroupKind{Group: ref["apiGroup"], Kind: ref["kind"]})
			if err != nil { // Analyze reports a missing template
				continue
			}
			template := &unstructured.Unstructured{}
			template.SetGroupVersionKind(mapping.GroupVersionKind)
			err = v.Get(ctx, client.ObjectKey{Namespace: pool.GetNamespace(), Name: ref["name"]}, template)
			if err == nil {
				objects = append(objects, template)
			} else if client.IgnoreNotFound(err) != nil {
				return plan.Input{}, err
			}
		}
	}
	return plan.Objects(objects...), nil
}
