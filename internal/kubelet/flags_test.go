package kubelet

import (
	"fmt"
	"testing"
)

func TestSplitFlags(t *testing.T) {
	for line, want := range map[string]string{
		"":                                 "[]",
		"--a=b=c --d e --f --g":            "[{a b=c} {d e} {f } {g }]",
		`--a="--b='c d' --e" stray -v 2`:   "[{a --b='c d' --e} {v 2}]",
		`--extra "--max-pods=9 --v=2" --z`: "[{extra --max-pods=9 --v=2} {z }]",
	} {
		if got := fmt.Sprint(SplitFlags(line)); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestPairs(t *testing.T) {
	if got, want := fmt.Sprintf("%q", Pairs("a = b,,c", "=")), `[{"a" "b" "a = b"} {"c" "" "c"}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
