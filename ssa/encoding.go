package ssa

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// maxDepth bounds the nesting of a field set and of an object.
const maxDepth = 1000

// decodeFields reads FieldsV1. Set.FromJSON alone would not do: it drops keys that
// it does not know, and writing such a set back would lose their owners.
func decodeFields(raw []byte) (*fieldpath.Set, error) {
	if !utf8.Valid(raw) {
		return nil, errors.New("not a field set: not UTF-8")
	}
	if err := scanFields(raw, checkPrefix); err != nil {
		return nil, err
	}
	set := &fieldpath.Set{}
	if err := set.FromJSON(bytes.NewReader(raw)); err != nil {
		if keyErr := scanFields(raw, checkKey); keyErr != nil {
			return nil, keyErr
		}
		return nil, fmt.Errorf("not a field set: %w", err)
	}
	return orNil(set), nil
}

// checkPrefix is the fast check of a key: it accepts any with a known prefix.
func checkPrefix(quoted []byte) error {
	if string(quoted) == `"."` || len(quoted) > 3 && quoted[2] == ':' && bytes.IndexByte([]byte("fkvi"), quoted[1]) >= 0 {
		return nil
	}
	return checkKey(quoted)
}

// checkKey decodes a key in full. It is slow, but its error names the key.
func checkKey(quoted []byte) error {
	var key string
	if err := json.Unmarshal(quoted, &key); err != nil {
		return fmt.Errorf("undecodable field key %.100q", quoted)
	}
	switch _, err := fieldpath.DeserializePathElement(key); {
	case err == nil:
		return nil
	case errors.Is(err, fieldpath.ErrUnknownPathElementType) || len(key) < 2 || key[1] != ':':
		if string(quoted) == `"."` {
			return nil
		}
		return fmt.Errorf(`unknown field key %.100q: a key is "." or has the prefix "f:", "k:", "v:" or "i:"`, key)
	}
	return fmt.Errorf("undecodable field key %.100q", key)
}

// scanFields passes each key to check, and makes sure that every value is an object.
func scanFields(raw []byte, check func(quoted []byte) error) error {
	depth, inDot := 0, false
	for i := 0; i < len(raw); i++ {
		switch raw[i] {
		case '"':
			end := closingQuote(raw, i)
			if end == len(raw) {
				return errors.New("not a field set: a key has no closing quote")
			}
			if inDot {
				return errors.New(`not a field set: the key "." must have an empty value`)
			}
			if err := check(raw[i : end+1]); err != nil {
				return err
			}
			inDot, i = string(raw[i:end+1]) == `"."`, end
		case '{':
			depth++
			if depth > maxDepth {
				return fmt.Errorf("nested more than %d levels deep", maxDepth)
			}
		case '}':
			depth, inDot = depth-1, false
		case ':', ',', ' ', '\n', '\t', '\r':
		default:
			return fmt.Errorf("not a field set: a value that is not an object at byte %d", i)
		}
	}
	return nil
}

// closingQuote returns the end of the JSON string that starts at i, or len(raw).
func closingQuote(raw []byte, i int) int {
	for i++; i < len(raw); i++ {
		switch raw[i] {
		case '"':
			return i
		case '\\':
			i++
		}
	}
	return len(raw)
}
