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

func (s stemmer) stem(word string) string {
	if _, known := s[word]; !known {
		s[word] = english.Stem(word, true)
	}
	return s[word]
}

// terms gives the stems of those words of text that carry meaning. Tools are
// told apart by "my" and "all", which prose would count as stop words.
func (s stemmer) terms(text string) (terms []string) {
	for _, word := range words(text) {
		if !english.IsStopWord(word) || word == "my" || word == "all" {
			terms = append(terms, s.stem(word))
		}
	}
	return terms
}

// key joins the stems of all the words.
func (s stemmer) key(said []string) string {
	stems := make([]string, len(said))
	for i, word := range said {
		stems[i] = s.stem(word)
	}
	return strings.Join(stems, " ")
}
