package rollout

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/scheduling"
)

// colocation looks for a placement that has all of an app's pods on nodes that drain at the same time.
type colocation struct {
	*analysis
	// sim has the nodes of the start, with none but their bound pods.
	sim *scheduling.Simulation
}

// nodesSkipped is how many nodes of a pool may refuse a pod before the search gives up on the pool.
const nodesSkipped = 8

func (c *colocation) canGoAtOnce(app *app) bool {
	used := map[*pool]sets.Set[string]{}
	use := func(of *pool, node string) bool {
		if used[of] == nil {
			used[of] = sets.New[string]()
		}
		return used[of].Insert(node).Len() <= of.maxConcurrentDrains()
	}
	var placed []*pod
	defer func() {
		for _, p := range placed {
			c.sim.Delete(p.object)
		}
	}()
	// next has, by pool, the first node that may still have room.
	next := map[*pool]int{}
	for _, p := range app.pods {
		of, node := c.start.poolOf[p.node], p.node
		if !p.startsReady() {
			continue
		}
		if !p.bound {
			of, node = c.place(p, used, next)
			if of != nil {
				placed = append(placed, p)
			}
		}
		if of == nil || !of.isDrained() || !use(of, node) {
			return false
		}
	}
	return true
}

// place puts a pod on a node that goes, on one that is used already if it can. The pool is nil if it finds none.
func (c *colocation) place(p *pod, used map[*pool]sets.Set[string], next map[*pool]int) (*pool, string) {
	for of := range c.eachDrainOf(p, nodepool.Evict, nodepool.Skip, nodepool.Wait) {
		nodes := c.start.nodes[of]
		for skipped := 0; next[of] < len(nodes) && skipped <= nodesSkipped; skipped++ {
			node := nodes[next[of]]
			if !used[of].Has(node) && used[of].Len() >= of.maxConcurrentDrains() {
				break
			}
			if _, err := c.sim.PlaceOn(p.object, node); err == nil {
				return of, node
			}
			next[of]++
		}
	}
	return nil, ""
}
