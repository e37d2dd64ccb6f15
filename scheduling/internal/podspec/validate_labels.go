package podspec

import (
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// apimachinery checks labels with regular expressions, which take a fifth of the time of explaining
// a pod. So what is plainly valid is accepted here, and apimachinery judges and words the rest.

// validateLabels is apimachinery's ValidateLabels with its errors in a stable order.
func validateLabels(labels map[string]string, path *field.Path) (errs field.ErrorList) {
	for _, l := range AppendLabels(nil, labels) {
		errs = append(errs, validateLabelKey(l.Key, path)...)
		errs = append(errs, invalid(path, l.Value, labelValueFaults)...)
	}
	return errs
}

func validateLabelKey(key string, path *field.Path) field.ErrorList {
	if prefix, name, found := strings.Cut(key, "/"); found && isSubdomain(prefix) && isLabelName(name) || isLabelName(key) {
		return nil
	}
	return metavalidation.ValidateLabelName(key, path)
}

func labelValueFaults(value string) []string {
	if isLabelName(value) {
		return nil
	}
	return validation.IsValidLabelValue(value)
}

func isLabelName(name string) bool {
	return len(name) <= validation.LabelValueMaxLength && isWord(name, "-_.", true)
}

func isSubdomain(name string) bool {
	for part := range strings.SplitSeq(name, ".") {
		if !isWord(part, "-", false) {
			return false
		}
	}
	return len(name) <= validation.DNS1123SubdomainMaxLength
}

// isWord reports whether a text is letters and digits, with any of the marks between them.
func isWord(text, marks string, upperCase bool) bool {
	for i, c := range []byte(text) {
		alphanumeric := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || upperCase && 'A' <= c && c <= 'Z'
		if !alphanumeric && (i == 0 || i == len(text)-1 || strings.IndexByte(marks, c) < 0) {
			return false
		}
	}
	return text != ""
}
