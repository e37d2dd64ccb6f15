package bootstrap_test

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/talos"
)

func ExamplePolicy_Resolve() {
	layout, errs := bootstrap.Policy{}.Resolve(bootstrap.Pool{
		Roles:  []string{"batch"},
		Labels: map[string]string{"example.com/team": "ml"},
		Taints: []corev1.Taint{{Key: "dedicated", Value: "ml", Effect: "NoSchedule"}},
	}, nil)
	if errs != nil {
		panic(errs.ToAggregate())
	}
	patch, err := talos.Backend{}.Render(layout.Registration)
	if err != nil {
		panic(err)
	}
	fmt.Println(layout.MachineLabels)
	fmt.Println(layout.Registration.TemplateName("prod-batch"))
	fmt.Print(string(patch))
	// Output:
	// map[node-role.kubernetes.io/batch:]
	// prod-batch-5252a7e434
	// machine:
	//   nodeLabels:
	//     "example.com/team": "ml"
	//   kubelet:
	//     extraConfig:
	//       registerWithTaints:
	//         - key: "dedicated"
	//           value: "ml"
	//           effect: "NoSchedule"
}

// A layout can be kept in a status or an annotation, and compared later.
func ExampleLayout_Equal() {
	layout, errs := bootstrap.Policy{}.Resolve(bootstrap.Pool{Labels: map[string]string{"example.com/team": "ml"}}, nil)
	if errs != nil {
		panic(errs.ToAggregate())
	}
	stored, err := json.Marshal(layout)
	if err != nil {
		panic(err)
	}
	var read bootstrap.Layout
	if err := json.Unmarshal(stored, &read); err != nil {
		panic(err)
	}
	fmt.Println(read.Equal(layout), read.Registration.Labels())
	// Output: true map[example.com/team:ml]
}

func ExamplePolicy_Plan() {
	before := bootstrap.Pool{Labels: map[string]string{"node-restriction.kubernetes.io/site": "ams", "tier": "a"}}
	after := bootstrap.Pool{Labels: map[string]string{"node-restriction.kubernetes.io/site": "fra", "tier": "b"}}

	plan, errs := bootstrap.Policy{}.Plan(before, after, nil)
	if errs != nil {
		panic(errs.ToAggregate())
	}
	for _, change := range plan.Changes {
		fmt.Println(change.Field, change.Effect)
	}
	fmt.Println("the pool:", plan.Effect())
	// Output:
	// labels[node-restriction.kubernetes.io/site] in-place
	// labels[tier] replace
	// the pool: replace
}
