package testenv

import (
	"cmp"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

// Seed returns the seed for a test that draws its cases without rapid.Check.
// It is RAPID_SEED, by default 1. With RAPID_SEED=0 it is a new one, which is logged.
func Seed(t testing.TB) uint64 {
	t.Helper()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("RAPID_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatalf("RAPID_SEED: %v", err)
	}
	if seed == 0 {
		seed = rand.Uint64()
		t.Logf("to draw these cases again, set RAPID_SEED=%d", seed)
	}
	return seed
}
