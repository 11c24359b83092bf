package search

import (
	"regexp"
	"slices"
	"strings"
)

// A request is what a query asks for.
type request struct {
	senses []sense
	effect effect
}

// A sense is one thing that a query asks for: as it was said, and as a tool might say it.
type sense struct {
	said     phrase
	synonyms []phrase
	weight   float64
}

// impliedWeight is the worth of a sense that a query's form suggests, beside one that it says.
const impliedWeight = 0.4

var (
	// preamble matches the courtesies that come before what is wanted.
	preamble = regexp.MustCompile(`^(please |(can|could|would) (you|i|we) |how (to|(do|can) (i|we|you)) |(i|we) (want|need|would like|d like) to |(a )?tool (to|that|for) |help me |let s )+`)
	question = regexp.MustCompile(`^(who|whose|what|which|when|where|why|how|is|are|was|were|do|does|did|has|have|any|am) `)
	// inflected matches a first word that is no command, as in "closed issues" or "changes since May".
	inflected = regexp.MustCompile(`^\w+(ed|[^s ]s)\b`)
	// several matches a word for many things, or a plural.
	several = regexp.MustCompile(`\b(all|every|which|any|\w{2,}[^siu ]s|[mp]rs)\b`)
)

// read takes a query apart. A question wants a tool that reads; otherwise the first word decides.
func (x *Index) read(query string) (r request) {
	stems := stemmer{}
	text := preamble.ReplaceAllString(strings.Join(words(query), " "), "")
	said := strings.Fields(text)
	if question.MatchString(text) {
		r.effect = reads
	} else if !inflected.MatchString(text) {
		first, _ := stems.lookUp(said)
		r.effect = first.effect
	}
	seen := map[string]bool{}
	for len(said) > 0 {
		found, length := stems.lookUp(said)
		if key := stems.key(said[:length]); !seen[key] {
			seen[key] = true
			own := stems.terms(strings.Join(said[:length], " "))
			r.senses = append(r.senses, sense{own, slices.Concat(found.synonyms, x.spelledOut[strings.TrimSuffix(key, "s")]), 1})
		}
		said = said[length:]
	}
	if r.effect == reads {
		r.senses = append(r.senses, implied(text)...)
	}
	return r
}

// implied gives what a query that reads leaves unsaid: one thing or many, and whether people.
func implied(text string) []sense {
	verb := "get"
	if several.MatchString(text) {
		verb = "list"
	}
	senses := []sense{{synonyms: thesaurus()[verb].synonyms, weight: impliedWeight}}
	if strings.HasPrefix(text, "who ") {
		senses = append(senses, sense{synonyms: thesaurus()["user"].synonyms, weight: impliedWeight})
	}
	return senses
}

// minPhraseUses is how many names must hold a phrase before its initials stand for it.
const minPhraseUses = 3

// phrasesByInitials finds the pairs of words, other than verbs, that are common enough in names to be abbreviated.
func phrasesByInitials(tools []fields) map[string][]phrase {
	uses, phrases := map[[2]string]int{}, map[string][]phrase{}
	for _, tool := range tools {
		name := tool[nameField]
		for i := 1; i < len(name); i++ {
			pair := [2]string{name[i-1], name[i]}
			if uses[pair]++; uses[pair] == minPhraseUses && effectOf(pair[:]) == unknown {
				initials := pair[0][:1] + pair[1][:1]
				phrases[initials] = append(phrases[initials], pair[:])
			}
		}
	}
	return phrases
}

// effectOf goes by the first term that is a known verb.
func effectOf(terms []string) effect {
	for _, term := range terms {
		if e := thesaurus()[term].effect; e != unknown {
			return e
		}
	}
	return unknown
}
