package sealing

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

const (
	gramBytes  = 4
	maxStride  = 16
	filterBits = 18
)

type text interface{ string | []byte }

// A pattern is one way of writing a secret, and the marker that replaces it.
type pattern struct{ form, marker string }

// An index finds every occurrence of many patterns while reading only a part of the text.
//
// It samples four bytes, a gram, at every stride. The stride is short enough
// that exactly one sample starts within the first stride bytes of any
// occurrence and ends inside it, so only those grams of each pattern are
// indexed. The cost hardly depends on the number of patterns.
type index struct {
	patterns []pattern // sorted by form
	longest  int
	stride   int
	filter   [1 << filterBits / 64]uint64 // a bit for the hash of each key of grams
	grams    map[uint32][]candidate       // earliest start first, then longest first
	starts   [256]bool                    // the patterns' first bytes
}

// A candidate is a pattern that has a given gram at offset.
type candidate struct {
	*pattern
	offset int
}

// newIndex takes patterns of at least gramBytes. Of two with the same form, the first wins.
func newIndex(patterns []pattern) *index {
	slices.SortStableFunc(patterns, func(a, b pattern) int { return strings.Compare(a.form, b.form) })
	patterns = slices.CompactFunc(patterns, func(a, b pattern) bool { return a.form == b.form })
	x := &index{patterns: patterns, stride: maxStride, grams: map[uint32][]candidate{}}
	for _, p := range patterns {
		x.stride = min(x.stride, len(p.form)-gramBytes+1)
		x.longest = max(x.longest, len(p.form))
		x.starts[p.form[0]] = true
	}
	for i := range patterns {
		for offset := range x.stride {
			gram := gramAt(patterns[i].form, offset)
			word, bit := filterSlot(gram)
			x.filter[word] |= bit
			x.grams[gram] = append(x.grams[gram], candidate{&patterns[i], offset})
		}
	}
	for _, candidates := range x.grams {
		slices.SortFunc(candidates, func(a, b candidate) int {
			return cmp.Or(b.offset-a.offset, len(b.form)-len(a.form))
		})
	}
	return x
}

func gramAt[T text](s T, at int) uint32 {
	s = s[at : at+gramBytes]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}

func filterSlot(gram uint32) (word uint32, bit uint64) {
	hash := gram * 0x9e3779b1 >> (32 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// search calls found for each occurrence, overlapping ones too, until it
// returns false. They come in order of their start, the longest first.
func search[T text](x *index, s T, found func(start int, p *pattern) bool) {
	if len(x.patterns) == 0 {
		return
	}
	for at, stride := x.stride-1, x.stride; at+gramBytes <= len(s); at += stride {
		gram := gramAt(s, at)
		if word, bit := filterSlot(gram); x.filter[word]&bit == 0 {
			continue
		}
		for _, c := range x.grams[gram] {
			start := at - c.offset
			end := start + len(c.form)
			if end <= len(s) && string(s[start:end]) == c.form && !found(start, c.pattern) {
				return
			}
		}
	}
}

// first returns the marker of the first occurrence in s.
func (x *index) first(s []byte) (marker string, found bool) {
	search(x, s, func(_ int, p *pattern) bool {
		marker, found = p.marker, true
		return false
	})
	return marker, found
}

// unfinished returns where the longest end of s starts that more text could
// turn into an occurrence, or len(s).
func (x *index) unfinished(s []byte) int {
	for at := max(0, len(s)-x.longest+1); at < len(s); at++ {
		tail := s[at:]
		if !x.starts[tail[0]] {
			continue
		}
		next := sort.Search(len(x.patterns), func(i int) bool { return x.patterns[i].form > string(tail) })
		if next < len(x.patterns) {
			if form := x.patterns[next].form; len(form) > len(tail) && form[:len(tail)] == string(tail) {
				return at
			}
		}
	}
	return len(s)
}
