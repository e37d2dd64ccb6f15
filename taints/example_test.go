package taints_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/taints"
)

func ExamplePolicy_Validate() {
	var policy taints.Policy
	errs := policy.Validate([]corev1.Taint{{Key: "dedicated", Effect: "noschedule"}}, field.NewPath("taints"))
	fmt.Println(errs[0].Field+":", errs[0].Detail)
	// Output: taints[0].effect: "noschedule" is not a taint effect; fix: write NoSchedule
}

func ExampleParse() {
	taint, err := taints.Parse("dedicated=ml:NoSchedule")
	if err != nil {
		panic(err)
	}
	taint.Effect = corev1.TaintEffectPreferNoSchedule
	fmt.Println(taints.Format(taint))
	// Output: dedicated=ml:PreferNoSchedule
}
