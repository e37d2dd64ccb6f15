package csinode

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Observed is the outcome of reading one object: found, absent or unreadable.
// The zero value is unreadable, so absence is always something that a caller
// stated or that a server answered.
type Observed[T corev1.Node | storagev1.CSINode] struct {
	object *T
	sought string // the name that was looked for, if no object came
	err    error
}

// Observe wraps the two results of a Get. The object is absent only if the error
// is a NotFound about that object. Any other error makes it unreadable, and that
// includes the 404 of a proxy, or of a server that does not serve the resource.
func Observe[T corev1.Node | storagev1.CSINode](object *T, err error) Observed[T] {
	if err == nil {
		return Found(object)
	}
	if name := notFoundName(err); name != "" {
		return Absent[T](name)
	}
	return Observed[T]{err: err}
}

// ObserveNamed is [Observe] for a Get of the given name. A [Plan] then has its Name
// even when every read failed.
func ObserveNamed[T corev1.Node | storagev1.CSINode](name string, object *T, err error) Observed[T] {
	observed := Observe(object, err)
	if observed.err != nil {
		observed.sought = name
	}
	return observed
}

// Found wraps an object that was read. A nil object is unreadable, not absent.
func Found[T corev1.Node | storagev1.CSINode](object *T) Observed[T] {
	return Observed[T]{object: object}
}

// Absent states that no object has this name.
func Absent[T corev1.Node | storagev1.CSINode](name string) Observed[T] {
	return Observed[T]{sought: name}
}

// Get returns the object, or nil if it is absent, or the error that made it unreadable.
func (o Observed[T]) Get() (*T, error) {
	if o.object == nil && o.sought == "" && o.err == nil {
		return nil, errNotRead
	}
	return o.object, o.err
}

var errNotRead = errors.New("it was not read")

// name is that of the object that was found or looked for.
func (o Observed[T]) name() string {
	if o.object == nil {
		return o.sought
	}
	return any(o.object).(interface{ GetName() string }).GetName()
}

// notFoundName returns the name of the object that err says does not exist.
func notFoundName(err error) string {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return ""
	}
	if !errors.As(err, &status) || status.Status().Details == nil {
		return ""
	}
	return status.Status().Details.Name
}
