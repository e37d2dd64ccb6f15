package baseconfig

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/taints"
)

// Taint is a taint of the base.
type Taint struct {
	corev1.Taint
	Place Place
}

// ReadKubeletTaints reads registerWithTaints from the kubelet section of a Talos config.
func ReadKubeletTaints(list Value) ([]Taint, error) { return readTaints(list, YAML12, true) }

// ReadKubeadmTaints reads nodeRegistration.taints, from which kubeadm makes a flag.
func ReadKubeadmTaints(list Value) ([]Taint, error) { return readTaints(list, YAML11, false) }

func readTaints(list Value, dialect Dialect, inKubeletConfig bool) ([]Taint, error) {
	const shape = "write each taint as {key: ..., value: ..., effect: ...}"
	if !list.IsNull() && !list.IsList() {
		return nil, list.Errorf(shape, "this must be a list")
	}
	var read []Taint
	for _, item := range list.Items() {
		if !item.IsMap() {
			return nil, item.Errorf(shape, "the kubelet refuses a taint that is not a map")
		}
		taint := Taint{Place: item.Place}
		for name, value := range item.Entries() {
			text, err := value.Text(dialect)
			switch {
			case name == "key":
				taint.Key = text
			case name == "value":
				taint.Value = text
			case name == "effect":
				taint.Effect = corev1.TaintEffect(text)
			case name == "timeAdded" && (value.IsNull() || !inKubeletConfig):
				continue
			default:
				return nil, value.Errorf(shape, "a node cannot register with a taint that has %s", Name(name))
			}
			if err != nil {
				return nil, err
			}
		}
		read = append(read, taint)
	}
	return read, nil
}

// MissingTaints returns those of the pool's taints that the base lacks. It refuses
// a base whose taints, alone or with the pool's, would keep the Node from registering.
func MissingTaints(base []Taint, pool []corev1.Taint) ([]corev1.Taint, error) {
	missing := slices.Clone(pool)
	seen := make(map[corev1.Taint]Place, len(base))
	for _, taint := range base {
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		first, repeated := seen[identity]
		seen[identity] = taint.Place
		switch {
		case len(validation.IsQualifiedName(taint.Key)) > 0 && !isTemplate(taint.Key):
			return nil, taint.Place.Errorf(rules.KeyFix, "Kubernetes rejects this taint's key, so the node would never register")
		case len(validation.IsValidLabelValue(taint.Value)) > 0 && !isTemplate(taint.Value):
			return nil, taint.Place.Errorf(rules.NameFix, "Kubernetes rejects this taint's value, so the node would never register")
		case !slices.Contains(rules.Effects(), string(taint.Effect)):
			return nil, taint.Place.Errorf("use NoSchedule, PreferNoSchedule or NoExecute",
				"this taint has no valid effect, so the node would never register")
		case repeated:
			return nil, taint.Place.Errorf("remove one of the two",
				"this taint has the key and effect of %s, so the node would never register", first.Field)
		}
		if i := slices.IndexFunc(missing, func(ours corev1.Taint) bool { return ours.MatchTaint(&taint.Taint) }); i >= 0 {
			if missing[i].Value != taint.Value {
				return nil, TaintConflict(taint.Place, missing[i])
			}
			missing = slices.Delete(missing, i, i+1)
		}
	}
	return missing, nil
}

// TaintConflict is the error for a taint of the base that differs from one of the
// pool's in its value alone.
func TaintConflict(at Place, ours corev1.Taint) error {
	return at.Errorf("remove it from the base or from the pool",
		"this taint has the key and effect of the pool's %s and another value, and a Node cannot have both", taints.Format(ours))
}

// SetTaints adds the pool's taints to a list that MissingTaints has accepted, and
// quotes those that are there.
func SetTaints(list Value, pool []corev1.Taint) {
	items := list.Items()
	for _, taint := range pool {
		item := Value{Node: Map()}
		if i := slices.IndexFunc(items, func(item Value) bool {
			return item.Get("key").Scalar() == taint.Key && item.Get("effect").Scalar() == string(taint.Effect)
		}); i >= 0 {
			item = items[i]
		} else {
			list.Append(item.Node)
		}
		item.Set(Plain("key"), Quoted(taint.Key))
		if taint.Value != "" {
			item.Set(Plain("value"), Quoted(taint.Value))
		}
		item.Set(Plain("effect"), Quoted(string(taint.Effect)))
	}
}

// AppendTaints writes the items of a list as SetTaints lays them out. Valid taints
// hold nothing that needs an escape.
func AppendTaints(out []byte, indent string, pool []corev1.Taint) []byte {
	for _, taint := range pool {
		out = Append(out, indent, `- key: "`, taint.Key, "\"\n")
		if taint.Value != "" {
			out = Append(out, indent, `  value: "`, taint.Value, "\"\n")
		}
		out = Append(out, indent, `  effect: "`, string(taint.Effect), "\"\n")
	}
	return out
}

// Append adds texts to out.
func Append(out []byte, texts ...string) []byte {
	for _, text := range texts {
		out = append(out, text...)
	}
	return out
}
