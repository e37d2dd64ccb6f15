// Package toleration makes the tolerations that answers suggest.
package toleration

import corev1 "k8s.io/api/core/v1"

// For returns a toleration of just this key and effect, and value if the taint has one.
func For(taint corev1.Taint) corev1.Toleration {
	if taint.Value == "" {
		return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
	}
	return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
}
