package call

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
)

// A block is what has been learnt of one content block, whose members come in any order.
type block struct {
	start                             int    // in the draft's content
	kind                              string // "text", "other" or a key of mediaNouns
	outerText, innerText, hasResource bool
	lostText                          bool   // some of its text is past the limit
	textChars, fieldChars             int    // kept of its text, and in the members that the dock has no rule for
	data, label                       span   // of its quoted base64, and its mimeType member, in the draft's content
	keyInData                         string // the marker of a key in its data
}

type span struct{ start, end int }

// mediaNouns names, for a note, the kinds of block that can hold base64.
var mediaNouns = map[string]string{"image": "An image", "audio": "Audio", "resource": "A resource"}

func (d *draft) readBlock() error {
	b := block{start: len(d.content)}
	if err := d.readBlockObject(&b, true); err != nil {
		return err
	}
	switch {
	case b.kind == "":
		return errors.New("a content block has no type")
	case b.kind == "text" && !b.outerText:
		return errors.New("a text block has no text")
	case b.lostText && b.textChars == 0:
		d.drop(b)
	case d.blocks >= maxBlocks && !d.whole():
		d.drop(b)
		d.kept -= b.textChars
		d.omitted++
	case b.keyInData != "":
		// A marker inside base64 would leave data that nothing can decode.
		d.drop(b)
		d.addNote(fmt.Appendf(nil, "[The dock withheld binary content that holds the key %s.]", b.keyInData))
	case !d.whole():
		d.fit(b)
	}
	if len(d.content) > b.start {
		d.blocks++
	}
	return nil
}

func (d *draft) drop(b block) { d.content = d.content[:b.start] }

// fit holds the last block to the limits that its kind has.
func (d *draft) fit(b block) {
	switch {
	case b.kind == "image", b.kind == "audio", b.kind == "resource" && b.data.end > 0:
		d.fitMedia(b)
	case b.kind == "text", b.kind == "resource" && b.innerText:
		if d.takeField(b.fieldChars + b.data.end - b.data.start) {
			return
		}
		bare := gjson.GetManyBytes(d.content[b.start:], "text", "resource.text")
		d.drop(b)
		d.addBlock([]byte(bare[0].Str + bare[1].Str))
	case !d.takeWhole(countChars(d.content[b.start:]) - b.textChars):
		d.drop(b) // half a link is of no use
		d.kept -= b.textChars
	}
}

func (d *draft) fitMedia(b block) {
	imageType, err := d.media.admit(d.unquoteData(b), b.kind == "image")
	switch {
	case err != nil:
		d.drop(b)
		d.addNote(fmt.Appendf(nil, "[%s is not shown: %v.]", mediaNouns[b.kind], err))
	case imageType != "" && !d.labelled(b, imageType), imageType != "" && b.fieldChars > d.fieldRoom:
		bare := fmt.Appendf(nil, `{"type":"image","data":%s,"mimeType":%q},`, d.content[b.data.start:b.data.end], imageType)
		d.content = append(d.content[:b.start], bare...)
	case !d.takeField(b.fieldChars):
		d.drop(b)
	}
}

func (d *draft) unquoteData(b block) []byte {
	if b.data.end == 0 {
		return nil
	}
	return d.unquote(d.content[b.data.start:b.data.end])
}

func (d *draft) labelled(b block, imageType string) bool {
	return string(d.content[b.label.start:b.label.end]) == `"mimeType":"`+imageType+`",`
}

// readBlockObject reads a block (outer) or the resource embedded in it. Of a
// repeated member that the dock has a rule for, only the first is kept.
func (d *draft) readBlockObject(b *block, outer bool) error {
	d.content = append(d.content, '{')
	err := d.members(func(name []byte) error {
		switch member := d.unquote(name); {
		case outer && string(member) == "type":
			return d.readType(b)
		case outer && string(member) == "resource":
			return d.readResource(b)
		case string(member) == "text":
			return d.readText(b, outer)
		case outer && string(member) == "data":
			return d.readData(b, `"data":`)
		case !outer && string(member) == "blob":
			return d.readData(b, `"blob":`)
		}
		return d.readField(b, name)
	})
	d.content = append(closeList(d.content, '}'), ',')
	return err
}

func (d *draft) readField(b *block, name []byte) error {
	start, isLabel := len(d.content), string(d.unquote(name)) == "mimeType"
	err := d.copyMember(&d.content, name)
	if isLabel {
		b.label = span{start, len(d.content)}
	}
	b.fieldChars += countChars(d.content[start:])
	return err
}

func (d *draft) readType(b *block) error {
	quoted, err := d.value('"')
	if err != nil || b.kind != "" {
		return err
	}
	b.kind = "other"
	for _, kind := range [...]string{"text", "image", "audio", "resource"} {
		if string(d.unquote(quoted)) == kind {
			b.kind = kind
		}
	}
	d.content = append(d.appendValue(append(d.content, `"type":`...), quoted), ',')
	return nil
}

func (d *draft) readResource(b *block) error {
	if b.hasResource || d.decoder.PeekKind() == 'n' {
		return d.decoder.SkipValue()
	}
	b.hasResource = true
	d.content = append(d.content, `"resource":`...)
	return d.readBlockObject(b, false)
}

func (d *draft) readText(b *block, outer bool) error {
	if b.outerText && outer || b.innerText && !outer || d.decoder.PeekKind() == 'n' {
		return d.decoder.SkipValue()
	}
	quoted, err := d.value('"')
	if err != nil {
		return err
	}
	text := d.splits.next(d.mask(d.unquote(quoted)), d.masker)
	before := d.kept
	kept := d.take(text)
	d.hasText = d.hasText || len(text) > 0
	b.outerText, b.innerText = b.outerText || outer, b.innerText || !outer
	b.lostText = b.lostText || len(kept) < len(text)
	b.textChars += d.kept - before
	d.content = append(appendQuoted(append(d.content, `"text":`...), kept), ',')
	return nil
}

// readData copies an image, a sound or a blob.
func (d *draft) readData(b *block, member string) error {
	value, err := d.decoder.ReadValue()
	if err != nil || b.data.end > 0 {
		return err
	}
	d.content = append(d.content, member...)
	start := len(d.content)
	if value.Kind() == '"' && mediaNouns[b.kind] != "" && !d.whole() {
		d.content = append(d.content, value...) // it will be proved to be base64, or dropped
	} else {
		d.content = d.appendValue(d.content, value)
	}
	if value.Kind() == '"' {
		b.data = span{start, len(d.content)}
		b.keyInData, _ = d.masker.FindSecret(d.unquote(value))
	} else {
		b.fieldChars += countChars(d.content[start-len(member):])
	}
	d.content = append(d.content, ',')
	return nil
}
