package display

import (
	"regexp"
	"strings"
)

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command writes words so that a shell would read them back as they are.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case bareWord.MatchString(word):
			quoted[i] = word
		case Escape(word) == word:
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		default:
			quoted[i] = "$'" + Escape(strings.NewReplacer(`\`, `\\`, "'", `\x27`).Replace(word)) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
