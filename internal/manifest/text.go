package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\uFEFF"

// Normalize returns a file's text as the parsers take it: UTF-8 with plain newlines,
// and each line where it was.
func Normalize(data []byte) ([]byte, *Error) {
	data, fault := toUTF8(data)
	if fault != nil {
		return nil, fault
	}
	return normalizeUTF8(data)
}

func normalizeUTF8(data []byte) ([]byte, *Error) {
	if fault := checkText(data); fault != nil {
		return nil, fault
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	if fault := checkCounts(data); fault != nil {
		return nil, fault
	}
	return fixMarkers(data)
}

// toUTF8 decodes the encodings that editors and PowerShell write.
func toUTF8(data []byte) ([]byte, *Error) {
	order, isUTF16 := utf16Order(data)
	if !isUTF16 {
		return data, nil
	}
	decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
	if err != nil || len(data)%2 != 0 {
		return nil, brokenUTF16()
	}
	return decoded, nil
}

func checkText(data []byte) *Error {
	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(data[at:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return &Error{Line: 1 + bytes.Count(data[:at], []byte("\n")), Message: "this is not UTF-8 or UTF-16 text", Fix: "save the file as UTF-8"}
		}
		at += size
	}
}

// utf16Order goes by the byte-order mark or, as YAML does, by an ASCII first character.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, false
}

// checkCounts estimates the number of documents and values from punctuation, so that a file over the
// limits fails before it is parsed.
func checkCounts(data []byte) *Error {
	count := func(marks ...string) (n int) {
		for _, mark := range marks {
			n += bytes.Count(data, []byte(mark))
		}
		return n
	}
	if count("\n---\n", "\n--- ") > maxDocuments || count("\n- apiVersion: ", "\n- kind: ") > maxDocuments {
		return tooManyDocuments()
	}
	if count("\n", ",", "[", "{", "- ")-count(",\n", "[\n", "{\n") > maxValues {
		return &Error{Message: fmt.Sprintf("the file has more than the limit of %d lines and values", maxValues), Fix: "give a smaller part of it"}
	}
	return nil
}

// fixMarkers rewrites the byte-order marks, directives and document markers that the YAML parser refuses, and
// reports merge conflicts. Line numbers do not change.
func fixMarkers(data []byte) ([]byte, *Error) {
	fixed := make([]byte, 0, len(data))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		// Concatenated files have a mark in front of each part.
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		switch {
		case isMarker(line, "<<<<<<<"), isMarker(line, ">>>>>>>"), isMarker(line, "======="), isMarker(line, "|||||||"):
			return nil, &Error{Line: number, Message: "this is a merge-conflict marker", Fix: "resolve the conflict"}
		case isMarker(line, "%YAML"): // the parser refuses 1.2, and Helm reads everything as 1.1
			line = []byte("\n")
		case isMarker(line, "---"), isMarker(line, "..."): // the parser wants "---" even after "..."
			fixed, line = append(fixed, "---"...), line[3:]
		}
		fixed = append(fixed, line...)
	}
	return fixed, nil
}

func isMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

var (
	yamlErrorLine = regexp.MustCompile(`^line (\d+): `)
	// A template action where YAML expects a key, a value or an item.
	templateAction = regexp.MustCompile(`^\s*(- +)*([^\s#"']+: +)?\{\{`)
	tabIndent      = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
	curlyOpening   = regexp.MustCompile(`(^\s*|[:,\[{-]\s*)[“”‘’„]`)
	// Within braces or brackets, a variable's own braces are not valid YAML.
	variableInFlow = regexp.MustCompile(`^[^#"']*[^$][\[{][^#"']*` + variable.String())
	unknownAnchor  = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// explainYAML turns a parser's error, which often names the line before the fault
// and never its cause, into one that a user can act on. It quotes nothing of the
// file, which may hold secrets.
func explainYAML(data []byte, from int, err error) *Error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if match := yamlErrorLine.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = message[len(match[0]):]
	}
	if strings.Contains(message, "exceeded max depth") {
		return tooDeep(max(line, 1))
	}
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		before, _, _ := bytes.Cut(data, []byte("*"+match[1]))
		return &Error{
			Line:    1 + bytes.Count(before, []byte("\n")),
			Message: "this alias has no anchor before it", Fix: "define the anchor, or quote a value that starts with *",
		}
	}
	if fault := commonCause(data, max(from, line-2), message); fault != nil {
		return fault
	}
	return &Error{Line: max(line, from, 1), Message: "not valid YAML: " + message}
}

// commonCause looks for a usual mistake from a line to the end of its document.
func commonCause(data []byte, from int, message string) *Error {
	number := 0
	for line := range bytes.Lines(data) {
		switch number++; {
		case number < from:
		case number > from+3 && isMarker(line, "---"):
			return nil
		case templateAction.Match(line):
			return unrenderedTemplate(number)
		case tabIndent.Match(line) && (number <= from+4 || strings.Contains(message, "tab")):
			return &Error{Line: number, Message: "YAML does not allow a tab for indentation", Fix: "indent with spaces"}
		case curlyOpening.Match(line) && number <= from+4 && !strings.Contains(message, "tab"):
			return curlyQuotes(number)
		case number > from+4:
		case bytes.ContainsFunc(line, isOddSpace):
			return oddSpace(number)
		case variableInFlow.Match(line):
			return unsubstituted(number, string(variableInFlow.FindSubmatch(line)[1]))
		case bytes.HasPrefix(line, []byte("```")):
			return &Error{Line: number, Message: "this is a Markdown code fence", Fix: "remove it"}
		case bytes.HasPrefix(bytes.TrimSpace(line), []byte("//")):
			return &Error{Line: number, Message: "neither YAML nor JSON has // comments", Fix: "remove the line"}
		}
	}
	return nil
}
