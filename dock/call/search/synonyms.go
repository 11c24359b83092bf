package search

import "slices"

// Each line holds words that people use for one another. A word that belongs
// to one product does not go here.
var (
	actions = []string{
		reading,
		"create add new make open start submit post raise write append",
		"update edit change modify patch set rename rewrite",
		"delete remove erase drop discard rid",
		"search find look locate query list",
		"write save store",
		"run execute trigger launch start",
		"stop cancel close end",
		"check verify validate",
		"copy duplicate clone",
	}
	things = []string{
		"issue ticket bug problem",
		"comment note reply discussion thread",
		"repository repo project",
		"directory folder dir",
		"database db table",
		"user person people member account",
		"image picture photo",
		"web website site internet",
		"document doc page article",
		"multiple many several batch bulk",
		"history log",
		"link url",
		"name title",
		"status state progress",
		"monitor watch",
	}
)

const reading = "get read show view see list fetch retrieve load download"

var (
	synonyms     = relate(slices.Concat(actions, things))
	actionTerms  = relate(actions)
	readingTerms = stemmer{}.terms(reading)
)

// relate maps each term to the terms that share a line with it.
func relate(lines []string) map[string][]string {
	related := map[string][]string{}
	for _, line := range lines {
		terms := stemmer{}.terms(line)
		for _, term := range terms {
			related[term] = append(related[term], terms...)
		}
	}
	return related
}
