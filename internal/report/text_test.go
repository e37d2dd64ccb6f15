package report

import "testing"

func TestMaskCredentials(t *testing.T) {
	for text, want := range map[string]string{
		"see https://u:p/w@d@example.com/a, or b": "see https://***@example.com/a, or b",
		"https://example.com/a?token=t&b=c":       "https://example.com/a?***",
		"u:p@example.com/image":                   "***@example.com/image",
		"example.com:5000/image:v1@sha256:0a":     "",
		"mail me@example.com":                     "",
		"dedicated=ml:NoSchedule":                 "",
	} {
		if want == "" {
			want = text
		}
		if got := MaskCredentials(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestList(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"}
	for n, want := range map[int]string{0: "", 1: "a", 3: "a, b and c", 10: "a, b, c, d, e, f, g, h and 2 more"} {
		if got := List(names[:n]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
