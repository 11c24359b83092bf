// Package search finds tools from a few plain English words:
//
//	index := search.NewIndex(documents)
//	for _, at := range index.Find("raise a ticket", 5) {
//		fmt.Println(documents[at].Name)
//	}
//
// It ranks by BM25F over each tool's name, description and parameters.
// Identifiers are split into words, words are stemmed, and the synonyms in
// thesaurus.txt count for less than the word itself. A tool gains as the query
// accounts for more of its name, and loses if it writes where the query asks to
// read, or the reverse. The same documents and query always give the same order.
package search

import (
	"encoding/json"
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
	tools      []tool
	relevance  map[string]map[int]float64 // how much each tool is about a term, from 0 to 1
	spelledOut map[string][]phrase        // by initials
}

type tool struct {
	name   []string
	effect effect
}

const (
	nameField    = iota
	summaryField // the description's first sentence
	detailField  // the rest, which often speaks of other tools
	parametersField
	fieldCount
)

// fields holds the terms of one document.
type fields [fieldCount][]string

var fieldWeights = [fieldCount]float64{nameField: 3, summaryField: 1.2, detailField: 0.15, parametersField: 0.3}

const (
	saturation    = 1.2 // BM25's k1
	lengthPenalty = 0.5 // BM25's b
)

// NewIndex takes time in proportion to the documents' total length.
func NewIndex(documents []Document) *Index {
	stems := stemmer{}
	all := make([]fields, len(documents))
	var meanLengths [fieldCount]float64
	for i, d := range documents {
		all[i] = stems.fields(d)
		for field, terms := range all[i] {
			meanLengths[field] += float64(len(terms)) / float64(len(documents))
		}
	}
	x := &Index{relevance: map[string]map[int]float64{}, spelledOut: phrasesByInitials(all)}
	for i, f := range all {
		x.tools = append(x.tools, tool{f[nameField], effectOf(f[nameField])})
		for term, frequency := range f.frequencies(meanLengths) {
			if x.relevance[term] == nil {
				x.relevance[term] = map[int]float64{}
			}
			x.relevance[term][i] = frequency / (frequency + saturation)
		}
	}
	return x
}

// fields counts the server's prefix with the summary, since a query need not say it to say the whole name.
func (s stemmer) fields(d Document) fields {
	server, name, prefixed := strings.Cut(d.Name, "__")
	if !prefixed {
		server, name = "", d.Name
	}
	summary, detail, _ := strings.Cut(d.Description, ". ")
	return fields{s.terms(name), s.terms(server + " " + summary), s.terms(detail), s.terms(parameterText(d.InputSchema))}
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
