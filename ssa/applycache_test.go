package ssa

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestApplyCacheForgetsTheLeastRecentlyUsed(t *testing.T) {
	cache, desired := newApplyCache(), digest{1}
	object := func(n int) Object {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(n)), ResourceVersion: "1"}}
	}
	for n := range maxCachedObjects + 1 {
		cache.add(object(n), appliedSpec{desired: desired})
		if n == maxCachedObjects/2 {
			cache.get(object(0))
		}
	}
	if n := cache.objects.Len(); n != maxCachedObjects {
		t.Errorf("it holds %d objects", n)
	}
	if !cache.hasVersion(object(0), desired) || cache.hasVersion(object(1), desired) {
		t.Error("it forgot the wrong object")
	}
}
