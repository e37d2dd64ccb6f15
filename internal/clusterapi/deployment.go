// Package clusterapi reads a pool from a MachineDeployment and its bootstrap
// template, and finds where the two do not do what they seem to.
package clusterapi

import (
	"cmp"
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
	group          = "cluster.x-k8s.io"
	kindDeployment = "MachineDeployment"
)

// reader reads one MachineDeployment.
type reader struct {
	*pool.Pool
	policy     labels.Policy
	objects    pool.Objects
	deployment pool.Value
	// filledAtBoot holds the label keys whose values are not known.
	filledAtBoot []string
}

// Read returns a pool for each MachineDeployment among the documents.
func Read(documents []*manifest.Document, objects pool.Objects, policy labels.Policy) ([]*pool.Pool, error) {
	var pools []*pool.Pool
	var errs []error
	for _, d := range documents {
		if d.Kind != kindDeployment || d.Group() != group {
			errs = append(errs, checkKind(d))
			continue
		}
		r := &reader{policy: policy, objects: objects, Pool: &pool.Pool{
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
		r.deployment.Get("metadata", "name").Fail(rules.PoolName, "the object has no name", "set metadata.name")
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
	r.checkStrayLabels()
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
	// v1beta1 gives the group within a version, which does not count.
	apiGroup, _, _ := strings.Cut(ref.Get("apiVersion").Scalar(), "/")
	at := ref.Get("apiVersion")
	if apiGroup == "" {
		at = ref.Get("apiGroup")
	}
	r.Settings[setting+".apiGroup"] = pool.Setting{Place: at.Place(), Value: cmp.Or(apiGroup, at.Scalar()), Effect: pool.Replace}
	if namespace := ref.Get("namespace").Scalar(); namespace != "" && namespace != r.Document.Namespace {
		r.set(ref.Get("namespace"), pool.Unknown)
	}

	found := r.objects.Find(r.Document, ref.Node)
	if found == nil {
		return nil, nil
	}
	d := found[0]
	for _, again := range found[1:] {
		if again.Root.Get("spec").Canonical() != d.Root.Get("spec").Canonical() {
			return nil, &manifest.Error{File: again.File, Line: again.Root.Line(), Message: fmt.Sprintf("%s is also at %s:%d, with another spec", d.Object(), d.File, d.Root.Line()), Fix: "keep one of the two"}
		}
	}
	digest, err := contentDigest(d)
	place := r.Root(d).Get("spec").Place()
	place.Field = kind + ".spec"
	r.Settings[ContentOf(setting)] = pool.Setting{Place: place, Value: digest, Effect: pool.Replace, Template: setting}
	return d, err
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
		ref.Report(report.Note, rules.NotEvaluated, "only a "+TalosTemplate+" or "+KubeadmTemplate+" can be read"+assumed, "")
	case d == nil:
		ref.Report(report.Warning, rules.NotEvaluated, fmt.Sprintf("the %s %s is not in the input%s", kind, rules.Quote(ref.Get("name").Scalar()), assumed), "add the template to the input")
	case kind == KubeadmTemplate:
		r.Format = "capi-" + strings.TrimPrefix(d.APIVersion, d.Group()+"/")
		return readKubeadm(r.Root(d).Get("spec", "template", "spec"), r.Format == "capi-v1beta1"), nil
	default:
		return readTalos(r.Root(d).Get("spec", "template", "spec"))
	}
	return nil, nil
}
