package call

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"sleevedock/observe"
	"sleevedock/sealing"
)

// replying returns a path whose tool reply answers with its arguments.
func replying(t *testing.T, limit int) *Path {
	path := newTestPath(t, Server{Name: "srv", Client: startServer(t, nil, "reply").client})
	change(path, func(c *Config) { c.MaxResultChars = limit })
	return path
}

var nextOffset = regexp.MustCompile(`"offset":(\d+)\}?\.[^\n]*\]$`)

// readOn follows the notes from a result to its end, and returns each page without its note.
func readOn(result Result, read func(offset int) Result) (pages []string) {
	for {
		text := result.Text()
		pages = append(pages, text[:max(0, strings.LastIndexByte(text, '\n'))])
		next := nextOffset.FindStringSubmatch(text)
		if next == nil {
			return pages
		}
		offset, _ := strconv.Atoi(next[1])
		result = read(offset)
	}
}

func TestPagesAddUpToTheResult(t *testing.T) {
	texts := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.Just(token)), 1, 9)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(texts.Draw(t, "texts"), " ") + "…."
		whole := strings.ReplaceAll(text, token, marker)
		s := testShape(rapid.IntRange(1, utf8.RuneCountInString(whole)-1).Draw(t, "limit"), Mask)
		first := s.result([]byte(content(textBlock(text))))
		pages := readOn(first, func(offset int) Result {
			return readResult(nil, fmt.Appendf(nil, `{"handle":%q,"offset":%d,"length":1000000}`, handleOf(first), offset), s)
		})
		if strings.Join(pages, "") != whole || len(pages) != (utf8.RuneCountInString(whole)+s.limit-1)/s.limit {
			t.Fatalf("the pages are %q, want %q", pages, whole)
		}
	})
}

func TestNothingIsLostToTheCut(t *testing.T) {
	path, long := replying(t, 40), strings.Repeat("x", 3000)
	for name, test := range map[string]struct{ reply, part, want string }{
		"a later block":      {content(textBlock(long), `{"type":"resource","resource":{"text":"last"}}`), "text", "x\nlast"},
		"a link":             {content(textBlock(long), `{"type":"resource_link","uri":"a:b","name":"last"}`), "text", `"uri":"a:b","name":"last"}`},
		"only structured":    {`{"structuredContent":{"a":"` + long + `","id":9007199254740993}}`, "text", `"id":9007199254740993}`},
		"structured as well": {`{"content":[` + textBlock("ok") + `],"structuredContent":{"a":"` + long + token + `"}}`, "fields", marker + `"}}`},
		"a large field":      {`{"content":[],"_meta":{"a":"` + long + `last"}}`, "fields", `last"}}`},
		"an error":           {`{"isError":true,"content":[` + textBlock(long+"last") + `]}`, "text", "xlast"},
	} {
		handle := handleOf(callWith(t, path, "reply", "%s", test.reply))
		read := func(offset int) Result {
			return callWith(t, path, "read_result", `{"handle":%q,"offset":%d,"part":%q}`, handle, offset, test.part)
		}
		if whole := strings.Join(readOn(read(0), read), ""); !strings.HasSuffix(whole, test.want) || !strings.Contains(whole, long) {
			t.Errorf("%s: read %d bytes that end %q", name, len(whole), whole[max(0, len(whole)-60):])
		}
	}

	s := testShape(40, Mask)
	refused := s.failure(observe.ToolError, long+"last")
	wantResult(t, readResult(nil, fmt.Appendf(nil, `{"handle":%q,"offset":3000}`, handleOf(refused)), s), observe.OK, "last\n[Characters 3000 to 3004, the end.]")
}

