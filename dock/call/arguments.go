package call

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"sleevedock/sealing"
)

const (
	maxArgumentBytes = 16 << 20
	maxArgumentDepth = 128
)

// checkArguments says why arguments must not be sent.
func checkArguments(arguments jsontext.Value, masker *sealing.Masker) error {
	if len(arguments) == 0 {
		return nil
	}
	if len(arguments) > maxArgumentBytes {
		return fmt.Errorf("the arguments are over %d MiB; send the data in smaller parts", maxArgumentBytes>>20)
	}
	// A repeated name is invalid here: the dock and the server might read it differently.
	if !arguments.IsValid() {
		_, err := jsontext.AppendFormat(nil, []byte(arguments))
		return fmt.Errorf("the arguments are not valid JSON (%w); send one JSON object", err)
	}
	if arguments.Kind() != '{' {
		return errors.New(`the arguments must be a JSON object, such as {"name": "value"}`)
	}
	if deeperThan(arguments, maxArgumentDepth) {
		return fmt.Errorf("the arguments are nested over %d deep; send a flatter value", maxArgumentDepth)
	}
	if marker, found := findMarker(arguments, masker); found {
		return fmt.Errorf("the arguments hold %s, which is not real text but the dock's stand-in for a key; "+
			"sending it could overwrite the key, so leave that part as it is", marker)
	}
	return nil
}

// findMarker looks in every string and member name of valid JSON, with escapes undone.
func findMarker(valid []byte, masker *sealing.Masker) (marker string, found bool) {
	var texts unquoter
	for !found {
		start := bytes.IndexByte(valid, '"')
		if start < 0 {
			break
		}
		end := start + quotedLength(valid[start:])
		marker, found = masker.FindMarker(texts.unquote(valid[start:end]))
		valid = valid[end:]
	}
	return marker, found
}
