package workload

import (
	"cmp"
	"slices"
	"strings"
)

// StartsInOrder reports whether a replica is created only once those of lower ordinals are ready.
func (w *Workload) StartsInOrder() bool {
	return w.Kind == kindStatefulSet && w.Document.Root.Get("spec", "podManagementPolicy").Value() != "Parallel"
}

// TemplateNode returns the node that a controller's template names, if any. Pod has lost that name.
func (w *Workload) TemplateNode() string {
	if w.Kind == kindPod {
		return ""
	}
	return w.Document.Root.Get(strings.Split(w.Field("spec.nodeName"), ".")...).Value()
}

// IsHook reports whether the workload is a hook of Helm or Argo CD in a render. It runs only during a release.
func (w *Workload) IsHook() bool {
	root := w.Document.Root
	rendered := root.Get("status").Len() == 0 && root.Get("spec", "nodeName") == nil
	return (w.Kind == kindJob || w.Kind == kindPod) && rendered && w.hookAnnotation("hook") != ""
}

// LeavesFinishedPod reports whether a hook's pod is still there after a release.
func (w *Workload) LeavesFinishedPod() bool {
	mentions := func(annotation string, words ...string) bool {
		value := strings.ToLower(w.hookAnnotation(annotation))
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(value, word) })
	}
	deleted := mentions("hook-delete-policy", "succeeded") || w.Document.Root.Get("spec", "ttlSecondsAfterFinished") != nil
	return mentions("hook", "install", "upgrade", "sync") && !deleted
}

func (w *Workload) hookAnnotation(name string) string {
	annotations := w.Document.Root.Get("metadata", "annotations")
	return cmp.Or(annotations.Get("helm.sh/"+name).Value(), annotations.Get("argocd.argoproj.io/"+name).Value())
}
