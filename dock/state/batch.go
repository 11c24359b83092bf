package state

import (
	"encoding/binary"
	"errors"
	"time"

	"sleevedock/observe"
)

// A batch is stored as its events one after another, each preceded by its length. An
// event is its fields in a fixed order: numbers as varints, and text after its length.
// Fields past an event's end are zero, so a field added last leaves old batches readable.

var errDamagedBatch = errors.New("a stored batch of events is damaged")

func encodeBatch(events []observe.Event) []byte {
	batch := make([]byte, 0, 80*len(events))
	var record []byte
	for i := range events {
		record = appendEvent(record[:0], &events[i])
		batch = append(binary.AppendVarint(batch, int64(len(record))), record...)
	}
	return batch
}

func appendEvent(b []byte, e *observe.Event) []byte {
	var cut int64
	if e.Cut {
		cut = 1
	}
	for _, text := range [...]string{e.Stack, string(e.Kind), e.Server, e.Tool, e.Caller, e.Run, string(e.Outcome)} {
		b = appendText(b, text)
	}
	for _, n := range [...]int64{e.Seq, e.Time.UnixNano(), e.Call, int64(e.Duration), int64(e.ArgumentBytes), int64(e.ResultChars), cut, int64(e.Lost)} {
		b = binary.AppendVarint(b, n)
	}
	if e.Reason != "" {
		b = appendText(appendText(appendText(b, e.Reason), e.Host), e.Allow)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

// decodeBatch appends to events those of the batch that a read of stack covers.
func decodeBatch(events []observe.Event, batch []byte, stack string) ([]observe.Event, error) {
	// Every name is a slice of this one copy.
	d := decoder{data: batch, text: string(batch), end: len(batch)}
	for d.at < d.end {
		record := d.field()
		if of := record.string(); stack == "" || of == stack || of == "" {
			events = append(events, record.event(of))
		}
		if d.damaged || record.damaged {
			return nil, errDamagedBatch
		}
	}
	return events, nil
}

// A decoder reads data[at:end], of which text is a copy.
type decoder struct {
	data    []byte
	text    string
	at, end int
	damaged bool
}

// event reads the fields that follow the stack's name.
func (d *decoder) event(stack string) observe.Event {
	return observe.Event{
		Stack:         stack,
		Kind:          observe.Kind(d.string()),
		Server:        d.string(),
		Tool:          d.string(),
		Caller:        d.string(),
		Run:           d.string(),
		Outcome:       observe.Outcome(d.string()),
		Seq:           d.number(),
		Time:          time.Unix(0, d.number()).UTC(),
		Call:          d.number(),
		Duration:      observe.Duration(d.number()),
		ArgumentBytes: int(d.number()),
		ResultChars:   int(d.number()),
		Cut:           d.number() != 0,
		Lost:          int(d.number()),
		Reason:        d.string(),
		Host:          d.string(),
		Allow:         d.string(),
	}
}

func (d *decoder) number() int64 {
	if d.at == d.end {
		return 0
	}
	n, size := binary.Varint(d.data[d.at:d.end])
	if size <= 0 {
		d.damaged = true
		return 0
	}
	d.at += size
	return n
}

// skip passes a length and that many bytes, and returns where those began.
func (d *decoder) skip() (start int) {
	size := d.number()
	start = d.at
	if size < 0 || size > int64(d.end-d.at) {
		d.damaged = true
		return start
	}
	d.at += int(size)
	return start
}

func (d *decoder) string() string {
	start := d.skip()
	return d.text[start:d.at]
}

func (d *decoder) field() decoder {
	start := d.skip()
	return decoder{data: d.data, text: d.text, at: start, end: d.at}
}
