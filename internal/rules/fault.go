package rules

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const fixSeparator = "; fix: "

// Fault returns an error that carries a rule's name as its origin, and a cause
// and a fix as its detail.
func Fault(rule string, kind field.ErrorType, path *field.Path, value, cause, fix string) *field.Error {
	return &field.Error{Type: kind, Field: path.String(), BadValue: value, Detail: cause + fixSeparator + fix, Origin: rule}
}

// Invalid is Fault for the usual kind of error.
func Invalid(rule string, path *field.Path, value, cause, fix string) *field.Error {
	return Fault(rule, field.ErrorTypeInvalid, path, value, cause, fix)
}

// Explain takes apart the detail of an error from Fault.
func Explain(err *field.Error) (cause, fix string) {
	// The cause may quote the user's text, so it is the last separator that counts.
	if i := strings.LastIndex(err.Detail, fixSeparator); i >= 0 {
		return err.Detail[:i], err.Detail[i+len(fixSeparator):]
	}
	return err.ErrorBody(), ""
}

// CheckCount refuses more than MaxEntries entries. Far past the limit, skipEntries
// tells the caller not to list the faults of each entry as well.
func CheckCount(n int, what string, path *field.Path) (errs field.ErrorList, skipEntries bool) {
	if n <= MaxEntries {
		return nil, false
	}
	err := Fault(TooMany, field.ErrorTypeTooMany, path, "",
		fmt.Sprintf("%d %s are more than the %d that a pool may have", n, what, MaxEntries), "remove some")
	err.BadValue = n
	return field.ErrorList{err}, n > 10*MaxEntries
}

// NameFix says how to write a label value, a role, or the name part of a key.
const NameFix = "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

// KeyFix says how to write a label or taint key.
const KeyFix = NameFix + ", after an optional lower-case domain and '/'"

// CheckKey refuses a label or taint key that Kubernetes rejects.
func CheckKey(rule, key string, path *field.Path) field.ErrorList {
	if len(validation.IsQualifiedName(key)) == 0 {
		return nil
	}
	return field.ErrorList{Invalid(rule, path, key, fmt.Sprintf("Kubernetes rejects the key %s: %s", Quote(key), keyFlaw(key)), KeyFix)}
}

// CheckValue refuses a label or taint value that Kubernetes rejects.
func CheckValue(rule, value string, path *field.Path) field.ErrorList {
	if len(validation.IsValidLabelValue(value)) == 0 {
		return nil
	}
	return field.ErrorList{Invalid(rule, path, value, fmt.Sprintf("Kubernetes rejects the value %s: it %s", Quote(value), NameFlaw(value)), NameFix)}
}

// keyFlaw and NameFlaw only word a refusal: upstream's messages quote regular
// expressions and do not say which character is at fault.
func keyFlaw(key string) string {
	domain, name, qualified := strings.Cut(key, "/")
	switch {
	case !qualified:
		return "it " + NameFlaw(key)
	case strings.Contains(name, "/"):
		return "it has more than one '/'"
	case len(validation.IsDNS1123Subdomain(domain)) > 0:
		return "the part before '/' is not a lower-case domain of up to 253 characters"
	}
	return "the part after '/' " + NameFlaw(name)
}

// NameFlaw says what is wrong with a name that Kubernetes rejects.
func NameFlaw(name string) string {
	for _, r := range name {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if !alphanumeric && !strings.ContainsRune("-_.", r) {
			return fmt.Sprintf("contains %q", r)
		}
	}
	switch {
	case name == "":
		return "is empty"
	case len(name) > validation.LabelValueMaxLength:
		return fmt.Sprintf("is %d characters long", len(name))
	}
	return "does not start and end with a letter or digit"
}

// Quote quotes a user's text for a message, cutting what no valid key could reach.
func Quote(text string) string {
	const longest = 320
	if len(text) > longest {
		return fmt.Sprintf("%q...", text[:longest])
	}
	return fmt.Sprintf("%q", text)
}
