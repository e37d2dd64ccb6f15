package rollout

import (
	"math/rand/v2"

	"github.com/nodekit/nodekit/scheduling"
)

// A placement is a way to choose the nodes on which the unbound pods start.
type placement int

const (
	// packed is the engine's own, on as few nodes as it can.
	packed placement = iota
	// spread takes the nodes of a pool in turn, much as kube-scheduler does.
	spread
	// together puts a replica beside the one before it, where nothing forbids that.
	together
	scattered
	placements
)

// place returns the cluster with every pod of start.placed on some node. Where
// a placement leaves one without room, it returns the packed one instead.
func (s *start) place(how placement, random *rand.Rand) *scheduling.Simulation {
	if how == packed || len(s.unbound) == 0 {
		return s.placed.Clone()
	}
	sim := s.empty.Clone()
	last := map[*app]string{}
	turn := 0
	for _, p := range s.unbound {
		choose := func(attempt int) string {
			switch nodes := s.nodes[s.poolOf[p.node]]; {
			case attempt == nodesTried:
				return p.node
			case how == spread:
				turn++
				return nodes[turn%len(nodes)]
			case how == together && attempt == 0 && last[p.app] != "":
				return last[p.app]
			}
			return s.all[random.IntN(len(s.all))]
		}
		if !placeOnAny(sim, p, nodesTried+1, choose) {
			return s.placed.Clone()
		}
		p.setReadiness(sim)
		last[p.app] = sim.NodeOf(p.object)
	}
	return sim
}

// setReadiness is for a pod that has just been placed, which the engine takes to start.
func (p *pod) setReadiness(sim *scheduling.Simulation) {
	if p.failsToStart() {
		sim.SetReady(p.object, false)
	}
}

// nodesTried is how many nodes a pod tries at random, before the engine chooses.
const nodesTried = 4

func placeOnAny(sim *scheduling.Simulation, p *pod, attempts int, choose func(attempt int) string) bool {
	for attempt := range attempts {
		if _, err := sim.PlaceOn(p.object, choose(attempt)); err == nil {
			return true
		}
	}
	_, err := sim.Place(p.object)
	return err == nil
}
