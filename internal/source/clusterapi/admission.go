package clusterapi

import (
	"context"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

const (
	refused      = "the edit is refused"
	sameInBefore = "; BEFORE has the same fault"
)

// admit reports what Cluster API would refuse in a pool.
func (d *deployment) admit(ctx context.Context) {
	r := d.reader
	if d.before != nil && sameObject(d.before.Document, d.Document) || d.worker != nil && (d.cluster.stopped != "" || d.cluster.class == nil) {
		return
	}
	if r.server() == nil {
		r.fleet.Unchecked = append(r.fleet.Unchecked, report.Unchecked{
			Location: d.Locations.Pool, Kind: d.Kind, Reason: "not put through Cluster API's webhooks; import plan/clusterapi",
		})
		return
	}
	// Neither object is kept: a fleet may have thousands.
	object, err := d.Document.Unstructured()
	if err != nil {
		r.fail(err)
		return
	}
	var old management.Object
	var earlier func() []management.Fault
	if d.before != nil {
		old, _ = d.before.Document.Unstructured() // if it cannot be decoded, this is a creation
	}
	if old != nil {
		earlier = func() []management.Fault { return r.server().AdmitPool(ctx, old, nil) }
	}
	for _, generated := range []management.Object{object, old} {
		if generated != nil && d.worker != nil {
			generated.SetName("generated") // the real name is cut to a valid length
		}
	}
	d.addRefusals(r.refusals(d.Document, r.server().AdmitPool(ctx, object, old), earlier))
	if d.before != nil && d.worker == nil {
		d.addRefusals(checkEmptied(d.before.Document, d.Document))
	}
}

// admitKubeadmConfig reports what Cluster API would refuse in the pool's bootstrap template, once it is patched.
func (d *deployment) admitKubeadmConfig() {
	r, t := d.reader, &d.bootstrap
	isKubeadm := func(t *template) bool { return t.document != nil && t.providerKind() == kubeadmTemplate }
	if !isKubeadm(t) || r.server() == nil || d.worker != nil && (d.cluster.stopped != "" || len(d.worker.Unknown) > 0) {
		return
	}
	faultsOf := func(document *manifest.Document) []management.Fault {
		object, err := document.Unstructured()
		if err != nil { // reading the template has told of it
			return nil
		}
		return slices.DeleteFunc(r.server().AdmitKubeadmConfig(object), func(fault management.Fault) bool {
			isUnknown := fault.Type == management.UnknownField || fault.Type == management.MisplacedField
			return isUnknown && strings.Contains(fault.Field, "joinConfiguration.nodeRegistration.") // checkKubeadmFields has these
		})
	}
	var earlier func() []management.Fault
	if d.before != nil && isKubeadm(&d.before.bootstrap) {
		if sameObject(d.before.bootstrap.document, t.document) {
			return
		}
		earlier = func() []management.Fault { return faultsOf(d.before.bootstrap.document) }
	}
	d.addRefusals(r.refusals(t.document, faultsOf(t.document), earlier))
}

func (d *deployment) addRefusals(findings report.Findings) {
	own := d.Findings
	for _, finding := range findings {
		d.refused = d.refused || finding.Severity == report.Error
		// The pool's own checks word the same fault better, and know its line.
		reported := slices.ContainsFunc(own, func(f report.Finding) bool {
			asSevere := f.Severity == report.Error || finding.Severity != report.Error && f.Rule == rules.LabelWrongRoute
			return asSevere && f.File == finding.File && (f.Line == finding.Line || within(f.Field, finding.Field))
		})
		if finding.Pool = d.Name; !reported {
			d.Findings = append(d.Findings, finding)
		}
	}
}

// within reports whether a path is, or is under, another.
func within(path, parent string) bool {
	rest, under := strings.CutPrefix(path, parent)
	return under && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// refusals turns an object's faults into findings. earlier returns those of its old version, and is nil without one.
// A fault is an error only if it is certain: a file may leave fields to Kustomize, or be for a later release.
func (r *reader) refusals(document *manifest.Document, faults []management.Fault, earlier func() []management.Fault) (findings report.Findings) {
	var old []management.Fault
	if len(faults) > 0 && earlier != nil {
		old = earlier()
	}
	for _, fault := range faults {
		at, _ := locate(document, fault.Field)
		finding := at.Finding(report.Error, rules.EditRefused, "Cluster API refuses this "+document.Kind+": "+fault.Detail, "")
		isOld := slices.ContainsFunc(old, func(o management.Fault) bool {
			return o == fault || o.Type == management.Missing && fault.Type == management.Missing && within(fault.Field, o.Field) && !inList(fault)
		})
		switch {
		case fault.Type == management.NotEvaluated:
			finding = at.Finding(report.Warning, rules.NotEvaluated, "whether Cluster API accepts this "+document.Kind+" is not known: "+fault.Detail, "")
		case isOld && fault.Type != management.Invalid:
			continue
		case isOld:
			finding.Severity, finding.Message = report.Warning, finding.Message+sameInBefore
		case fault.Type == management.UnknownField, earlier == nil && fault.Type == management.MisplacedField:
			finding.Severity, finding.Fix = report.Warning, "remove it, unless it is for a release after v1.13"
		case earlier != nil && fault.Type == management.Missing && fault.Field == "spec.template.spec.clusterName" && versionOf(document) == "v1beta1":
			finding.Severity, finding.Message = report.Warning, finding.Message+"; only server-side apply keeps the stored value"
		case earlier == nil && fault.Type == management.Missing && !inList(fault):
			if r.before == nil { // alone, such a file is as likely a base for Kustomize as a fault
				continue
			}
			finding.Severity, finding.Fix = report.Note, "add it, unless a later step does"
			finding.Message = "as it stands, " + finding.Message
		}
		findings = append(findings, finding)
	}
	return findings
}

// inList reports whether a fault is in an item of a list. A later step, such as Kustomize, is not
// expected to complete one.
func inList(fault management.Fault) bool { return strings.Contains(fault.Field, "[") }

// admitClasses reports what Cluster API would refuse in the classes.
func (r *reader) admitClasses(ctx context.Context, clusters []*cluster) {
	if r.in.IsBefore {
		return
	}
	used := byClass(clusters)
	for _, class := range r.classes {
		users := used[class]
		if users == nil && !r.isCompleteClass(class) || r.server() == nil {
			continue
		}
		var topologies []*management.Topology
		for _, c := range users {
			topologies = append(topologies, c.topology)
		}
		var old management.Object
		var earlier func() []management.Fault
		document := r.oldClass(class)
		if sameObject(document, class) {
			continue
		}
		if document != nil {
			old, _ = document.Unstructured() // if it cannot be decoded, this is a creation
		}
		if old != nil {
			earlier = func() []management.Fault { return r.server().AdmitClass(ctx, old, nil, nil) }
		}
		findings := r.refusals(class, r.server().AdmitClass(ctx, r.object(class), old, topologies), earlier)
		if document != nil && findings.Count(report.Error) == 0 {
			findings = checkEmptied(document, class)
		}
		r.report(nodepool.ID{}, findings...)
		if findings.Count(report.Error) > 0 {
			for _, c := range users {
				c.stopped = refused
			}
		}
	}
}

// isCompleteClass reports whether a document is a whole ClusterClass, and not a Kustomize patch for one.
func (r *reader) isCompleteClass(class *manifest.Document) bool {
	_, err := class.Unstructured()
	return err == nil && class.Root.Get("spec", "controlPlane") != nil && len(r.in.Objects.Get(kindClass, class.Namespace, class.Name)) == 1
}

// oldClass returns a class's version in BEFORE, or nil.
func (r *reader) oldClass(class *manifest.Document) *manifest.Document {
	if r.before != nil {
		if found := r.before.in.Objects.Get(kindClass, class.Namespace, class.Name); found != nil {
			return found[0]
		}
	}
	return nil
}

func byClass(clusters []*cluster) map[*manifest.Document][]*cluster {
	users := map[*manifest.Document][]*cluster{}
	for _, c := range clusters {
		if c.class != nil {
			users[c.class] = append(users[c.class], c)
		}
	}
	return users
}
