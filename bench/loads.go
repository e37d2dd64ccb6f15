package main

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/load"
)

// syntheticLoads have many rules, and pools of one size without a price.
func syntheticLoads() (problems []problem) {
	add := func(kind load.Kind, sizes ...int) {
		for _, n := range sizes {
			pods := func() ([]*corev1.Pod, error) { return load.Pods(kind, n) }
			problems = append(problems, problem{name: string(kind), pools: load.Pools(), size: n, pods: pods})
		}
	}
	for _, kind := range []load.Kind{load.Plain, load.Relax, load.Topo} {
		add(kind, 1000, 10_000, 100_000)
	}
	add(load.Distinct, 1000, 5000)
	return problems
}

// pricedLoads have a made-up catalog, and workloads of random sizes.
func pricedLoads() (problems []problem) {
	for _, n := range []int{50, 1000, 5000} {
		for _, name := range []string{"services", "one-per-node", "gpus"} {
			random := rand.New(rand.NewPCG(uint64(n), 1))
			f := &loadFile{Types: pricedTypes()}
			for left := n; left > 0; {
				cpu := []int64{100, 250, 500, 1000, 1500, 2000, 4000, 7000}[random.IntN(8)]
				w := workload{Count: min(left, 1+random.IntN(n/25)), size: size{CPU: cpu, Memory: cpu << random.IntN(4)}}
				if special := random.IntN(4) == 0; special && name == "gpus" {
					w.GPUs = 1 << random.IntN(2)
				} else if special && name == "one-per-node" {
					w.OnePerNode = true
				}
				f.Pods, left = append(f.Pods, w), left-w.Count
			}
			problems = append(problems, f.problem(name))
		}
	}
	return problems
}

// pricedTypes returns four families in eight sizes and three generations. Each
// node loses a little to the system, so that larger ones are slightly cheaper to use.
func pricedTypes() (all []nodeType) {
	for _, family := range []struct {
		name                    string
		gibPerCore, coresPerGPU int64
	}{{"compute", 2, 0}, {"general", 4, 0}, {"memory", 8, 0}, {"gpu", 4, 8}} {
		for generation, discount := range []float64{1.1, 1, 1.04} {
			for _, cores := range []int64{2, 4, 8, 16, 32, 48, 64, 96} {
				gib := cores * family.gibPerCore
				t := nodeType{
					Name: fmt.Sprintf("%s%d-%d", family.name, generation, cores),
					size: size{CPU: cores*995 - 150, Memory: gib*960 - 600},
					Pods: min(20+8*cores, 250),
				}
				if family.coresPerGPU > 0 {
					t.GPUs = max(1, cores/family.coresPerGPU)
				}
				t.Price = discount * (0.034*float64(cores) + 0.004*float64(gib) + 0.6*float64(t.GPUs))
				all = append(all, t)
			}
		}
	}
	return all
}
