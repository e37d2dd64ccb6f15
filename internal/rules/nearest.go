package rules

import "strings"

// Nearest returns the known word that word is most likely a misspelling of: one
// that differs in case, or by one slip in a short word and two in a long one.
func Nearest(word string, known []string) (nearest string, found bool) {
	word = strings.ToLower(word)
	best := 3
	for _, candidate := range known {
		allowed := 1
		if len(candidate) >= 9 {
			allowed = 2
		}
		if gap := len(word) - len(candidate); gap > allowed || -gap > allowed {
			continue
		}
		if slips := editDistance(word, strings.ToLower(candidate)); slips <= allowed && slips < best {
			nearest, best, found = candidate, slips, true
		}
	}
	return nearest, found
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
