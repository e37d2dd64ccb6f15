package report

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe makes a user's text fit for one line of a terminal: control characters,
// escape sequences, invisible marks and bad UTF-8 become visible escapes.
func Safe(text string) string {
	hidden := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Plural returns a count with its noun, adding "s" unless the count is 1.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
