package search

import (
	"slices"
	"strings"
)

// A sense is one thing that a query asks for, and the terms that can say it.
type sense struct {
	term     string
	synonyms []string
}

var questionWords = strings.Fields("who what which when where why how is are was were do does did has have")

// senses reads a query. A question also asks for a tool that reads, and "who" for people.
func (x *Index) senses(query string) (senses []sense) {
	var terms []string
	for _, term := range (stemmer{}).terms(query) {
		terms = append(terms, term)
		if phrase, known := x.phrases[strings.TrimSuffix(term, "s")]; known {
			terms = append(terms, phrase[:]...)
		}
	}
	slices.Sort(terms)
	for _, term := range slices.Compact(terms) {
		senses = append(senses, sense{term, synonyms[term]})
	}
	if said := words(query); len(said) > 0 && slices.Contains(questionWords, said[0]) {
		senses = append(senses, sense{synonyms: readingTerms})
		if said[0] == "who" {
			senses = append(senses, sense{synonyms: synonyms["user"]})
		}
	}
	return senses
}

// A phrase is two terms that stand together in tool names, such as "pull request".
type phrase [2]string

func (p phrase) initials() string { return p[0][:1] + p[1][:1] }

// minPhraseUses is how many names must hold a phrase before its initials stand for it.
const minPhraseUses = 3

// phrasesByInitials finds the commonest phrase that each pair of letters could abbreviate.
func phrasesByInitials(tools []fields) map[string]phrase {
	uses, commonest := map[phrase]int{}, map[string]phrase{}
	for _, tool := range tools {
		name := tool[nameField]
		for i := 1; i < len(name); i++ {
			p := phrase{name[i-1], name[i]}
			if actionTerms[p[0]] != nil || actionTerms[p[1]] != nil {
				continue
			}
			if uses[p]++; uses[p] >= minPhraseUses && uses[p] > uses[commonest[p.initials()]] {
				commonest[p.initials()] = p
			}
		}
	}
	return commonest
}
