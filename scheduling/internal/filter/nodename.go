package filter

func (r *NodeRules) matchNodeName() {
	if r.spec.NodeName != "" {
		r.Allowed.And(r.index.named(r.spec.NodeName))
	}
}

func (r *NodeRules) namesAnother(t *Template) bool {
	return r.spec.NodeName != "" && r.spec.NodeName != t.NodeName()
}

func (r *Rejection) describeNodeName() string {
	return "is not the node " + r.pod.NodeRules.spec.NodeName + " that the pod names"
}
