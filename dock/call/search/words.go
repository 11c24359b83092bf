package search

import (
	"regexp"
	"strings"

	"github.com/kljensen/snowball/english"
)

// wordPattern matches the parts of snake_case, kebab-case, camelCase and prose.
// The first choice keeps the plural of an acronym whole, as in "URLs".
var wordPattern = regexp.MustCompile(`\p{Lu}{2,}s\b|\p{Lu}+\p{Ll}*|\p{Ll}+|[\p{Lo}\p{Lm}\p{M}]+|\p{N}+`)

// acronymEnd finds where a word follows an acronym, as in "HTTPHeader".
var acronymEnd = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll}{2})`)

// words splits prose and identifiers into words in lower case.
func words(text string) []string {
	found := wordPattern.FindAllString(acronymEnd.ReplaceAllString(text, "$1 $2"), -1)
	for i, word := range found {
		found[i] = strings.ToLower(word)
	}
	return found
}

// A stemmer remembers its work, since tools repeat a small vocabulary.
type stemmer map[string]string

// terms gives the stems of those words of text that carry meaning.
func (s stemmer) terms(text string) (terms []string) {
	for _, word := range words(text) {
		if english.IsStopWord(word) {
			continue
		}
		if _, known := s[word]; !known {
			s[word] = english.Stem(word, true)
		}
		terms = append(terms, s[word])
	}
	return terms
}
