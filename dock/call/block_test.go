package call

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sealing"
)

func pngOf(width int) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewGray(image.Rect(0, 0, width, 1))); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func imageBlock(data []byte, label string) string {
	return fmt.Sprintf(`{"type":"image","data":"%s","mimeType":%q}`, base64.StdEncoding.EncodeToString(data), label)
}

func TestMedia(t *testing.T) {
	small := imageBlock(pngOf(1), "image/png")
	sound := `{"type":"audio","data":"` + strings.Repeat("QUJD", 3<<20) + `","mimeType":"audio/wav"}`
	note := func(what, why string) string { return textBlock("[" + what + " is not shown: " + why + ".]") }
	for name, test := range map[string]struct{ raw, want []string }{
		"mislabelled": {[]string{imageBlock(pngOf(1), "image/jpeg")}, []string{small}},
		"SVG":         {[]string{imageBlock([]byte("<svg/>"), "image/svg+xml")}, []string{note("An image", "it is not a PNG, JPEG, GIF or WebP")}},
		"too wide":    {[]string{imageBlock(pngOf(8001), "image/png")}, []string{note("An image", "a side is over 8000 pixels")}},
		"too large":   {[]string{imageBlock(append(pngOf(1), make([]byte, 4e6)...), "image/png")}, []string{note("An image", "it is over 3750000 bytes")}},
		"not base64":  {[]string{`{"type":"resource","resource":{"blob":"a b"}}`}, []string{note("A resource", "it is not valid base64")}},
		"data twice":  {[]string{small[:len(small)-1] + `,"data":"?"}`}, []string{small}},
		"too many":    {slices.Repeat([]string{small}, 21), append(slices.Repeat([]string{small}, 20), note("An image", "a result may hold 20 images"))},
		"over budget": {[]string{sound, sound, small}, []string{sound, note("Audio", "a result may hold 15 MiB of images, audio and binary data"), small}},
	} {
		if got := testShape(10, Mask).result([]byte(content(test.raw...))); string(got.JSON) != content(test.want...) {
			t.Errorf("%s: got %.300s", name, got.JSON)
		}
	}
	svg := content(imageBlock([]byte("<svg/>"), "image/svg+xml"))
	if got := testShape(math.MaxInt, Mask).result([]byte(svg)); string(got.JSON) != svg {
		t.Errorf("the full result is %s", got.JSON)
	}
}

func TestLimitCoversEverything(t *testing.T) {
	long, answer := strings.Repeat("x", 100000), textBlock("answer")
	many := func(block string) string {
		return content(append([]string{answer}, slices.Repeat([]string{block}, 50000)...)...)
	}
	for name, raw := range map[string]string{
		"links":             many(`{"type":"resource_link","uri":"a:b"}`),
		"empty blocks":      many(textBlock("")),
		"bad images":        many(`{"type":"image"}`),
		"a link":            content(answer, `{"type":"resource_link","uri":"a:b","description":"`+long+`"}`),
		"an unknown block":  content(answer, `{"data":"`+long+`","type":"new"}`),
		"a field of a text": content(`{"x":"` + long + `","type":"text","text":"answer"}`),
		"data in a text":    content(`{"type":"text","data":"` + long + `","text":"answer"}`),
		"a resource's URI":  content(`{"type":"resource","resource":{"uri":"` + long + `","text":"answer"}}`),
		"_meta":             `{"_meta":{"x":"` + long + `"},"content":[` + answer + `]}`,
		"unknown members":   `{` + strings.Repeat(`"x":1,`, 50000) + `"content":[` + answer + `]}`,
	} {
		got := testShape(5000, Mask).result([]byte(raw))
		if text := got.Text(); len(got.JSON) > 30000 || len(text) > 10000 || !got.cut || !strings.HasPrefix(text, "answer\n") || !strings.Contains(text, "The dock cut") {
			t.Errorf("%s: %d bytes, cut %v: %.200q", name, len(got.JSON), got.cut, text)
		}
	}
}

func TestKeySplitOverTwoBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		around := rapid.StringMatching(`[a-c ]{0,99}`)
		a, b, c := around.Draw(t, "a"), around.Draw(t, "b"), around.Draw(t, "c")
		i, j := rapid.IntRange(0, len(token)).Draw(t, "i"), rapid.IntRange(0, len(token)).Draw(t, "j")
		raw := content(textBlock(a+token[:i]), textBlock(token[i:]+b+token[:j]), textBlock(token[j:]+c))
		if got, want := keptText(testShape(999, Mask).result([]byte(raw))), a+marker+b+marker+c; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

var foreignToken = "ghp_" + strings.Repeat("aB3", 12)

func TestUnknownCredentials(t *testing.T) {
	raw := []byte(`{"content":[` + textBlock(foreignToken+" "+token) + `],"structuredContent":{"k":"` + foreignToken + `"}}`)
	for policy, want := range map[Credentials]struct {
		outcome observe.Outcome
		text    string
	}{
		"":    {observe.OK, sealing.CredentialMarker + " " + marker + "\n[The dock masked"},
		Block: {observe.ToolError, "The call ran, but the dock withheld"},
		Allow: {observe.OK, foreignToken + " " + marker},
	} {
		s := testShape(999, policy)
		var progress string
		s.progress(func(p mcpclient.Progress) { progress = p.Message })(mcpclient.Progress{Message: foreignToken + " " + token})
		got, failure := s.result(raw), s.failure(observe.ToolError, foreignToken+" "+token)
		if got.Outcome != want.outcome || !strings.HasPrefix(got.Text(), want.text) || !strings.HasPrefix(failure.Text(), want.text) {
			t.Errorf("%q: %s %s and %s", policy, got.Outcome, got.JSON, failure.JSON)
		}
		for _, output := range []string{string(got.JSON), string(failure.JSON), progress} {
			if strings.Contains(output, foreignToken) != (policy == Allow) || strings.Contains(output, token) {
				t.Errorf("%q let out %s", policy, output)
			}
		}
	}
}

func TestRefusedArguments(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"[":`, depth) + "1" + strings.Repeat("}", depth) }
	if err := checkArguments([]byte(nested(maxArgumentDepth)), noKeys); err != nil {
		t.Error(err)
	}
	for want, arguments := range map[string]string{
		"nested over 128": nested(maxArgumentDepth + 1),
		"over 16 MiB":     `{"a":"` + strings.Repeat("x", maxArgumentBytes) + `"}`,
		"stand-in":        `{"a":"K=` + sealing.CredentialMarker + `"}`,
	} {
		if err := checkArguments([]byte(arguments), noKeys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
