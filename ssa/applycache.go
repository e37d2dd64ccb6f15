package ssa

import (
	"crypto/sha256"
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// maxCachedObjects bounds an applyCache. An object that drops out costs one more check on the server.
const maxCachedObjects = 1 << 15

// applyCache remembers, for each object, the last desired spec that it was known to have.
// Without it, a spec that the server defaults or normalizes would be sent on every reconcile.
// It holds digests only, and is safe for concurrent use.
type applyCache struct{ objects *lru.Cache }

func newApplyCache() applyCache { return applyCache{lru.New(maxCachedObjects)} }

type digest [sha256.Size]byte

func digestOf(values ...any) (digest, error) {
	text, err := json.Marshal(values)
	return sha256.Sum256(text), err
}

// appliedSpec is an entry of an applyCache.
type appliedSpec struct {
	// desired is the digest of what was applied. owned is that of the manager's fields and values afterwards.
	desired, owned digest
	version        resourceVersion
}

// objectKey includes the name, because fake clients leave the uid empty.
type objectKey struct {
	types.NamespacedName
	uid types.UID
}

func keyOf(obj Object) objectKey {
	return objectKey{types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, obj.GetUID()}
}

func (c applyCache) get(obj Object) (appliedSpec, bool) {
	value, _ := c.objects.Get(keyOf(obj))
	applied, found := value.(appliedSpec)
	return applied, found
}

func (c applyCache) add(obj Object, applied appliedSpec) {
	applied.version = resourceVersion(obj.GetResourceVersion())
	c.objects.Add(keyOf(obj), applied)
}

// hasVersion reports whether this very version of obj is known to have the desired spec.
func (c applyCache) hasVersion(obj Object, desired digest) bool {
	applied, _ := c.get(obj)
	return applied.version.is(obj) && applied.desired == desired
}

// checkedKey and checkedSpec cache a result of CheckSpec, which a controller may call on every reconcile.
type (
	checkedKey  objectKey
	checkedSpec struct {
		desired digest
		version resourceVersion
		change  SpecChange
	}
)

func (c applyCache) addCheck(obj Object, desired digest, change SpecChange) {
	c.objects.Add(checkedKey(keyOf(obj)), checkedSpec{desired, resourceVersion(obj.GetResourceVersion()), change})
}

func (c applyCache) getCheck(obj Object, desired digest) (change SpecChange, found bool) {
	value, _ := c.objects.Get(checkedKey(keyOf(obj)))
	checked, _ := value.(checkedSpec)
	return checked.change, checked.version.is(obj) && checked.desired == desired
}

// baselineKey is the key of an entry that holds specUpdate.baseline between attempts.
type baselineKey objectKey

func (c applyCache) getBaseline(obj Object) *digest {
	value, _ := c.objects.Get(baselineKey(keyOf(obj)))
	baseline, _ := value.(*digest)
	return baseline
}

func (c applyCache) addBaseline(obj Object, baseline *digest) {
	c.objects.Add(baselineKey(keyOf(obj)), baseline)
}

func (c applyCache) removeBaseline(obj Object) { c.objects.Remove(baselineKey(keyOf(obj))) }

type resourceVersion string

// is reports whether obj has this version. It is false without a uid, since a fake client
// reuses versions when an object is deleted and created again.
func (v resourceVersion) is(obj Object) bool {
	return v != "" && string(v) == obj.GetResourceVersion() && obj.GetUID() != ""
}

// ownedValues returns the paths of a set with their values in v, and the order of its list items.
// A write to any other field, such as status, leaves the result as it is.
func ownedValues(owned *fieldpath.Set, v any) any {
	if owned == nil {
		return v
	}
	names := keyNames(owned)
	current, values := newContainer(v, names), map[string]any{}
	each(owned, func(b branch) {
		values[childPath("", b.element)] = ownedValues(b.below, current.get(b.element, elementID(b.element, names)))
	})
	var order []string
	for _, item := range ownedItems(owned, v) {
		order = append(order, itemID(item, names))
	}
	return []any{values, order}
}
