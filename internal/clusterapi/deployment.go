// Package clusterapi reads a pool from a MachineDeployment and its bootstrap
// template, and finds where the two do not do what they seem to.
package clusterapi

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/labels"
)

// The settings that name a pool's templates.
const (
	BootstrapRef      = "spec.template.spec.bootstrap.configRef"
	InfrastructureRef = "spec.template.spec.infrastructureRef"
)

// The bootstrap templates that can be read.
const (
	KubeadmTemplate = "KubeadmConfigTemplate"
	TalosTemplate   = "TalosConfigTemplate"
)

const (
	ruleWrongRoute       = "label-wrong-route"
	ruleAnnotation       = "annotation-mismatch"
	ruleNodeTaints       = "talos-node-taints"
	ruleTaintsOverridden = "taints-overridden"
)

type templateKey struct{ kind, namespace, name string }

// reader reads one MachineDeployment.
type reader struct {
	*pool.Pool
	policy     labels.Policy
	templates  map[templateKey][]*manifest.Document
	deployment pool.Value
}

// Read returns a pool for each MachineDeployment among the documents.
func Read(documents []*manifest.Document, policy labels.Policy) ([]*pool.Pool, error) {
	templates := map[templateKey][]*manifest.Document{}
	for _, d := range documents {
		if strings.HasSuffix(d.Kind, "Template") {
			key := templateKey{d.Kind, d.Namespace, d.Name}
			templates[key] = append(templates[key], d)
		}
	}
	var pools []*pool.Pool
	var errs []error
	for _, d := range documents {
		if d.Kind != "MachineDeployment" || d.Group() != "cluster.x-k8s.io" {
			continue
		}
		r := &reader{policy: policy, templates: templates, Pool: &pool.Pool{
			Name: d.Name, Platform: pool.ClusterAPI, OS: pool.Talos,
			Document: d, Values: d.Root, Line: d.Root.Line(),
			Places: map[string]pool.Place{}, Settings: map[string]pool.Setting{},
		}}
		r.deployment = r.Root(d)
		pools, errs = append(pools, r.Pool), append(errs, r.read())
	}
	return pools, errors.Join(errs...)
}

func (r *reader) read() error {
	d := r.Document
	if err := d.Check(); err != nil {
		return err
	}
	if version := strings.TrimPrefix(d.APIVersion, d.Group()+"/"); version != "v1beta1" && version != "v1beta2" {
		return &manifest.Error{File: d.File, Line: d.Root.LineOf("apiVersion"), Message: "a MachineDeployment can be read at v1beta1 and v1beta2, not at " + rules.Quote(version)}
	}
	r.ID = pool.ID{Namespace: d.Namespace, Cluster: r.deployment.Get("spec", "clusterName").Scalar(), Pool: d.Name}
	if d.Name == "" {
		r.deployment.Get("metadata", "name").Fail(pool.RulePoolName, "the object has no name", "set metadata.name")
	}
	machine := r.deployment.Get("spec", "template", "spec")
	r.readSettings()
	if _, err := r.template(InfrastructureRef, machine.Get("infrastructureRef")); err != nil {
		return err
	}
	registered, err := r.readBootstrap(machine.Get("bootstrap", "configRef"))
	if err != nil {
		return err
	}
	r.readAnnotations()
	if registered == nil {
		registered = r.assumeAdvertised()
	}
	r.combine(registered)
	r.compareAnnotations()
	return nil
}

// template records a reference, and returns the template if the input has it.
func (r *reader) template(setting string, ref pool.Value) (*manifest.Document, error) {
	if ref.Absent() {
		return nil, nil
	}
	kind, name := ref.Get("kind").Scalar(), ref.Get("name").Scalar()
	r.Settings[setting] = pool.Setting{Place: ref.Get("name").Place(), Value: name, Effect: pool.Replace}
	r.Settings[setting+".kind"] = pool.Setting{Place: ref.Get("kind").Place(), Value: kind, Effect: pool.Replace}

	found := r.templates[templateKey{kind, r.Document.Namespace, name}]
	// One of the two objects may leave its namespace to the tool that applies it.
	for _, namespace := range []string{ref.Get("namespace").Scalar(), ""} {
		if found == nil {
			found = r.templates[templateKey{kind, namespace, name}]
		}
	}
	if found == nil {
		return nil, nil
	}
	d := found[0]
	for _, again := range found[1:] {
		if again.Root.Get("spec").Canonical() != d.Root.Get("spec").Canonical() {
			return nil, &manifest.Error{File: again.File, Line: again.Root.Line(), Message: fmt.Sprintf("%s is also at %s:%d, with another spec", d.Object(), d.File, d.Root.Line()), Fix: "keep one of the two"}
		}
	}
	// A template may hold secrets, so a plan shows only its digest.
	digest := sha256.Sum256([]byte(d.Root.Get("spec").Canonical()))
	place := r.Root(d).Get("spec").Place()
	place.Field = kind + ".spec"
	r.Settings[ContentOf(setting)] = pool.Setting{Place: place, Value: fmt.Sprintf("sha256:%x", digest[:6]), Effect: pool.Replace, Template: setting}
	return d, d.Check()
}

// ContentOf returns the setting that stands for all of the template that a
// reference names. A pool has it only if the input has that template.
func ContentOf(ref string) string { return ref + "/content" }

// readBootstrap returns nil if what the nodes register with cannot be known.
func (r *reader) readBootstrap(ref pool.Value) (*registration, error) {
	d, err := r.template(BootstrapRef, ref)
	if err != nil {
		return nil, err
	}
	kind := ref.Get("kind").Scalar()
	if kind == KubeadmTemplate {
		r.OS = pool.Kairos
	}
	const assumed = ", so the autoscaler's annotations are taken for the labels and taints that nodes register with"
	switch {
	case kind != KubeadmTemplate && kind != TalosTemplate:
		ref.Report(report.Note, pool.RuleNotEvaluated, "only a "+TalosTemplate+" or "+KubeadmTemplate+" can be read"+assumed, "")
	case d == nil:
		ref.Report(report.Warning, pool.RuleNotEvaluated, fmt.Sprintf("the %s %s is not in the input%s", kind, rules.Quote(ref.Get("name").Scalar()), assumed), "add the template to the input")
	case kind == KubeadmTemplate:
		r.Format = "capi-" + strings.TrimPrefix(d.APIVersion, d.Group()+"/")
		return readKubeadm(r.Root(d).Get("spec", "template", "spec"), r.Format == "capi-v1beta1"), nil
	default:
		return readTalos(r.Root(d).Get("spec", "template", "spec"))
	}
	return nil, nil
}
