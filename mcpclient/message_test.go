package mcpclient

import (
	"bytes"
	"io"
	"sync"
	"testing"
)

func TestResultIsNotCopied(t *testing.T) {
	data := []byte(`{"result":{"content":[]},"jsonrpc":"2.0","id":1}`)
	message, err := parseIncoming(data)
	if err != nil {
		t.Fatal(err)
	}
	if &message.result[0] != &data[len(`{"result":`)] {
		t.Error("the result does not point into the message")
	}
}

func TestGateIsReadOrSealedNeverBoth(t *testing.T) {
	for range 2000 {
		g := &gate{body: bytes.NewReader([]byte("call"))}
		var read []byte
		var sealed bool
		var race sync.WaitGroup
		race.Go(func() { read, _ = io.ReadAll(g) })
		race.Go(func() { sealed = g.seal() })
		race.Wait()
		if sealed != (len(read) == 0) {
			t.Fatalf("sealed %t, read %q", sealed, read)
		}
	}
}
