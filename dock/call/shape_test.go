package call

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"sleevedock/observe"
	"sleevedock/sealing"
)

const (
	token  = "hunter22-Zq/9"
	marker = "***srv.TOKEN***"
)

var testMasker = func() *sealing.Masker {
	var masks []sealing.Mask
	for label, value := range map[string]string{"srv.TOKEN": token, "srv.PIN": "8675309123", "srv.JSON": `{"id":7,"pw":"x"}`} {
		secret, err := sealing.NewSecret(value)
		if err != nil {
			panic(err)
		}
		masks = append(masks, sealing.Mask{Label: label, Secret: secret})
	}
	return sealing.NewMasker(masks)
}()

func textBlock(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"type":"text","text":` + string(quoted) + `}`
}

func content(blocks ...string) string { return `{"content":[` + strings.Join(blocks, ",") + `]}` }

var testShelf shelf

func testShape(limit int, credentials Credentials) shape {
	return shape{testMasker, limit, credentials, &testShelf, nil}
}

func handleOf(result Result) string { return gjson.GetBytes(result.JSON, "_meta.dock/cut.handle").Str }

// wasCut is the end of a result that was cut, from its last kept block on.
func wasCut(from, to int, dropped bool) string {
	notice := fmt.Sprintf(`[The dock cut this result from %d characters to its first %d. `+
		`To see the rest, call read_result with {"handle":"HANDLE","offset":%[2]d}.]`, from, to)
	return fmt.Sprintf(`,%s],"_meta":{"dock/cut":{"originalChars":%d,"keptChars":%d,"structuredContentDropped":%t,"handle":"HANDLE"}}}`,
		textBlock(notice), from, to, dropped)
}

func TestResultIsMaskedAndCut(t *testing.T) {
	image := imageBlock(pngOf(1), "image/png")
	tests := []struct {
		name      string
		limit     int
		raw, want string // an empty want: raw
	}{
		{"unknown fields and big numbers", 99, `{"content":[{"x":[1e400,null],"type":"new"}],"id":9007199254740993,"_meta":{"a":-1.50}}`, ""},
		{"an empty list for _meta", 99, `{"content":[],"_meta":[]}`, `{"content":[]}`},
		{"nothing", 99, "{ \"content\":null,\n\"structuredContent\":null,\"_meta\":null,\"isError\":false }", `{"content":[]}`},
		{"null members of a block", 99, content(`{"type":"audio","text":null,"resource":null,"data":""}`), content(`{"type":"audio","data":""}`)},
		{"bytes that are not text", 99, content(`{"type":"text","text":"a` + "\xff" + `\ud83d\\"}`), content(textBlock("a\uFFFD\uFFFD\\"))},
		{"escapes hide nothing", 99, content(`{"t\u0079pe":"text","te\u0078t":"\u0068unter22-Zq\/9"}`), content(textBlock(marker))},
		{
			"names and numbers", 99,
			`{"content":[],"hunter22-Zq\/9":{"` + token + `":[8675309123,-18675309123.5]},"_meta":{"k":"` + token + `"}}`,
			`{"content":[],"` + marker + `":{"` + marker + `":["***srv.PIN***","-1***srv.PIN***.5"]},"_meta":{"k":"` + marker + `"}}`,
		},
		{
			"a key in binary data", 99,
			content(`{"type":"resource","resource":{"uri":"a:b","blob":"` + base64.StdEncoding.EncodeToString([]byte("K="+token)) + `"}}`),
			content(textBlock("[The dock withheld binary content that holds the key " + marker + ".]")),
		},
		{
			"a key that spans members", 99, `{"structuredContent":{"id": 7, "pw": "x"}}`,
			`{"content":[` + textBlock("***srv.JSON***") + `],"_meta":{"dock/cut":{"originalChars":14,"keptChars":14,"structuredContentDropped":true}}}`,
		},
		{"exactly the limit", 3, content(textBlock("é😀"), image, textBlock("世")), ""},
		{"one over", 3, content(textBlock("é😀世界")), `{"content":[` + textBlock("é😀世") + wasCut(4, 3, false)},
		{"counted after masking", 14, content(textBlock(token)), `{"content":[` + textBlock(marker[:14]) + wasCut(15, 14, false)},
		{
			"one limit over all blocks", 3,
			content(textBlock("ab"), `{"resource":{"text":"cd","uri":"a:b"},"type":"resource"}`, textBlock("ef"), image),
			`{"content":[` + textBlock("ab") + `,{"resource":{"text":"c","uri":"a:b"},"type":"resource"},` + image + wasCut(6, 3, false),
		},
		{
			"structured content becomes text", 7, `{"structuredContent": {"a": 1}}`,
			`{"content":[` + textBlock(`{"a":1}`) + `],"structuredContent":{"a":1}}`,
		},
		{"and is cut as text", 6, `{"structuredContent":{"a":1}}`, `{"content":[` + textBlock(`{"a":1`) + wasCut(7, 6, true)},
		{
			"structured content is dropped whole", 6, `{"structuredContent":{"a":1},"content":[` + textBlock("ok") + `],"_meta":{"dock/cut":1,"b":2}}`,
			`{"content":[` + textBlock("ok") + "," + textBlock(`[The dock cut this result. To see all its text, call read_result with {"handle":"HANDLE"}. `+
				`It left out the structured content. For the fields beside the text, give "part":"fields" and no offset.]`) +
				`],"_meta":{"b":2,"dock/cut":{"originalChars":2,"keptChars":2,"structuredContentDropped":true,"handle":"HANDLE"}}}`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.want == "" {
				test.want = test.raw
			}
			raw := []byte(test.raw)
			got := testShape(test.limit, Mask).result(raw)
			if string(got.JSON) != strings.ReplaceAll(test.want, "HANDLE", handleOf(got)) || got.Outcome != observe.OK {
				t.Errorf("%s\n got %s\nwant %s", got.Outcome, got.JSON, test.want)
			}
			if string(raw) != test.raw {
				t.Errorf("the reply was changed to %s", raw)
			}
		})
	}
}

func TestUnreadableReplyIsUnknown(t *testing.T) {
	for _, raw := range []string{
		``, `null`, `[]`, `"ok"`, `{"content":[]`, `{} {}`, `{"content":"hi"}`, `{"content":["hi"]}`, `{"content":[{"text":"hi"}]}`,
		`{"content":[{"type":"text"}]}`, `{"content":[{"type":"text","text":7}]}`, `{"isError":"yes"}`,
		`{"x":{"` + token + `":nope}}`, `{"x":` + strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5) + `}`,
	} {
		got := testShape(10, Mask).result([]byte(raw))
		if text := got.Text(); got.Outcome != observe.Unknown || !gjson.GetBytes(got.JSON, "isError").Bool() || got.cut ||
			!strings.Contains(text, "outcome is unknown") || !strings.Contains(text, "before trying again") || strings.Contains(text, "hunter") {
			t.Errorf("%.60s: %s %s", raw, got.Outcome, got.JSON)
		}
	}
}

func TestText(t *testing.T) {
	result := Result{JSON: []byte(content(textBlock("a\nb"), `{"type":"image","data":"AAAA","mimeType":"image/png"}`,
		`{"type":"resource","resource":{"uri":"a:b","text":"c"}}`, `{"type":"resource_link","uri":"a:d"}`, `{"type":"new"}`))}
	if got, want := result.Text(), "a\nb\n[image: image/png]\nc\n[resource_link: a:d]\n[new]"; got != want {
		t.Errorf("Text = %q, want %q", got, want)
	}
}

// keptText joins the text of a result's blocks, less the dock's notes.
func keptText(result Result) string {
	var kept string
	for _, block := range gjson.GetBytes(result.JSON, "content").Array() {
		if text := block.Get("text").Str; !isNote(text) {
			kept += text + block.Get("resource.text").Str
		}
	}
	return kept
}

var isNote = regexp.MustCompile(`^\[(The dock|.* is not shown:) .*\]$`).MatchString

func TestCutKeepsTheFirstCharacters(t *testing.T) {
	texts := rapid.Map(rapid.SliceOf(rapid.OneOf(rapid.String(), rapid.Just(token))), func(parts []string) string { return strings.Join(parts, " ") })
	rapid.Check(t, func(t *rapid.T) {
		var blocks []string
		var whole []rune
		images := 0
		for _, text := range rapid.SliceOfN(texts, 0, 6).Draw(t, "texts") {
			switch rapid.IntRange(0, 2).Draw(t, "kind") {
			case 0:
				blocks = append(blocks, textBlock(text))
			case 1:
				blocks = append(blocks, `{"type":"resource","resource":`+textBlock(text)+`}`)
			default:
				blocks = append(blocks, `{"type":"audio","data":"AAAABBBB"}`)
				images++
				continue
			}
			whole = append(whole, []rune(strings.ReplaceAll(text, token, marker))...)
		}
		limit := rapid.IntRange(1, len(whole)+2).Draw(t, "limit")
		got := testShape(limit, Mask).result([]byte(content(blocks...)))
		if want := string(whole[:min(limit, len(whole))]); keptText(got) != want || got.chars != len(whole) || got.cut != (len(whole) > limit) {
			t.Fatalf("got %s (%d characters, cut %v), want %q of %d", got.JSON, got.chars, got.cut, want, len(whole))
		}
		if bytes.Count(got.JSON, []byte(`"data":"AAAABBBB"`)) != images {
			t.Fatalf("audio was lost from %s", got.JSON)
		}
	})
}

func FuzzCut(f *testing.F) {
	f.Add([]byte(content(textBlock("é😀\n"+token), `{"type":"resource","resource":{"text":"abc","blob":"AA"}}`)), uint8(4))
	f.Add([]byte(`{"structuredContent":{"\u0068unter22-Zq/9":[8675309123,true]},"_meta":{"a":"\\"},"isError":true,"x":1}`), uint8(20))
	f.Add([]byte(content(textBlock(token[:4]), textBlock(token[4:]), `{"type":"resource_link","uri":"a:b"}`, imageBlock(pngOf(1), "x"))), uint8(60))
	f.Fuzz(func(t *testing.T, raw []byte, less uint8) {
		limit := int(less) + 1
		got := testShape(limit, Mask).result(raw)
		if !json.Valid(got.JSON) || !utf8.Valid(got.JSON) || bytes.ContainsRune(got.JSON, '\n') || !gjson.GetBytes(got.JSON, "content").IsArray() {
			t.Fatalf("not a result on one line: %q", got.JSON)
		}
		if bytes.Contains(got.JSON, []byte(token)) {
			t.Fatalf("the key is in %s", got.JSON)
		}
		if gjson.GetBytes(got.JSON, "isError").Bool() == (got.Outcome == observe.OK) {
			t.Fatalf("outcome %s for %s", got.Outcome, got.JSON)
		}
		structured := gjson.GetBytes(got.JSON, "structuredContent").Raw
		if got.Outcome != observe.Unknown && max(utf8.RuneCountInString(keptText(got)), utf8.RuneCountInString(structured)) > limit {
			t.Fatalf("over %d characters: %s", limit, got.JSON)
		}
	})
}

func BenchmarkResult(b *testing.B) {
	megabyte := func(unit string) string { return strings.Repeat(unit, 1<<20/len(unit)) }
	rows := megabyte(`{"id":12345,"name":"a name","open":true},`)
	for _, test := range []struct{ name, raw string }{
		{"100 B", content(textBlock(strings.Repeat("x", 100)))},
		{"16 KB", content(textBlock(strings.Repeat("x", 16<<10)))},
		{"1 MB", content(textBlock(megabyte("x")))},
		{"1 MB of lines", content(textBlock(megabyte("an ordinary line of a file, of some length\n")))},
		{"1 MB of Japanese", content(textBlock(megabyte("日本語の文章")))},
		{"1 MB of JSON as text", content(textBlock(rows))},
		{"1 MB structured", `{"structuredContent":{"rows":[` + rows + `0]}}`},
		{"1 MB image", content(imageBlock(append(pngOf(1), make([]byte, 3<<18)...), "image/png"))},
	} {
		raw := []byte(test.raw)
		b.Run(test.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				testShape(defaultMaxResultChars, Mask).result(raw)
			}
		})
	}
}
