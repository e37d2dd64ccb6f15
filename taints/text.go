package taints

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/rules"
)

// Parse reads a taint in kubectl's notation, key=value:Effect or key:Effect.
// It checks the syntax as the API server does, and applies no [Policy].
func Parse(text string) (corev1.Taint, error) {
	taint := kubelet.Taint(text)
	if errs := validateSyntax(taint, nil); len(errs) > 0 {
		return corev1.Taint{}, fmt.Errorf("taint %s: %w", rules.Quote(text), errs.ToAggregate())
	}
	return taint, nil
}

// Format writes a taint in kubectl's notation, which the kubelet and the cluster
// autoscaler read too. An empty value is left out, with its "=".
func Format(taint corev1.Taint) string {
	if taint.Value == "" {
		return taint.Key + ":" + string(taint.Effect)
	}
	return taint.Key + "=" + taint.Value + ":" + string(taint.Effect)
}
