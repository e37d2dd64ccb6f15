package baseconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/nodekit/nodekit/internal/manifest"
)

var (
	jsonString = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	lineBreak  = regexp.MustCompile(`[\n\x{85}\x{2028}\x{2029}]`)
	loneTag    = regexp.MustCompile(`(&[\w-]+[ \t]+)?!(<!>)?([ \t,\]}]|$)`)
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

// toYAML converts data that package manifest has accepted into text that the YAML
// parser accepts. Line numbers do not change.
func toYAML(data []byte) (text []byte, isJSON bool) {
	data, _ = manifest.Normalize(data) // manifest.Parse has already returned any error
	if text, ok := fromJSON(data); ok {
		return text, true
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
