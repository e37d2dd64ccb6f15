package clusterapi

import (
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// Unread returns the objects that make worker nodes in ways that Read does not
// follow. Each has one setting, of unknown effect, and a finding that says so.
func Unread(documents []*manifest.Document, objects pool.Objects) []*pool.Pool {
	var unread []*pool.Pool
	first := map[pool.ID]*pool.Pool{}
	for _, d := range documents {
		what, path, cluster := "a "+d.Kind, []string{"spec"}, d.Root.Get("spec", "clusterName").Value()
		switch ours := d.Group() == group; {
		case !ours && d.Kind == kindDeployment:
			what += " outside " + group
		case !ours:
			continue
		case d.Kind == "Cluster" && d.Root.Get("spec", "topology").Type() != manifest.Null:
			what, path, cluster = "a Cluster's topology", []string{"spec", "topology"}, d.Name
		case d.Kind == "MachineSet" && d.Root.Get("metadata", "ownerReferences").Len() == 0:
			what += " of its own"
		case d.Kind != "MachinePool" && d.Kind != "ClusterClass":
			continue
		}
		p := &pool.Pool{
			Name: d.Kind + "/" + d.Name, Platform: pool.ClusterAPI,
			Document: d, Values: d.Root, Line: d.Root.Line(),
		}
		p.ID = pool.ID{Namespace: d.Namespace, Cluster: cluster, Pool: p.Name}
		value := p.Root(d).Get(path...)
		setting := pool.Setting{Place: value.Place(), Value: objects.Digest(d, value.Node), Effect: pool.Unknown}
		if kept, repeated := first[p.ID]; repeated { // such as a patch beside its base
			setting.Value = pool.Digest([]byte(kept.Settings[""].Value + setting.Value))
			kept.Settings[""] = setting
			continue
		}
		first[p.ID], p.Settings = p, map[string]pool.Setting{"": setting}
		value.Report(report.Warning, rules.NotEvaluated, what+" is not read, so its labels and taints, and what an edit does to its nodes, are not known", "")
		unread = append(unread, p)
	}
	return unread
}

// checkKind refuses a MachineDeployment with a slip in its kind, which would be passed over.
func checkKind(d *manifest.Document) error {
	if _, near := rules.Nearest(d.Kind, []string{kindDeployment}); d.Group() == group && d.Kind != kindDeployment && (near || d.Kind == "") {
		return &manifest.Error{File: d.File, Line: d.Root.LineOf("kind"), Message: group + " has no kind " + rules.Quote(d.Kind), Fix: "write kind: " + kindDeployment}
	}
	return nil
}
