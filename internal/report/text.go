package report

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe makes a user's text fit for one line of a terminal: control characters,
// escape sequences, invisible marks and bad UTF-8 become visible escapes. A CI
// runner reads no command in it: "::" at the start of a line, or "##[" anywhere.
func Safe(text string) string {
	if strings.HasPrefix(strings.TrimSpace(text), "::") {
		text = strings.Replace(text, "::", `\::`, 1)
	}
	text = strings.ReplaceAll(text, "##[", "## [")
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

// List joins names as a sentence does, and counts those past the first few.
func List(names []string) string {
	const most = 8
	switch last := len(names) - 1; {
	case last <= 0:
		return strings.Join(names, "")
	case last > most:
		return strings.Join(names[:most], ", ") + " and " + strconv.Itoa(len(names)-most) + " more"
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}

var (
	// A password may hold "/" and "@", so all up to the last "@" is taken for it.
	urlUser     = regexp.MustCompile(`(://)\S+@`)
	bareUser    = regexp.MustCompile(`(^|[\s"\[=,])[\w.%$+-]+:[^\s"/@][^\s"@]*@([\w-]+[./]|[\w-]+:\d+(?:/|$))`)
	urlArgument = regexp.MustCompile(`(://[^\s"?]*\?)[^\s"\]]+`)
)

// MaskCredentials hides the user, the password and the query of each URL in a text.
func MaskCredentials(text string) string {
	if !strings.ContainsAny(text, "@?") {
		return text
	}
	text = urlUser.ReplaceAllString(text, "${1}***@")
	text = bareUser.ReplaceAllString(text, "${1}***@${2}")
	return urlArgument.ReplaceAllString(text, "${1}***")
}
