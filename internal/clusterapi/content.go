package clusterapi

import (
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
)

// contentDigest stands for a template's spec, which may hold secrets. It leaves out
// what Cluster API adds or converts, so that a file equals its copy from the cluster.
func contentDigest(d *manifest.Document) (string, error) {
	var spec map[string]any
	if err := manifest.Decode(d, &spec, "spec"); err != nil {
		return "", err
	}
	if d.Kind == KubeadmTemplate {
		normalizeKubeadm(mapAt(spec, "template", "spec"))
	}
	// In other templates an empty map can mean something, as KubeVirt's "bridge: {}" does.
	prune(spec, func(key string) bool { return key == "metadata" || d.Kind == KubeadmTemplate && key != "controlPlane" })
	text, err := json.Marshal(spec)
	return pool.Digest(text), err
}

func mapAt(object map[string]any, keys ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, keys...)
	found, _ := value.(map[string]any)
	return found
}

func normalizeKubeadm(spec map[string]any) {
	if spec["format"] == "cloud-config" {
		delete(spec, "format")
	}
	for _, section := range []string{"initConfiguration", "joinConfiguration"} {
		node := mapAt(spec, section, "nodeRegistration")
		if node["imagePullPolicy"] == "IfNotPresent" {
			delete(node, "imagePullPolicy")
		}
		if list, isList := node["kubeletExtraArgs"].([]any); isList {
			arguments := map[string]any{}
			for _, item := range list {
				if argument, isMap := item.(map[string]any); isMap && len(argument) == 2 {
					if name, isString := argument["name"].(string); isString && argument["value"] != nil {
						arguments[name] = argument["value"]
					}
				}
			}
			if len(arguments) == len(list) {
				node["kubeletExtraArgs"] = arguments
			}
		}
	}
}

// prune removes the nulls of a map and of the maps in it, and some empty maps.
func prune(object map[string]any, emptyIsAbsent func(key string) bool) {
	maps.DeleteFunc(object, func(key string, value any) bool {
		child, isMap := value.(map[string]any)
		prune(child, emptyIsAbsent)
		return value == nil || isMap && len(child) == 0 && emptyIsAbsent(key)
	})
}
