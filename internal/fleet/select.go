package fleet

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/pool"
)

// Cluster is the namespace and name of a cluster, as far as the input gives them.
type Cluster struct{ Namespace, Name string }

func (c Cluster) String() string { return path.Join(c.Namespace, c.Name) }

// Holds reports whether a pool belongs to the cluster. A pool that does not name
// its cluster, or its namespace, is taken to.
func (c Cluster) Holds(p *pool.Pool) bool {
	return (p.ID.Cluster == "" || p.ID.Cluster == c.Name) && (p.ID.Namespace == "" || p.ID.Namespace == c.Namespace)
}

// Pools returns the pools that belong to the cluster.
func (c Cluster) Pools(pools []*pool.Pool) []*pool.Pool {
	elsewhere := func(p *pool.Pool) bool { return !c.Holds(p) }
	// A ClusterClass serves the clusters of other namespaces too.
	unread := slices.DeleteFunc(slices.Clone(Unread(pools)), func(p *pool.Pool) bool { return p.ID.Cluster != "" && elsewhere(p) })
	held := slices.DeleteFunc(slices.Clone(pools), elsewhere)
	if len(unread) < len(Unread(pools)) {
		for i, p := range held {
			held[i] = new(*p)
			held[i].Unread = unread
		}
	}
	return held
}

// ChooseCluster returns the cluster that --cluster names, as NAME or
// NAMESPACE/NAME, or the only one there is when name is empty.
func ChooseCluster(pools []*pool.Pool, name string) (Cluster, error) {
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
func ChoosePool(pools []*pool.Pool, name string) (*pool.Pool, error) {
	fullName := func(p *pool.Pool) string { return path.Join(p.ID.Namespace, p.Name) }
	names := func(pools []*pool.Pool) string {
		var list []string
		for _, p := range pools {
			list = append(list, fullName(p))
		}
		return listSome(list)
	}
	for _, matches := range []func(p *pool.Pool) bool{
		func(p *pool.Pool) bool { return name == "" || name == fullName(p) },
		func(p *pool.Pool) bool { return name == p.Name },
		func(p *pool.Pool) bool { return name == p.ID.Pool },
	} {
		switch found := slices.DeleteFunc(slices.Clone(pools), func(p *pool.Pool) bool { return !matches(p) }); {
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
