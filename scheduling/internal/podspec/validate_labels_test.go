package podspec

import (
	"strings"
	"testing"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestLabelsAreJudgedAsByApimachinery(t *testing.T) {
	parts := []string{"a", "Z", "-", "_", ".", "/", "é", strings.Repeat("9", 62), strings.Repeat("b", 251)}
	var check func(text string, more int)
	check = func(text string, more int) {
		if len(validateLabelKey(text, nil)) != len(metavalidation.ValidateLabelName(text, nil)) ||
			len(labelValueFaults(text)) != len(validation.IsValidLabelValue(text)) {
			t.Errorf("the verdicts on %q differ", text)
		}
		for i := 0; more > 0 && i < len(parts); i++ {
			check(text+parts[i], more-1)
		}
	}
	check("", 3)
	check("a", 3)
	check("a.", 3)
	check(strings.Repeat("b", 252), 3)
}
