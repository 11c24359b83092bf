package call

import (
	"slices"

	"sleevedock/sealing"
)

// A splitFinder notices a key that starts in one text of a result and ends in
// the next. The first is written by then, so the result is read again to mend both.
type splitFinder struct {
	texts   int
	tail    []byte        // of the text before
	splits  map[int]split // by the number of the text that each starts in
	mending bool
}

// A split is how many bytes of a key are on each side.
type split struct {
	before, after int
	marker        string
}

// next takes each masked text in turn, and returns it mended.
func (f *splitFinder) next(text []byte, masker *sealing.Masker) []byte {
	if len(text) == 0 {
		return text
	}
	f.texts++
	if f.mending {
		from, own := f.splits[f.texts-1].after, f.splits[f.texts]
		return slices.Concat(text[from:max(from, len(text)-own.before)], []byte(own.marker))
	}
	reach := min(len(text), masker.Reach())
	if seam := len(f.tail); seam > 0 {
		f.tail = append(f.tail, text[:reach]...)
		if start, end, marker := masker.FindSpan(f.tail); start < seam && seam < end {
			if f.splits == nil {
				f.splits = map[int]split{}
			}
			f.splits[f.texts-1] = split{seam - start, end - seam, marker}
		}
	}
	f.tail = append(f.tail[:0], text[len(text)-reach:]...)
	return text
}
