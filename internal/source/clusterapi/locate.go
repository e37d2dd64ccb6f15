package clusterapi

import (
	"slices"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
)

// steps splits spec.patches[size].name into spec, patches, size and name.
func steps(path string) (parts []string) {
	for path = strings.TrimLeft(path, "."); path != ""; path = strings.TrimLeft(path, ".") {
		var step string
		if inBrackets, opens := strings.CutPrefix(path, "["); opens {
			step, path, _ = strings.Cut(inBrackets, "]")
		} else if end := strings.IndexAny(path, ".["); end >= 0 {
			step, path = path[:end], path[end:]
		} else {
			step, path = path, ""
		}
		parts = append(parts, step)
	}
	return parts
}

// otherNames has the keys under which a document may hold what Cluster API's messages call by a name.
var otherNames = map[string][][]string{
	"templateRef":                    {{"ref"}},
	"classRef":                       {{"class"}},
	"class":                          {{"classRef"}},
	"bootstrap":                      {{"template", "bootstrap"}},
	"infrastructure":                 {{"template", "infrastructure"}},
	"metadata":                       {{"template", "metadata"}},
	"healthCheck":                    {{"machineHealthCheck"}},
	"naming":                         {{"namingStrategy"}},
	"machineNaming":                  {{"machineNamingStrategy"}},
	"after":                          {{"rolloutAfter"}},
	"order":                          {{"strategy", "rollingUpdate", "deletePolicy"}},
	"remediation":                    {{"strategy", "remediation"}},
	"nodeDrainTimeoutSeconds":        {{"nodeDrainTimeout"}},
	"nodeDeletionTimeoutSeconds":     {{"nodeDeletionTimeout"}},
	"nodeVolumeDetachTimeoutSeconds": {{"nodeVolumeDetachTimeout"}},
}

// locate finds a path of v1beta2 in a document of either version, as far as it leads.
// The path may name a list's item by its name or class.
func locate(d *manifest.Document, path string) (at report.Location, found bool) {
	if d.Origin != nil {
		return d.Location(path), false
	}
	node, resolved := d.Root, ""
	rest := steps(path)
	for ; len(rest) > 0; rest = rest[1:] {
		child, suffix := childOf(node, rest[0])
		if child == nil && (rest[0] == "rollout" || rest[0] == "deletion") && len(rest) > 1 {
			continue // v1beta1 has their fields one level up
		}
		if child == nil {
			break
		}
		node, resolved = child, resolved+suffix
	}
	at = d.Location(strings.TrimPrefix(resolved, "."))
	if len(rest) > 0 {
		at.Field = path
	}
	return at, len(rest) == 0
}

func childOf(node *manifest.Node, step string) (child *manifest.Node, pathSuffix string) {
	if items := node.Items(); items != nil {
		i := slices.IndexFunc(items, func(item *manifest.Node) bool { return item.Get("name").Value() == step })
		if i < 0 {
			i = slices.IndexFunc(items, func(item *manifest.Node) bool { return item.Get("class").Value() == step })
		}
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(items) {
			i = index
		}
		if i < 0 {
			return nil, ""
		}
		return items[i], "[" + strconv.Itoa(i) + "]"
	}
	if child := node.Get(step); child != nil && strings.ContainsAny(step, "./") {
		return child, "[" + step + "]"
	}
	for _, keys := range append([][]string{{step}}, otherNames[step]...) {
		if child := node.Get(keys...); child != nil {
			return child, "." + strings.Join(keys, ".")
		}
	}
	return nil, ""
}
