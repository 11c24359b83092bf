package search

import (
	"cmp"
	"math"
	"slices"
)

const (
	synonymWeight = 0.8
	coverageBonus = 1.0 // added to the factor of a tool whose whole name the query accounts for
	wrongEffect   = 0.5 // the factor of a tool that writes where the query reads, or the reverse
)

// A match is how one tool says one sense of a query, and what that is worth.
type match struct {
	phrase phrase
	score  float64
}

// Find gives the positions of at most limit documents that match the query,
// best first. Equals keep their order.
func (x *Index) Find(query string, limit int) []int {
	asked := x.read(query)
	matches := make([][]match, len(x.tools))
	for _, sense := range asked.senses {
		for at, m := range x.matches(sense) {
			matches[at] = append(matches[at], m)
		}
	}
	var found []int
	scores := make([]float64, len(x.tools))
	for at, tool := range x.tools {
		if len(matches[at]) > 0 {
			found, scores[at] = append(found, at), tool.score(matches[at], asked.effect)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return found[:min(len(found), max(limit, 0))]
}

func (t tool) score(matches []match, wanted effect) (score float64) {
	unsaid := slices.Clone(t.name)
	for _, m := range matches {
		score += m.score
		for _, term := range m.phrase {
			if at := slices.Index(unsaid, term); at >= 0 {
				unsaid = slices.Delete(unsaid, at, at+1)
			}
		}
	}
	if wanted != unknown && t.effect != unknown && t.effect != wanted {
		score *= wrongEffect
	}
	return score * (1 + coverageBonus*float64(len(t.name)-len(unsaid))/float64(max(len(t.name), 1)))
}

// matches gives each tool's best match for a sense. All its wordings are as rare
// as they are together, so an unusual synonym does not outrank the word itself.
func (x *Index) matches(s sense) map[int]match {
	best := map[int]match{}
	keepBest := func(p phrase, weight float64) {
		if len(p) == 0 {
			return
		}
		for at, relevance := range x.relevance[p[0]] {
			for _, term := range p[1:] {
				relevance = min(relevance, x.relevance[term][at])
			}
			if relevance*weight > best[at].score {
				best[at] = match{p, relevance * weight}
			}
		}
	}
	keepBest(s.said, 1)
	for _, p := range s.synonyms {
		keepBest(p, synonymWeight)
	}
	// A tool that only mentions the sense makes it hardly less rare.
	var holders float64
	for at := range x.tools {
		holders += best[at].score
	}
	rarity := math.Log(1 + float64(len(x.tools))/(holders+0.5))
	for at, m := range best {
		best[at] = match{m.phrase, m.score * rarity * s.weight}
	}
	return best
}
