// Package search finds tools from a few plain English words:
//
//	index := search.NewIndex(documents)
//	for _, at := range index.Find("raise a ticket", 5) {
//		fmt.Println(documents[at].Name)
//	}
//
// It ranks by BM25F over each tool's name, description and parameters.
// Identifiers are split into words, words are stemmed, and everyday synonyms
// count for less than the word itself. The same documents and query always give
// the same order.
package search

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Document is what is known of one tool. Any part may be empty.
type Document struct {
	Name, Description string
	InputSchema       json.RawMessage
}

// An Index ranks a fixed list of documents. It is safe for concurrent use.
type Index struct {
	size     int
	postings map[string][]posting // by term
	phrases  map[string]phrase    // by initials
}

// A posting says how much one document is about one term, from 0 to 1.
type posting struct {
	document  int
	relevance float64
}

const (
	nameField = iota
	descriptionField
	parametersField
	fieldCount
)

// fields holds the terms of one document.
type fields [fieldCount][]string

var fieldWeights = [fieldCount]float64{nameField: 3, descriptionField: 1, parametersField: 0.6}

const (
	saturation    = 1.2  // BM25's k1
	lengthPenalty = 0.75 // BM25's b
	synonymWeight = 0.9
)

// NewIndex takes time in proportion to the documents' total length.
func NewIndex(documents []Document) *Index {
	stems := stemmer{}
	tools := make([]fields, len(documents))
	var meanLengths [fieldCount]float64
	for i, d := range documents {
		tools[i] = fields{stems.terms(d.Name), stems.terms(d.Description), stems.terms(parameterText(d.InputSchema))}
		for field, terms := range tools[i] {
			meanLengths[field] += float64(len(terms)) / float64(len(documents))
		}
	}
	x := &Index{size: len(tools), postings: map[string][]posting{}, phrases: phrasesByInitials(tools)}
	for i, tool := range tools {
		for term, frequency := range tool.frequencies(meanLengths) {
			x.postings[term] = append(x.postings[term], posting{document: i, relevance: frequency / (frequency + saturation)})
		}
	}
	return x
}

// parameterText gives the names, descriptions and choices of a schema's own parameters.
func parameterText(schema json.RawMessage) string {
	var parts []string
	for name, parameter := range gjson.GetBytes(schema, "properties").ForEach {
		parts = append(parts, name.Str, parameter.Get("description").Str)
		for _, choice := range parameter.Get("enum").Array() {
			parts = append(parts, choice.Str)
		}
	}
	return strings.Join(parts, " ")
}

// frequencies counts each term, for more in a weighty or a short field.
func (f fields) frequencies(meanLengths [fieldCount]float64) map[string]float64 {
	counts := map[string]float64{}
	for field, terms := range f {
		for _, term := range terms {
			counts[term] += fieldWeights[field] / (1 - lengthPenalty + lengthPenalty*float64(len(terms))/meanLengths[field])
		}
	}
	return counts
}

// rarity is the worth of a match that so many documents have.
func (x *Index) rarity(holders int) float64 {
	return math.Log(1 + (float64(x.size-holders)+0.5)/(float64(holders)+0.5))
}

// Find gives the positions of at most limit documents that match the query,
// best first. Equals keep their order.
func (x *Index) Find(query string, limit int) []int {
	scores := make([]float64, x.size)
	for _, sense := range x.senses(query) {
		for document, score := range x.matches(sense) {
			scores[document] += score
		}
	}
	var found []int
	for document, score := range scores {
		if score > 0 {
			found = append(found, document)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return found[:min(len(found), max(limit, 0))]
}

// matches scores each document by its best match for a sense. Synonyms are as
// rare as all of them together, so an unusual one does not outrank the word itself.
func (x *Index) matches(s sense) map[int]float64 {
	best := map[int]float64{}
	keepBest := func(term string, weight float64) {
		for _, p := range x.postings[term] {
			best[p.document] = max(best[p.document], p.relevance*weight)
		}
	}
	for _, term := range s.synonyms {
		keepBest(term, synonymWeight)
	}
	for document := range best {
		best[document] *= x.rarity(len(best))
	}
	keepBest(s.term, x.rarity(len(x.postings[s.term])))
	return best
}
