package instancetype

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/rules"
)

const (
	listKey = "instanceTypes"
	example = "write instanceTypes: [{name: big, capacity: {cpu: 8, memory: 32Gi}, price: 0.4}]"
)

// Read returns the catalogue in the documents of a file. The error joins a *manifest.Error for each fault.
func Read(file string, documents []*manifest.Document) (Catalog, error) {
	if len(documents) != 1 || documents[0].Root.Get(listKey).Len() == 0 {
		return nil, &manifest.Error{File: file, Message: "this is not one document with a list of " + listKey, Fix: example}
	}
	d := documents[0]
	var catalog Catalog
	var decoded struct {
		InstanceTypes []struct {
			Name     string              `json:"name"`
			Capacity corev1.ResourceList `json:"capacity"`
			Labels   map[string]string   `json:"labels"`
			Price    float64             `json:"price"`
		} `json:"instanceTypes"`
	}
	if err := manifest.Decode(d, &decoded); err != nil {
		return nil, err
	}
	errs := unknownFields(d, d.Root, nil, listKey)
	for i, item := range d.Root.Get(listKey).Items() {
		errs = append(errs, unknownFields(d, item, field.NewPath(listKey).Index(i), "name", "capacity", "labels", "price")...)
		catalog = append(catalog, Type(decoded.InstanceTypes[i]))
	}
	if len(errs) > 0 { // what is misspelt would also be reported as missing
		return nil, errors.Join(errs...)
	}
	for _, fault := range catalog.Validate(field.NewPath(listKey)) {
		message, fix := rules.Explain(fault)
		errs = append(errs, manifest.ErrorAt(d.Location(fault.Field), message, fix))
	}
	return catalog, errors.Join(errs...)
}

func unknownFields(d *manifest.Document, object *manifest.Node, path *field.Path, known ...string) (errs []error) {
	for key := range object.Entries() {
		if slices.Contains(known, key.Value()) {
			continue
		}
		fix := "keep only " + strings.Join(known, ", ")
		if meant, near := rules.Nearest(key.Value(), known); near {
			fix = "write " + meant
		}
		errs = append(errs, &manifest.Error{
			File: d.File, Line: key.Line(), Field: path.Child(key.Value()).String(), Message: "there is no such field", Fix: fix,
		})
	}
	return errs
}

// Validate returns every fault of the catalogue.
func (c Catalog) Validate(path *field.Path) (errs field.ErrorList) {
	seen := make(map[string]bool, len(c))
	validLabels := map[[2]string]bool{} // the entries of a large catalogue share nearly all
	for i, t := range c {
		at := path.Index(i)
		errs = append(errs, t.validate(at, validLabels)...)
		identity := fmt.Sprint(t.Name, t.Labels)
		if seen[identity] {
			errs = append(errs, rules.Invalid(rules.InvalidValue, at.Child("name"), t.Name,
				rules.Quote(t.Name)+" is listed twice with the same labels", "remove one, or tell them apart by a label"))
		}
		seen[identity] = true
	}
	return errs
}

func (t Type) validate(path *field.Path, validLabels map[[2]string]bool) (errs field.ErrorList) {
	fail := func(at *field.Path, cause, fix string) {
		errs = append(errs, rules.Invalid(rules.InvalidValue, at, t.Name, cause, fix))
	}
	if t.Name == "" {
		fail(path.Child("name"), "an instance type needs a name", "give the name that pools use")
	}
	if !Sized(t.Capacity) {
		fail(path.Child("capacity"), "the capacity lacks cpu or memory", "give both: {cpu: 4, memory: 16Gi}")
	}
	for _, name := range slices.Sorted(maps.Keys(t.Capacity)) {
		at, amount := path.Child("capacity").Key(string(name)), t.Capacity[name]
		switch {
		case !isResourceName(string(name)):
			fail(at, rules.Quote(string(name))+" is not a resource that a Node can have", "write cpu, memory, pods, ephemeral-storage, or a name such as nvidia.com/gpu")
		case amount.Sign() < 0 || amount.CmpInt64(1<<52) > 0:
			fail(at, amount.String()+" is not between 0 and 4Pi", "write a quantity in that range")
		}
	}
	if t.Price < 0 || math.IsNaN(t.Price) || math.IsInf(t.Price, 0) {
		fail(path.Child("price"), "the price is negative, or no number", "give the price of an hour, or leave it out")
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		label := [2]string{key, t.Labels[key]}
		if validLabels[label] {
			continue
		}
		at := path.Child("labels").Key(key)
		faults := append(rules.CheckKey(rules.LabelKey, key, at), rules.CheckValue(rules.LabelValue, t.Labels[key], at)...)
		errs, validLabels[label] = append(errs, faults...), len(faults) == 0
	}
	return errs
}

func isResourceName(name string) bool {
	if strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
		return len(validation.IsQualifiedName(name)) == 0
	}
	return slices.Contains([]string{"cpu", "memory", "pods", "ephemeral-storage"}, name)
}
