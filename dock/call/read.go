package call

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// read fills the draft from a CallToolResult, in one pass.
func (d *draft) read(raw []byte) error {
	d.start(raw)
	err := d.members(d.readMember)
	// A syntax error quotes names shortened and escaped, so a key in them would pass the masker.
	if _, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		return errors.New("it is not valid JSON, or is nested too deeply")
	}
	if err != nil {
		return err
	}
	return d.end()
}

func (d *draft) readMember(name []byte) error {
	var read func() error
	switch string(d.unquote(name)) {
	case "content":
		read = d.readContent
	case "structuredContent":
		read = d.readStructured
	case "_meta":
		read = d.readMeta
	case "isError":
		read = d.readIsError
	default:
		return d.copyMember(&d.other, name)
	}
	// Many servers write null for a member that they do not use.
	if d.decoder.PeekKind() == 'n' {
		return d.decoder.SkipValue()
	}
	return read()
}

func (d *draft) readContent() error { return d.each('[', ']', d.readBlock) }

func (d *draft) readStructured() error {
	value, err := d.decoder.ReadValue()
	d.structured = d.appendValue(d.structured[:0], value)
	return err
}

func (d *draft) readMeta() error {
	return d.members(func(name []byte) error {
		if string(d.unquote(name)) == cutMeta {
			return d.decoder.SkipValue() // only the dock may say that it cut
		}
		return d.copyMember(&d.meta, name)
	})
}

func (d *draft) readIsError() error {
	if d.decoder.PeekKind() == 't' {
		d.isError = true
		return d.decoder.SkipValue()
	}
	_, err := d.value('f')
	return err
}

// copyMember adds a member that the dock has no rule for to list, masked.
func (d *draft) copyMember(list *[]byte, name []byte) error {
	*list = append(d.appendValue(*list, name), ':')
	value, err := d.decoder.ReadValue()
	*list = append(d.appendValue(*list, value), ',')
	return err
}

// A block is what has been learnt of one content block, whose members come in any order.
type block struct {
	typed, isText, hasText bool
	keptText, lostText     bool   // some of its text is within the limit, or past it
	keyInData              string // the marker of a key in its binary data
}

func (d *draft) readBlock() error {
	var b block
	start := len(d.content)
	if err := d.readBlockObject(&b, true); err != nil {
		return err
	}
	switch {
	case !b.typed:
		return errors.New("a content block has no type")
	case b.isText && !b.hasText:
		return errors.New("a text block has no text")
	case b.keyInData != "":
		// A marker inside base64 would leave data that nothing can decode.
		d.content = d.content[:start]
		d.addText(fmt.Appendf(nil, "[The dock withheld binary content that holds the key %s.]", b.keyInData))
	case b.lostText && !b.keptText:
		d.content = d.content[:start]
	}
	return nil
}

// readBlockObject reads a block (outer) or the resource embedded in it.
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
		case string(member) == "data":
			return d.readData(b, `"data":`)
		case string(member) == "blob":
			return d.readData(b, `"blob":`)
		}
		return d.copyMember(&d.content, name)
	})
	d.content = append(closeList(d.content, '}'), ',')
	return err
}

func (d *draft) readType(b *block) error {
	kind, err := d.value('"')
	if err != nil {
		return err
	}
	b.typed, b.isText = true, string(d.unquote(kind)) == "text"
	d.content = append(d.appendValue(append(d.content, `"type":`...), kind), ',')
	return nil
}

func (d *draft) readResource(b *block) error {
	if d.decoder.PeekKind() == 'n' {
		return d.decoder.SkipValue()
	}
	d.content = append(d.content, `"resource":`...)
	return d.readBlockObject(b, false)
}

func (d *draft) readText(b *block, outer bool) error {
	if d.decoder.PeekKind() == 'n' {
		return d.decoder.SkipValue()
	}
	quoted, err := d.value('"')
	if err != nil {
		return err
	}
	text := d.masker.MaskBytes(d.unquote(quoted))
	kept := d.take(text)
	b.lostText = b.lostText || len(kept) < len(text)
	b.keptText = b.keptText || len(kept) > 0
	b.hasText = b.hasText || outer
	d.content = append(appendQuoted(append(d.content, `"text":`...), kept), ',')
	return nil
}

// readData passes an image, a sound or a blob whole. It does not count as text.
func (d *draft) readData(b *block, member string) error {
	value, err := d.decoder.ReadValue()
	if err != nil {
		return err
	}
	if value.Kind() == '"' {
		if marker, found := d.masker.FindSecret(d.unquote(value)); found {
			b.keyInData = marker
		}
	}
	d.content = append(d.appendValue(append(d.content, member...), value), ',')
	return nil
}
