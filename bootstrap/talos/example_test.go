package talos_test

import (
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/talos"
)

func databasePool() bootstrap.Registration {
	layout, errs := bootstrap.Policy{}.Resolve(bootstrap.Pool{
		Roles:  []string{"db"},
		Labels: map[string]string{"tier": "db", "cache": "on"},
		Taints: []corev1.Taint{{Key: "tier", Value: "db", Effect: corev1.TaintEffectNoSchedule}},
	}, nil)
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	return layout.Registration
}

func ExampleBackend_Render() {
	patch, err := talos.Backend{}.Render(databasePool())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(patch))
	// Output:
	// machine:
	//   nodeLabels:
	//     "cache": "on"
	//     "tier": "db"
	//   kubelet:
	//     extraConfig:
	//       registerWithTaints:
	//         - key: "tier"
	//           value: "db"
	//           effect: "NoSchedule"
}

// A config generated for Talos 1.14 takes its own two documents.
func ExampleFormat() {
	patch, err := talos.Backend{Format: talos.FormatV1_14}.Render(databasePool())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(patch))
	// Output:
	// apiVersion: v1alpha1
	// kind: KubeNodeConfig
	// labels:
	//   "cache": "on"
	//   "tier": "db"
	// ---
	// apiVersion: v1alpha1
	// kind: KubeletConfig
	// config:
	//   registerWithTaints:
	//     - key: "tier"
	//       value: "db"
	//       effect: "NoSchedule"
}

func ExampleBackend_Merge() {
	base := `version: v1alpha1
machine:
  type: worker
  nodeLabels:
    rack: r1 # set by the platform
---
apiVersion: v1alpha1
kind: HostnameConfig
auto: stable
`
	config, err := talos.Backend{}.Merge([]byte(base), databasePool())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(config))
	// Output:
	// version: v1alpha1
	// machine:
	//   type: worker
	//   nodeLabels:
	//     rack: r1 # set by the platform
	//     "cache": "on"
	//     "tier": "db"
	//   kubelet:
	//     extraConfig:
	//       registerWithTaints:
	//         - key: "tier"
	//           value: "db"
	//           effect: "NoSchedule"
	// ---
	// apiVersion: v1alpha1
	// kind: HostnameConfig
	// auto: stable
}

func ExampleBackend_Merge_refused() {
	base := `machine:
  type: worker
  nodeTaints:
    legacy: "true:NoSchedule"
`
	_, err := talos.Backend{}.Merge([]byte(base), databasePool())
	fmt.Println(err)
	// Output:
	// base:3: machine.nodeTaints: NodeRestriction forbids a worker to set these taints, and the node then gets none of its labels either; move them to the pool's taints, or to machine.kubelet.extraConfig.registerWithTaints
}

func ExampleBackend_Merge_error() {
	layout, _ := bootstrap.Policy{}.Resolve(bootstrap.Pool{Labels: map[string]string{"tier": "db"}}, nil)
	base := "machine:\n  type: worker\n  nodeTaints: {a: NoSchedule}\n"
	_, err := talos.Backend{}.Merge([]byte(base), layout.Registration)
	if fault, ok := errors.AsType[*bootstrap.MergeError](err); ok {
		fmt.Println(fault.Line, fault.Field)
	}
	// Output: 3 machine.nodeTaints
}
