package sealing

import (
	"bytes"
	"path/filepath"
	"testing"
)

func TestARecordOpensOnlyForItsIdentityAndPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "identity")
	open := func(path string) *Identity {
		id, err := OpenIdentity(path)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	id, plain := open(path), []byte(`{"version": 1, "name": "token", "value": "a long value"}`)
	record := id.SealRecord("here", plain)
	if bytes.Contains(record, []byte("a long value")) || bytes.Equal(record, id.SealRecord("here", plain)) {
		t.Error("the record shows what it holds")
	}
	if got, err := open(path).OpenRecord("here", record); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("opened %q, %v", got, err)
	}
	if _, err := id.Open(Box(record)); err == nil {
		t.Error("a record opened as a key")
	}
	if _, err := open(path+"2").OpenRecord("here", record); err == nil {
		t.Error("another identity opened it")
	}
	if _, err := id.OpenRecord("there", record); err == nil {
		t.Error("it opened in another place")
	}
	for length := range record {
		if _, err := id.OpenRecord("here", record[:length]); err == nil {
			t.Errorf("its first %d bytes opened", length)
		}
	}
}
