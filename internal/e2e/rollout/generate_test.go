package rollout

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
)

const oldVersion, newVersion = "v1.33.1", "v1.33.2"

type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// generate returns a tiny cluster, whose pods mostly fit, and a change that takes some of its nodes away.
func generate(seed int) *scenario {
	g := generator{rand.New(rand.NewPCG(uint64(seed), 1))}
	s := &scenario{name: fmt.Sprintf("s%d", seed), pools: []pool{g.pool("a", true)}}
	if g.oneIn(3) || s.pools[0].after.replicas == 0 {
		s.pools = append(s.pools, g.pool("b", s.pools[0].after.replicas > 0 && g.oneIn(2)))
	}
	free := 0
	for _, p := range s.pools {
		free += p.before.replicas * p.before.cpu * 1000
	}
	for i := range 1 + g.IntN(3) {
		a := g.app(s, fmt.Sprintf("app%d", i), free)
		s.apps, free = append(s.apps, a), free-a.replicas*a.milliCPU
	}
	return s
}

func (g generator) pool(name string, changes bool) pool {
	p := pool{name: name, before: machines{oneOf(g, 1, 2, 2, 2, 3), 2, oneOf(g, "z1", "z1", "z2"), oldVersion}}
	p.after = p.before
	if !changes {
		return p
	}
	switch g.IntN(12) {
	case 0:
		p.after.replicas = 0
	case 1:
		p.before.replicas++
	case 2:
		p.after.cpu = 1
	case 3:
		p.after.zone = "z3"
	case 4:
		p.after.version, p.after.replicas = newVersion, oneOf(g, max(p.before.replicas-1, 1), p.before.replicas+1)
	default:
		p.after.version = newVersion
	}
	strategy := oneOf(g, [2]string{"1", "0"}, [2]string{"1", "0"}, [2]string{"0", "1"}, [2]string{"0", "1"},
		[2]string{"1", "1"}, [2]string{"2", "1"}, [2]string{"0", "2"}, [2]string{"34%", "34%"}, [2]string{"0%", "25%"})
	p.surge, p.unavailable, p.bootSeconds = strategy[0], strategy[1], oneOf(g, 0, 0, 3)
	if g.oneIn(15) {
		p.timeoutSeconds = 5
	}
	return p
}

func (g generator) app(s *scenario, name string, free int) app {
	a := app{name: name, kind: oneOf(g, "Deployment", "Deployment", "Deployment", "StatefulSet"), replicas: oneOf(g, 1, 2, 2, 3, 3, 4)}
	target, nodes := oneOf(g, s.pools...), 0
	for _, p := range s.pools {
		nodes += p.before.replicas
	}
	switch g.IntN(8) {
	case 0, 1:
		a.pool, nodes = target.name, target.before.replicas
	case 2:
		a.zone, nodes = target.before.zone, target.before.replicas
	case 3:
		a.kind, a.volumeZone, nodes = "StatefulSet", target.before.zone, target.before.replicas
	}
	switch g.IntN(8) {
	case 0, 1:
		a.antiAffinity, a.replicas = corev1.LabelHostname, min(a.replicas, nodes)
	case 2, 3:
		a.spread, a.honorTaints = oneOf(g, corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone), g.oneIn(2)
	}
	switch g.IntN(24) {
	case 0:
		a.kind, a.replicas, a.volumeZone = "Pod", 1, ""
	case 1, 2:
		a.kind, a.unready, a.volumeZone = "Deployment", true, ""
	case 3:
		a.drainLabel = oneOf(g, "skip", "skip", "wait-completed")
	case 4, 5:
		a.drainRule = oneOf(g, "{behavior: Skip}", "{behavior: Drain, order: 10}", "{behavior: Drain, order: -10}", "{behavior: WaitCompleted}")
	}
	a.milliCPU = oneOf(g, 100, 100, 500, 600, 900, 1200)
	if a.replicas*a.milliCPU > min(free*4/5, nodes*1800) {
		a.milliCPU = 10
	}
	if !g.oneIn(5) {
		a.budgets = []string{g.limit(a)}
	}
	if g.oneIn(30) {
		a.budgets = append(a.budgets, "maxUnavailable: 2")
	}
	return a
}

// limit draws a budget's limit. Most allow one disruption, so that the drain depends on whether a replacement fits.
func (g generator) limit(a app) string {
	limit := oneOf(g, "maxUnavailable: 1", fmt.Sprintf("minAvailable: %d", a.replicas-1))
	if g.oneIn(3) {
		limit = oneOf(g, "minAvailable: 1", "minAvailable: 2", "minAvailable: 50%", "minAvailable: 67%",
			"maxUnavailable: 0", "maxUnavailable: 2", "maxUnavailable: 1%", "maxUnavailable: 34%")
	}
	if a.unready && g.oneIn(2) {
		limit += ", unhealthyPodEvictionPolicy: AlwaysAllow"
	}
	return limit
}