func TestSearchingAResult(t *testing.T) {
	path := replying(t, 1000)
	var text strings.Builder
	for n := range 50 {
		fmt.Fprintf(&text, "%sÉrror %d;", strings.Repeat("İK世", n*3), n) // the first two are shorter in lower case
	}
	handle := handleOf(callWith(t, path, "reply", "%s", content(textBlock(text.String()))))
	search := func(offset int) Result {
		return callWith(t, path, "read_result", `{"handle":%q,"search":"éRROR","offset":%d}`, handle, offset)
	}
	pages := readOn(search(0), search)
	found := strings.Join(pages, "\n")
	for n := range 50 {
		if !strings.Contains(found, fmt.Sprintf("%d;", n)) {
			t.Errorf("match %d is in none of %d pages", n, len(pages))
		}
	}
	for _, quote := range regexp.MustCompile(`\[From offset (\d+):\]\n(.*)`).FindAllStringSubmatch(found, -1) {
		offset, _ := strconv.Atoi(quote[1])
		if !strings.HasPrefix(string([]rune(text.String())[offset:]), quote[2]) || !strings.Contains(quote[2], "Érror") {
			t.Errorf("%q is no match at %d", quote[2], offset)
		}
	}
	for _, page := range pages {
		if chars := utf8.RuneCountInString(page); chars > 1100 {
			t.Errorf("a page has %d characters", chars)
		}
	}
	wantResult(t, callWith(t, path, "read_result", `{"handle":%q,"search":".*"}`, handle), observe.OK, "No match")
}

func TestKeptResultIsMaskedOfEveryKey(t *testing.T) {
	path := replying(t, 100)
	reply := content(textBlock(strings.Repeat("x", 100) + " " + token + " " + foreignToken + " second-key third-key"))
	handle := handleOf(callWith(t, path, "reply", "%s", reply))
	for _, key := range []string{"second-key", "third-key"} {
		secret, _ := sealing.NewSecret(key)
		change(path, func(c *Config) { c.Masker = sealing.NewMasker([]sealing.Mask{{Label: "new.KEY", Secret: secret}}) })
		got := callWith(t, path, "read_result", `{"handle":%q,"offset":100}`, handle)
		wantResult(t, got, observe.OK, marker+" "+sealing.CredentialMarker+" ***new.KEY***")
		wantResult(t, callWith(t, path, "read_result", `{"handle":%q,"search":%q}`, handle, key[:5]), observe.OK, "No match")
	}
}

func TestMisusedReadResult(t *testing.T) {
	path := replying(t, 1)
	handle := handleOf(callWith(t, path, "reply", "%s", content(textBlock("abc"))))
	for arguments, want := range map[string]string{
		``:                              "handle is missing",
		`{"handle":"other"}`:            "keeps no result",
		`{"handle":"H","offset":4}`:     "which is at 3",
		`{"handle":"H","offset":-1}`:    "negative",
		`{"handle":"H","offset":"1"}`:   `"offset" has the wrong type`,
		`{"handle":"H","from":1}`:       `no argument named "from"`,
		`{"handle":"H","part":"image"}`: `"text" or "fields"`,
	} {
		wantResult(t, callWith(t, path, "read_result", "%s", strings.Replace(arguments, "H", handle, 1)), observe.ToolError, want)
	}
	wantResult(t, callWith(t, NewPath("other", path.events), "read_result", `{"handle":%q}`, handle), observe.ToolError, "keeps no result")
}

func TestShelfIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shelf
		put := func(size int) string { return s.put(&original{reply: make([]byte, size)}) }
		held := func() (results, bytes int) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return len(s.items), s.bytes
		}
		read, unread := put(1), put(1)
		time.Sleep(shelfLife - time.Second)
		s.get(read)
		time.Sleep(time.Minute)
		if s.get(unread) != nil || s.get(read) == nil {
			t.Error("a result must expire an hour after its last use")
		}
		unread = put(1)
		for range maxShelved - 1 {
			s.get(read)
			put(1)
		}
		if s.get(unread) != nil || s.get(read) == nil {
			t.Error("the result that went unread longest must go first")
		}
		put(maxShelvedBytes + 1)
		if results, bytes := held(); results != 1 || bytes != maxShelvedBytes+1 {
			t.Errorf("%d results and %d bytes are kept after one that fills the shelf", results, bytes)
		}
		time.Sleep(shelfLife + time.Second)
		if results, bytes := held(); results != 0 || bytes != 0 {
			t.Errorf("%d results and %d bytes are left", results, bytes)
		}
	})
}
