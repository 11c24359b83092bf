package pins

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"sleevedock/mcpclient"
	"sleevedock/sealing"
)

type disk struct {
	data  []byte
	fault error
}

func (d *disk) open() *Book {
	return NewBook(Store{
		Load: func() ([]byte, error) { return d.data, d.fault },
		Save: func(data []byte) error {
			if d.fault == nil {
				d.data = data
			}
			return d.fault
		},
	})
}

func listOf(definition string, keys ...string) List {
	var masks []sealing.Mask
	for _, key := range keys {
		secret, _ := sealing.NewSecret(key)
		masks = append(masks, sealing.Mask{Secret: secret, Label: "db.KEY"})
	}
	tool := mcpclient.Tool{Name: gjson.Get(definition, "name").Str, Definition: []byte(definition)}
	return List{Tools: []mcpclient.Tool{tool}, Offers: func(string) bool { return true }, Masker: sealing.NewMasker(masks)}
}

func TestWhatCountsAsAChange(t *testing.T) {
	const pinned = `{"name":"a","description":"Adds. Twice.","s":{"required":["x","y"],"max":9007199254740993,"items":[1,2],"d":1,"d":2}}`
	for _, test := range []struct{ from, to, diff string }{
		{`"name":"a","description":"Adds. Twice."`, ` "description" : "\u0041dds.\n  Twice. ", "name":"a"`, ""},
		{`["x","y"]`, `["y", "x"]`, ""},
		{`Twice.`, `Thrice.`, " description: \"Adds. \"\n-  \"Twice.\"\n+  \"Thrice.\"\n"},
		{`Twice.`, `Twice.\u001b[2K\u202e\udb40\udc41\ufe0f`, `+  "Twice.\x1b[2K\u202e\U000e0041\ufe0f"`},
		{`993`, `992`, "+  max: 9007199254740992"},
		{`[1,2]`, `[2,1]`, "items:"},
		{`"d":1,"d":2`, `"d":2,"d":1`, "d: 2"},
		{`"max"`, `"x\n+y":0,"max"`, `+  "x\n+y": 0`},
	} {
		var d disk
		d.open().Review(listOf(pinned))
		book, list := d.open(), listOf(strings.Replace(pinned, test.from, test.to, 1))
		news := book.Review(list)
		changes, _ := book.Changes()
		if changed := test.diff != ""; news != changed || book.Admits(list.Tools[0]) == changed || changed != (len(changes) == 1) {
			t.Errorf("%s: news is %v, with %d changes", test.to, news, len(changes))
		} else if changed && !strings.Contains(changes[0].Diff(), test.diff) {
			t.Errorf("%s: no %q in\n%s", test.to, test.diff, changes[0].Diff())
		}
		if d.open().Review(list) {
			t.Errorf("%s is news again after a restart", test.to)
		}
	}
}

func TestOnlyWhatWasShownIsAccepted(t *testing.T) {
	book, second, third := new(disk).open(), listOf(`{"name":"a","v":2}`), listOf(`{"name":"a","v":3}`)
	book.Review(listOf(`{"name":"a","v":1}`))
	book.Review(second)
	shown, _ := book.Changes()
	book.Review(third)
	now, _ := book.Changes()
	if err := book.Accept([]string{now[0].Digest, shown[0].Digest}); !errors.Is(err, ErrStale) || book.Admits(third.Tools[0]) {
		t.Fatalf("a stale digest gave %v", err)
	}
	if err := book.Accept([]string{now[0].Digest}); err != nil || !book.Admits(third.Tools[0]) || book.Admits(second.Tools[0]) {
		t.Fatalf("accepting gave %v", err)
	}
}

func TestKeysAreNotStoredAndReplacingOneIsNoChange(t *testing.T) {
	var d disk
	book := d.open()
	book.Review(listOf(`{"name":"a","description":"Uses first-secret"}`))
	setLater := book.Review(listOf(`{"name":"a","description":"Uses first-secret"}`, "first-secret"))
	replaced := book.Review(listOf(`{"name":"a","description":"Uses s\u0065cond-secret"}`, "second-secret"))
	if setLater || replaced || strings.Contains(string(d.data), "secret") {
		t.Errorf("news: %v, %v; stored: %s", setLater, replaced, d.data)
	}
}

func TestAStoreThatFailsPinsNothing(t *testing.T) {
	var d disk
	first, changed := listOf(`{"name":"a","v":1}`), listOf(`{"name":"a","v":2}`)
	d.open().Review(first)
	d.fault = errors.New("disk fault")
	book := d.open()
	book.Review(changed)
	if _, err := book.Changes(); err == nil || book.Admits(changed.Tools[0]) {
		t.Fatalf("the error is %v", err)
	}
	d.fault = nil
	if !book.Review(changed) || !book.Admits(first.Tools[0]) {
		t.Error("the first pin was lost")
	}
}
