package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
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

func TestReadEvent(t *testing.T) {
	stream := bufio.NewReader(strings.NewReader("\uFEFFdata:a\r\n\r\n: comment\n\nid: 1\ndata:\n\n" +
		"event: other\ndata: skipped\n\nevent: message\ndata: b\ndata: c\n\ndata: cut short"))
	var got []string
	for {
		data, err := readEvent(stream)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(data))
	}
	if !slices.Equal(got, []string{"a", "b\nc"}) {
		t.Errorf("got %q", got)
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
