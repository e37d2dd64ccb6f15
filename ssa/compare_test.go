package ssa

import (
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func TestCompareValues(t *testing.T) {
	for _, tc := range []struct {
		live, want string
		change     SpecChange
	}{
		{`1`, `1.0`, SpecUnchanged},
		{`"a"`, `"b"`, SpecChanged},
		{`true`, `false`, SpecChanged},
		{`null`, `false`, SpecUnknown},
		{`80`, `0`, SpecUnknown},
		{`"500m"`, `0.5`, SpecUnknown},
		{`"500m"`, `"0.6"`, SpecChanged},
		{`"1"`, `"1e999999999"`, SpecChanged},
		{`"10m0s"`, `"10m"`, SpecUnknown},
		{`{"a":1,"b":2}`, `{"a":1}`, SpecUnknown},
		{`{"a":1}`, `{"a":1,"b":2}`, SpecChanged},
		{`"a"`, `{"a":1}`, SpecChanged},
		{`["a","b"]`, `["a"]`, SpecChanged},
		{`[{"a":1},{"a":2}]`, `[{"a":1}]`, SpecUnknown},
		{`[{"a":1},{"a":2}]`, `[{"a":2}]`, SpecChanged},
		{`["Ingress"]`, `[]`, SpecUnknown},
	} {
		var values []any
		if err := utiljson.Unmarshal([]byte("["+tc.live+","+tc.want+"]"), &values); err != nil {
			t.Fatal(err)
		}
		if got := compareValues(values[0], values[1]); got != tc.change {
			t.Errorf("%s to %s: got %s, want %s", tc.live, tc.want, got, tc.change)
		}
	}
}
