package search

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed thesaurus.txt
var thesaurusText string

// An effect is what a tool does to the world, or what a query wants done.
type effect int

const (
	unknown effect = iota
	reads
	writes
)

// An entry is what the thesaurus knows of a word or a phrase.
type entry struct {
	effect   effect
	synonyms []phrase
}

// A phrase is the terms that together say one thing, such as "pull request".
type phrase []string

// longestEntry is the most words that an entry of the thesaurus has.
const longestEntry = 3

// thesaurus holds the entries by their stems, stop words included.
var thesaurus = sync.OnceValue(func() map[string]entry {
	entries, stems, section := map[string]entry{}, stemmer{}, unknown
	for line := range strings.Lines(thesaurusText) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if line[0] == '[' {
			section = map[string]effect{"[reading]": reads, "[writing]": writes}[line]
			continue
		}
		said, meant, oneWay := strings.Cut(line, ">")
		if !oneWay {
			meant = said
		}
		var synonyms []phrase
		for text := range strings.SplitSeq(meant, ",") {
			if p := stems.terms(text); len(p) == len(words(text)) { // without its stop words a phrase means something else
				synonyms = append(synonyms, p)
			}
		}
		for text := range strings.SplitSeq(said, ",") {
			key := stems.key(words(text))
			entries[key] = entry{max(entries[key].effect, section), append(entries[key].synonyms, synonyms...)}
		}
	}
	return entries
})

// lookUp finds the longest entry that begins these words, and says how many it takes: one if there is none.
func (s stemmer) lookUp(said []string) (found entry, length int) {
	for length = min(len(said), longestEntry); length > 0; length-- {
		if found, known := thesaurus()[s.key(said[:length])]; known {
			return found, length
		}
	}
	return entry{}, 1
}
