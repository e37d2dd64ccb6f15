package bootstraptest

import (
	"testing"

	"github.com/nodekit/nodekit/bootstrap"
)

// The generator leaves out a fault that its policy accepts, which would hide a lost rule.
func TestTheDefaultPolicyRefusesEveryFault(t *testing.T) {
	for rule, pools := range faults(nil) {
		for _, pool := range pools {
			if !breaksOnly(bootstrap.Policy{}, pool, rule) {
				t.Errorf("%+v does not break %s alone", pool, rule)
			}
		}
	}
}
