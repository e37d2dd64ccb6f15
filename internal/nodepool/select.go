package nodepool

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Cluster is the namespace and name of a cluster, as far as the input gives them.
type Cluster struct{ Namespace, Name string }

func (c Cluster) String() string { return path.Join(c.Namespace, c.Name) }

// holds takes what does not name its cluster, or its namespace, to belong to any.
func (c Cluster) holds(id ID) bool {
	return (id.Cluster == "" || id.Cluster == c.Name) && (id.Namespace == "" || id.Namespace == c.Namespace)
}

// Of returns the part of the fleet that belongs to a cluster.
func (f *Fleet) Of(c Cluster) *Fleet {
	part := *f
	part.Pools = slices.DeleteFunc(slices.Clone(f.Pools), func(p *Pool) bool { return !c.holds(p.ID) })
	// A ClusterClass serves the clusters of other namespaces too.
	part.Unsupported = slices.DeleteFunc(slices.Clone(f.Unsupported), func(u *Unsupported) bool {
		return u.ID.Cluster != "" && !c.holds(u.ID)
	})
	part.ClusterFindings = slices.DeleteFunc(slices.Clone(f.ClusterFindings), func(f ClusterFinding) bool { return !c.holds(f.ID) })
	return &part
}

// ChooseCluster returns the cluster that --cluster names, as NAME or
// NAMESPACE/NAME, or the only one there is when name is empty.
func ChooseCluster(pools []*Pool, name string) (Cluster, error) {
	seen, namespaced := map[Cluster]bool{}, map[string]bool{}
	for _, p := range pools {
		if p.ID.Cluster != "" || p.ID.Namespace != "" {
			seen[Cluster{p.ID.Namespace, p.ID.Cluster}] = true
			namespaced[p.ID.Cluster] = namespaced[p.ID.Cluster] || p.ID.Namespace != ""
		}
	}
	var all, matching []string
	var chosen Cluster
	for cluster := range seen {
		if cluster.Namespace == "" && namespaced[cluster.Name] {
			continue
		}
		all = append(all, cluster.String())
		if name == "" || name == cluster.Name || name == cluster.String() {
			chosen, matching = cluster, append(matching, cluster.String())
		}
	}
	switch {
	case len(matching) > 1:
		return Cluster{}, fmt.Errorf("the pools belong to several clusters; choose one with --cluster: %s", listSome(matching))
	case len(matching) == 0 && name != "" && len(all) > 0:
		return Cluster{}, fmt.Errorf("no pool belongs to the cluster %q; the input has: %s", name, listSome(all))
	}
	return chosen, nil
}

// ChoosePool returns the pool that --pool names, as NAME, NAMESPACE/NAME or its
// name within its cluster, or the only one there is when name is empty.
func ChoosePool(pools []*Pool, name string) (*Pool, error) {
	fullName := func(p *Pool) string { return path.Join(p.ID.Namespace, p.Name) }
	names := func(pools []*Pool) string {
		var list []string
		for _, p := range pools {
			list = append(list, fullName(p))
		}
		return listSome(list)
	}
	for _, matches := range []func(p *Pool) bool{
		func(p *Pool) bool { return name == "" || name == fullName(p) },
		func(p *Pool) bool { return name == p.Name },
		func(p *Pool) bool { return name == p.ID.Pool },
	} {
		switch found := slices.DeleteFunc(slices.Clone(pools), func(p *Pool) bool { return !matches(p) }); {
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			return nil, fmt.Errorf("there are several pools; choose one with --pool: %s", names(found))
		}
	}
	return nil, fmt.Errorf("there is no pool %q; the input has: %s", name, names(pools))
}

func listSome(names []string) string {
	const most = 20
	slices.Sort(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
