package baseconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

var (
	// Marks, one in front of each part of a concatenation, and version directives.
	ignorable   = regexp.MustCompile(`(?m)^\x{FEFF}?(%YAML\b.*)?`)
	documentEnd = regexp.MustCompile(`(?m)^\.\.\.([ \t]|$)`)
	jsonString  = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	lineBreak   = regexp.MustCompile(`[\n\x{85}\x{2028}\x{2029}]`)
	loneTag     = regexp.MustCompile(`(&[\w-]+[ \t]+)?!(<!>)?([ \t,\]}]|$)`)
)

type position struct{ line, column int }

// loneTags finds where a value with the tag "!" may start. The parser leaves no
// trace of that tag, so an edit would drop it, and YAML 1.1 reads "! 010" as text.
func loneTags(text []byte) map[position]bool {
	if bytes.IndexByte(text, '!') < 0 {
		return nil
	}
	found := map[position]bool{}
	for i, line := range lineBreak.Split(string(text), -1) {
		column, counted := 1, 0
		for _, match := range loneTag.FindAllStringIndex(line, -1) {
			column, counted = column+utf8.RuneCountInString(line[counted:match[0]]), match[0]
			found[position{i + 1, column}] = true
		}
	}
	return found
}

// toYAML returns a text that the reader has accepted in the form that the YAML
// parser takes: UTF-8 with plain newlines. Lines stay where they were.
func toYAML(data []byte) (text []byte, isJSON bool) {
	if len(data) >= 2 && (data[0] >= 0xFE || data[0] == 0 || data[1] == 0) {
		order := unicode.LittleEndian
		if data[0] == 0 {
			order = unicode.BigEndian
		}
		data, _ = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data) // the reader has decoded it once
	}
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if bytes.Contains(data, []byte("\uFEFF")) || bytes.Contains(data, []byte("%YAML")) {
		data = ignorable.ReplaceAll(data, nil)
	}
	if text, ok := fromJSON(data); ok {
		return text, true
	}
	if bytes.Contains(data, []byte("...")) {
		data = documentEnd.ReplaceAll(data, []byte("---$1"))
	}
	return data, false
}

// fromJSON rewrites what JSON allows and the YAML parser does not: several objects
// in a row, tabs before the first, "\/" and surrogate pairs.
func fromJSON(data []byte) (text []byte, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for end := 0; ; end = int(decoder.InputOffset()) {
		var object json.RawMessage
		if err := decoder.Decode(&object); err != nil || object[0] != '{' {
			return text, errors.Is(err, io.EOF) && end > 0
		}
		newlines := bytes.Count(data[end:int(decoder.InputOffset())-len(object)], []byte("\n"))
		text = append(text, bytes.Repeat([]byte("\n"), max(newlines, min(end, 1)))...)
		text = append(append(text, "--- "...), jsonString.ReplaceAllFunc(object, func(quoted []byte) []byte {
			var value string
			_ = json.Unmarshal(quoted, &value) // the decoder has checked it
			return strconv.AppendQuoteToASCII(nil, value)
		})...)
	}
}
