package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
)

// poolLabel marks the ConfigMaps that are pools, and what is made from them.
const poolLabel = "example.com/pool"

// poolSpec is the text under a ConfigMap's key "pool".
type poolSpec struct {
	Cluster        string                                     `json:"cluster"`
	Version        string                                     `json:"version"`
	Infrastructure clusterv1.ContractVersionedObjectReference `json:"infrastructure"`
	MinReplicas    int                                        `json:"minReplicas"`
	MaxReplicas    int                                        `json:"maxReplicas"`
	Roles          []string                                   `json:"roles"`
	Labels         map[string]string                          `json:"labels"`
	Taints         []corev1.Taint                             `json:"taints"`
}

func readSpec(pool *corev1.ConfigMap) (spec poolSpec, err error) {
	// Decode in two steps, so that an unquoted value such as "on" becomes a boolean and is
	// refused. yaml.Unmarshal would silently store it as "true".
	asJSON, err := yaml.YAMLToJSONStrict([]byte(pool.Data["pool"]))
	if err != nil {
		return spec, err
	}
	decoder := json.NewDecoder(bytes.NewReader(asJSON))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&spec); err != nil {
		return spec, err
	}
	if spec.Cluster == "" || spec.Version == "" || !spec.Infrastructure.IsDefined() {
		return spec, errors.New("data.pool needs cluster, version and infrastructure")
	}
	if spec.MinReplicas < 0 || spec.MaxReplicas < spec.MinReplicas {
		return spec, errors.New("data.pool needs 0 <= minReplicas <= maxReplicas")
	}
	return spec, nil
}

// desired returns all that the controller wants of a pool's two objects, and nothing
// read from them. What it leaves out, such as spec.replicas, stays with other writers.
func desired(pool *corev1.ConfigMap) (*bootstrapv1.KubeadmConfigTemplate, *clusterv1.MachineDeployment, error) {
	spec, err := readSpec(pool)
	if err != nil {
		return nil, nil, err
	}
	layout, errs := bootstrap.Policy{}.Resolve(bootstrap.Pool{Roles: spec.Roles, Labels: spec.Labels, Taints: spec.Taints}, nil)
	if len(errs) > 0 {
		return nil, nil, errs.ToAggregate()
	}
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Name: name, Namespace: pool.GetNamespace(),
			Labels:          map[string]string{poolLabel: "", clusterv1.ClusterNameLabel: spec.Cluster},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pool, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
		}
	}

	// Cluster API replaces nodes only when this name changes.
	template := &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: meta(layout.Registration.TemplateName(pool.GetName()))}
	var base bootstrapv1.KubeadmConfigSpec
	base.JoinConfiguration.NodeRegistration.KubeletExtraArgs = []bootstrapv1.Arg{{Name: "cloud-provider", Value: new("external")}}
	if template.Spec.Template.Spec, err = kairos.MergeV1Beta2(base, layout.Registration); err != nil {
		return nil, nil, err
	}

	selector := map[string]string{clusterv1.ClusterNameLabel: spec.Cluster, clusterv1.MachineDeploymentNameLabel: pool.GetName()}
	maps.Copy(layout.MachineLabels, selector)
	deployment := &clusterv1.MachineDeployment{ObjectMeta: meta(pool.GetName()), Spec: clusterv1.MachineDeploymentSpec{
		ClusterName: spec.Cluster,
		Selector:    metav1.LabelSelector{MatchLabels: selector},
		Template: clusterv1.MachineTemplateSpec{
			ObjectMeta: clusterv1.ObjectMeta{Labels: layout.MachineLabels},
			Spec: clusterv1.MachineSpec{
				ClusterName: spec.Cluster, Version: spec.Version, InfrastructureRef: spec.Infrastructure,
				Bootstrap: clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{
					APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfigTemplate", Name: template.Name,
				}},
			},
		},
	}}
	deployment.Annotations = layout.Annotations
	deployment.Annotations[clusterv1.AutoscalerMinSizeAnnotation] = strconv.Itoa(spec.MinReplicas)
	deployment.Annotations[clusterv1.AutoscalerMaxSizeAnnotation] = strconv.Itoa(spec.MaxReplicas)
	return template, deployment, nil
}
