package manifest

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Globs are patterns of path.Match, in which a part that is ** stands for any number of folders.
type Globs []string

// Check returns an error for the first pattern that is malformed.
func (g Globs) Check() error {
	for _, glob := range g {
		for _, part := range splitPath(glob) {
			if _, err := path.Match(part, ""); err != nil || glob == "" {
				return fmt.Errorf("%q is not a pattern such as prod, *.json or clusters/**/test", glob)
			}
		}
	}
	return nil
}

// match reports whether a pattern matches a file's name, its path, or its path below root.
func (g Globs) match(root, file string) bool {
	if len(g) == 0 {
		return false
	}
	names := []string{filepath.Base(file), file}
	if below, err := filepath.Rel(root, file); err == nil {
		names = append(names, below)
	}
	return slices.ContainsFunc(g, func(glob string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return matchParts(splitPath(glob), splitPath(name)) })
	})
}

func splitPath(name string) []string { return strings.Split(path.Clean(filepath.ToSlash(name)), "/") }

func matchParts(glob, name []string) bool {
	// reached[i] is set while the parts of glob so far match the first i of name.
	reached := make([]bool, len(name)+1)
	reached[0] = true
	for _, part := range glob {
		next := make([]bool, len(reached))
		for i := range next {
			if part == "**" {
				next[i] = reached[i] || i > 0 && next[i-1]
			} else if i > 0 && reached[i-1] {
				next[i], _ = path.Match(part, name[i-1]) // Check has seen the pattern
			}
		}
		reached = next
	}
	return reached[len(name)]
}
