package call

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// A walker steps through one JSON value, validating it and copying nothing.
type walker struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

func (w *walker) start(raw []byte) {
	w.input = *bytes.NewBuffer(raw)
	// Servers do send repeated names and halves of surrogate pairs. Neither is worth losing a result for.
	w.decoder.Reset(&w.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (w *walker) end() error {
	if _, err := w.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows its end")
	}
	return nil
}

// each calls item, which must read what it is called for, until the next object or array is used up.
func (w *walker) each(open, closing jsontext.Kind, item func() error) error {
	token, err := w.decoder.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != open {
		return w.wrongKind(open)
	}
	for w.decoder.PeekKind() != closing {
		if err := item(); err != nil {
			return err
		}
	}
	_, err = w.decoder.ReadToken()
	return err
}

// members calls member with each quoted name of the next object. It must read
// the value, and the name is good only until then.
func (w *walker) members(member func(name []byte) error) error {
	return w.each('{', '}', func() error {
		name, err := w.decoder.ReadValue()
		if err != nil {
			return err
		}
		return member(name)
	})
}

// value reads the next value, which must be of the given kind.
func (w *walker) value(kind jsontext.Kind) ([]byte, error) {
	value, err := w.decoder.ReadValue()
	if err == nil && value.Kind() != kind {
		err = w.wrongKind(kind)
	}
	return value, err
}

func (w *walker) wrongKind(want jsontext.Kind) error {
	names := map[jsontext.Kind]string{'{': "an object", '[': "an array", '"': "a string", 'f': "true or false"}
	return fmt.Errorf("the value at %q is not %s", w.decoder.StackPointer(), names[want])
}
