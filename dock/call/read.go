package call

import (
	"errors"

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
		return d.copyField(&d.other, name)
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
	if d.decoder.PeekKind() != '{' {
		return d.decoder.SkipValue() // PHP writes an empty object as []
	}
	return d.members(func(name []byte) error {
		if string(d.unquote(name)) == cutMeta {
			return d.decoder.SkipValue() // only the dock may say that it cut
		}
		return d.copyField(&d.meta, name)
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

// copyField is copyMember for a member that is left out if there is no room for it.
func (d *draft) copyField(list *[]byte, name []byte) error {
	start := len(*list)
	err := d.copyMember(list, name)
	if !d.takeField(countChars((*list)[start:])) {
		*list = (*list)[:start]
	}
	return err
}

// copyMember adds a member that the dock has no rule for to list, masked.
func (d *draft) copyMember(list *[]byte, name []byte) error {
	*list = append(d.appendValue(*list, name), ':')
	value, err := d.decoder.ReadValue()
	*list = append(d.appendValue(*list, value), ',')
	return err
}
