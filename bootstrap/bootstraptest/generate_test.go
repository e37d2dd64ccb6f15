package bootstraptest_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
)

func TestValidPoolsResolve(t *testing.T) {
	pools := bootstraptest.ValidPool()
	rapid.Check(t, func(t *rapid.T) {
		if _, errs := (bootstrap.Policy{}).Resolve(pools.Draw(t, "pool"), nil); len(errs) > 0 {
			t.Fatal(errs)
		}
	})
}

func TestInvalidPoolsHaveOneFault(t *testing.T) {
	pools := bootstraptest.InvalidPool()
	rapid.Check(t, func(t *rapid.T) {
		if _, errs := (bootstrap.Policy{}).Resolve(pools.Draw(t, "pool"), nil); len(errs) != 1 {
			t.Fatalf("got %d faults: %v", len(errs), errs)
		}
	})
}
