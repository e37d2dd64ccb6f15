package kairos_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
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
	fragment, err := kairos.Backend{}.Render(databasePool())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(fragment))
	// Output:
	// joinConfiguration:
	//   nodeRegistration:
	//     kubeletExtraArgs:
	//       - name: "node-labels"
	//         value: "cache=on,tier=db"
	//     taints:
	//       - key: "tier"
	//         value: "db"
	//         effect: "NoSchedule"
}

func ExampleBackend_Merge() {
	base := `#cloud-config
cluster:
  role: worker
  control_plane_host: api.example.com
  config: |
    clusterConfiguration:
      kubernetesVersion: v1.34.3
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
          - name: node-labels
            value: rack=r1
`
	config, err := kairos.Backend{Format: kairos.FormatCloudConfig}.Merge([]byte(base), databasePool())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(config))
	// Output:
	// #cloud-config
	// cluster:
	//   role: worker
	//   control_plane_host: api.example.com
	//   config: |
	//     clusterConfiguration:
	//       kubernetesVersion: v1.34.3
	//     joinConfiguration:
	//       nodeRegistration:
	//         kubeletExtraArgs:
	//           - name: "node-labels"
	//             value: "rack=r1,cache=on,tier=db"
	//         taints:
	//           - key: "tier"
	//             value: "db"
	//             effect: "NoSchedule"
}

// A controller builds each pool's KubeadmConfigTemplate from one shared spec. The
// fingerprint in the name is what makes Cluster API replace the nodes after an edit.
func ExampleMergeV1Beta2() {
	shared := bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{"modprobe overlay"}}
	registration := databasePool()

	spec, err := kairos.MergeV1Beta2(shared, registration)
	if err != nil {
		log.Fatal(err)
	}
	var template bootstrapv1.KubeadmConfigTemplate
	template.Name = registration.TemplateName("db")
	template.Spec.Template.Spec = spec

	node := spec.JoinConfiguration.NodeRegistration
	fmt.Println(template.Name)
	fmt.Println(node.KubeletExtraArgs[0].Name, *node.KubeletExtraArgs[0].Value)
	fmt.Println((*node.Taints)[0].ToString())
	// Output:
	// db-b03bad261b
	// node-labels cache=on,tier=db
	// tier=db:NoSchedule
}
