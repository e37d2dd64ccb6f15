package ssa

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// maxDepth bounds the nesting of a field set and of an object.
const maxDepth = 1000

// decodeFields reads FieldsV1. Set.FromJSON is not used because it drops keys
// that it does not know, and writing such a set back would lose their owners.
func decodeFields(raw []byte) (*fieldpath.Set, error) {
	d := decoder{text: string(raw)}
	root, err := d.object(0)
	if err == nil && d.skipSpace() < len(d.text) {
		err = d.expected("the end")
	}
	return root.below, err
}

type decoder struct {
	text string
	pos  int
	// pending holds the branches of every open object, to be sorted when it closes.
	pending []branch
}

// object reads one JSON object into a branch, all but its element.
func (d *decoder) object(depth int) (b branch, err error) {
	if depth > maxDepth {
		return b, fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	if !d.take('{') {
		return b, d.expected(`"{"`)
	}
	start := len(d.pending)
	for first := true; !d.take('}'); first = false {
		if !first && !d.take(',') {
			return b, d.expected(`"," or "}"`)
		}
		key, err := d.key()
		if err != nil {
			return b, err
		}
		child, err := d.object(depth + 1)
		if err != nil {
			return b, err
		}
		if key == "." {
			if child.below != nil {
				return b, errors.New(`the key "." must have an empty value`)
			}
			b.member = true
			continue
		}
		if child.element, err = decodeElement(key); err != nil {
			return b, err
		}
		d.pending = append(d.pending, child)
	}
	b.below, err = setOf(d.pending[start:])
	b.member = b.member || b.below == nil
	d.pending = d.pending[:start]
	return b, err
}

// setOf sorts first: JSON order is not set order, and inserting out of order is quadratic.
func setOf(branches []branch) (s *fieldpath.Set, err error) {
	slices.SortFunc(branches, func(a, b branch) int { return a.element.Compare(b.element) })
	if len(branches) > 1 {
		s = &fieldpath.Set{Members: fieldpath.MakePathElementSet(len(branches))}
	}
	for i, b := range branches {
		if i > 0 && b.element.Equals(branches[i-1].element) {
			return nil, fmt.Errorf("%s is listed twice", childPath("", b.element))
		}
		s = with(s, b)
	}
	return s, nil
}

func decodeElement(key string) (pe fieldpath.PathElement, err error) {
	prefix, rest, found := strings.Cut(key, ":")
	switch {
	case found && prefix == "f":
		return fieldpath.FieldNameElement(rest), nil
	case found && (prefix == "k" || prefix == "v" || prefix == "i"):
		if !json.Valid([]byte(rest)) {
			return pe, fmt.Errorf("undecodable field key %.100q: not JSON after the prefix", key)
		}
		pe, err = fieldpath.DeserializePathElement(key)
		if err != nil || prefix == "k" && (pe.Key == nil || len(*pe.Key) == 0) {
			return pe, fmt.Errorf("undecodable field key %.100q", key)
		}
		return pe, nil
	}
	return pe, fmt.Errorf(`unknown field key %.100q: a key is "." or starts with f:, k:, v: or i:, and this one does not`, key)
}

// key reads a JSON string and the colon after it.
func (d *decoder) key() (string, error) {
	if !d.take('"') {
		return "", d.expected("a key")
	}
	start, plain := d.pos, true
	for ; d.pos < len(d.text) && d.text[d.pos] != '"'; d.pos++ {
		switch c := d.text[d.pos]; {
		case c == '\\':
			plain = false
			d.pos++
		case c < ' ':
			return "", d.expected("no control character")
		}
	}
	if d.pos >= len(d.text) {
		return "", d.expected("a closing quote")
	}
	key := d.text[start:d.pos]
	d.pos++
	if !utf8.ValidString(key) {
		return "", fmt.Errorf("undecodable field key %.100q: not UTF-8", key)
	}
	if !plain {
		var err error
		if key, err = unescape(d.text[start-1 : d.pos]); err != nil {
			return "", err
		}
	}
	if !d.take(':') {
		return "", d.expected(`":"`)
	}
	return key, nil
}

func unescape(quoted string) (string, error) {
	// The usual case is a list key, which escapes its quotes and nothing else.
	if plain := strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`); !strings.Contains(plain, `\`) {
		return plain, nil
	}
	var key string
	if err := json.Unmarshal([]byte(quoted), &key); err != nil {
		return "", fmt.Errorf("undecodable field key %.100q: %w", quoted, err)
	}
	return key, nil
}

func (d *decoder) skipSpace() int {
	for d.pos < len(d.text) && isSpace(d.text[d.pos]) {
		d.pos++
	}
	return d.pos
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (d *decoder) take(c byte) bool {
	if d.skipSpace() < len(d.text) && d.text[d.pos] == c {
		d.pos++
		return true
	}
	return false
}

func (d *decoder) expected(what string) error {
	return fmt.Errorf("not a field set: expected %s at byte %d", what, min(d.pos, len(d.text)))
}
