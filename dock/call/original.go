package call

import (
	"bytes"
	"math"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"sleevedock/sealing"
)

// An original is a result before its cut. It stays the server's own bytes, not
// copied or decoded, until it is first read: most never are.
type original struct {
	credentials Credentials

	mu           sync.Mutex
	masker       *sealing.Masker // the one that it last went through
	reply        []byte
	text, fields []byte // in place of reply
}

// parts returns the result's text, and a JSON object of its members other than
// content. Both are masked of the keys that the stack has now, and had then.
func (o *original) parts(now *sealing.Masker) (text, fields []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.reply != nil:
		o.decode(now)
		o.mask(o.masker)
		o.mask(now) // a key that is itself JSON can span several fields
	case o.masker != now:
		o.mask(now)
	}
	o.masker = now
	return o.text, o.fields
}

func (o *original) mask(masker *sealing.Masker) {
	o.text, o.fields = masker.MaskBytes(o.text), masker.MaskBytes(o.fields)
}

// decode puts each block on a line. It never gives a block fewer characters
// than the cut counted, so that reading on from there skips nothing.
func (o *original) decode(masker *sealing.Masker) {
	d, _ := shape{masker: masker, limit: math.MaxInt, credentials: o.credentials}.read(o.reply) // it was read once before
	defer d.release()
	if !d.hasText {
		d.addText(d.structured)
	}
	var lines [][]byte
	for _, block := range gjson.Parse("[" + string(closeList(d.content, ']'))).ForEach {
		if kind := block.Get("type").Str; kind == "text" || mediaNouns[kind] != "" {
			lines = append(lines, []byte(blockText(block)))
		} else {
			lines = append(lines, []byte(block.Raw))
		}
	}
	o.reply, o.text = nil, bytes.Join(lines, []byte("\n"))
	o.fields = closeList(slices.Concat([]byte("{"), d.fields(true)), '}')
}
