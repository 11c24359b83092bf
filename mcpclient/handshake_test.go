package mcpclient

import (
	"errors"
	"strings"
	"testing"
)

func TestHandshakeAnswerIsCapped(t *testing.T) {
	c := start(t, script{"initialize": func(e exchange) {
		e.reply(`{"protocolVersion":"2024-11-05","capabilities":{"experimental":{"a":[` + strings.Repeat("0,", maxGreeting/2) + `0]}}}`)
	}}.config())
	if err := c.Status().Err; !errors.Is(err, errLongGreeting) {
		t.Errorf("got error %v", err)
	}
}
