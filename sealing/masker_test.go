package sealing

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type fataler interface{ Fatal(...any) }

func secret(t fataler, value string) Secret {
	s, err := NewSecret(value)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// maskerOf labels the values s.0, s.1 and so on.
func maskerOf(t fataler, values ...string) *Masker {
	var masks []Mask
	for i, value := range values {
		masks = append(masks, Mask{fmt.Sprint("s.", i), secret(t, value)})
	}
	return NewMasker(masks)
}

func streamed(t fataler, m *Masker, text string, size int) string {
	var out strings.Builder
	w := m.Writer(&out)
	for chunk := range slices.Chunk([]byte(text), size) {
		if n, err := w.Write(chunk); n != len(chunk) || err != nil {
			t.Fatal("write:", n, err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestMask(t *testing.T) {
	const odd = `p@ss wörd/+"😀<`
	const pem = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG\nw0BAQEFAASCBKcwggSjA\n-----END KEY-----\n"
	long := strings.Repeat("0123456789abcdefghijk", 5)
	tests := []struct {
		name       string
		keys       []string
		text, want string
	}{
		{"no keys", nil, "anything at all", "anything at all"},
		{"plain", []string{"hunter22"}, "a hunter22, hunter22hunter22", "a ***s.0***, ***s.0******s.0***"},
		{"near miss", []string{"hunter22"}, "hunter2 unter22", "hunter2 unter22"},
		{"first label wins", []string{"hunter22", "hunter22"}, "hunter22", "***s.0***"},
		{"one inside another", []string{"hunter22", "a-hunter22-b"}, "a-hunter22-b", "***s.1***"},
		{"one starts another", []string{"hunter22", "hunter22-b"}, "hunter22-b hunter22-", "***s.1*** ***s.0***-"},
		{"overlapping", []string{"abcdefgh", "efghijkl"}, "<abcdefghijkl>", "<***s.0******s.1***>"},
		{"overlapping itself", []string{"abababab"}, "<abababababab>", "<***s.0***>"},
		{"trimmed by the server", []string{" hunter22\r"}, "[hunter22]", "[***s.0***]"},
		{"encodeURIComponent", []string{odd}, "?k=p%40ss%20w%C3%B6rd%2F%2B%22%F0%9F%98%80%3C&", "?k=***s.0***&"},
		{"lower-case form encoding", []string{odd}, "p%40ss+w%c3%b6rd%2f%2b%22%f0%9f%98%80%3c", "***s.0***"},
		{"Python JSON", []string{odd}, `"p@ss w\u00f6rd/+\"\ud83d\ude00<"`, `"***s.0***"`},
		{"PHP JSON", []string{odd}, `"p@ss w\u00f6rd\/+\"\ud83d\ude00<"`, `"***s.0***"`},
		{"JSON in JSON", []string{odd}, `p@ss wörd/+\\\"😀<`, `***s.0***`},
		{"base64", []string{"hunter22"}, "aHVudGVyMjI= aHVudGVyMjI", "***s.0*** ***s.0***"},
		{"base64 in a URL", []string{"hunter22"}, "?k=aHVudGVyMjI%3D", "?k=***s.0***"},
		{"basic auth", []string{"hunter22"}, "Basic dXNlcjpodW50ZXIyMg==", "Basic dXNlcjp***s.0***"},
		{"base64 in lines", []string{long}, wrap(base64.StdEncoding.EncodeToString([]byte(long)), 76), "***s.0***"},
		{"many lines", []string{pem}, "key: " + pem, "key: ***s.0***\n"},
		{"many lines with CRLF", []string{pem}, strings.ReplaceAll(pem, "\n", "\r\n"), "***s.0***\r\n"},
		{
			"many lines with a prefix", []string{pem}, strings.ReplaceAll(pem, "\n", "\n> "),
			"-----BEGIN KEY-----\n> ***s.0***\n> ***s.0***\n> -----END KEY-----\n> ",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			m := maskerOf(t, test.keys...)
			if got := m.Mask(test.text); got != test.want {
				t.Errorf("Mask = %q, want %q", got, test.want)
			}
			for size := 1; size <= len(test.text); size++ {
				if got := streamed(t, m, test.text, size); got != test.want {
					t.Fatalf("in writes of %d bytes: %q, want %q", size, got, test.want)
				}
			}
		})
	}
}

func TestEveryStandardEncodingIsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.StringMatching(`[!-~][ -~é世😀\n\t\x01]{6,40}[!-~]`).Draw(t, "key")
		around := rapid.StringMatching(`[a-z:]{0,7}`)
		text := around.Draw(t, "before") + key + around.Draw(t, "after")
		quoted, _ := json.Marshal(text)
		m := maskerOf(t, key)
		for _, encoded := range []string{
			text, string(quoted), url.QueryEscape(text), url.PathEscape(text), url.User(text).String(),
			base64.StdEncoding.EncodeToString([]byte(text)), base64.RawURLEncoding.EncodeToString([]byte(text)),
			url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(text))),
		} {
			// What is left is the text around the key: 14 bytes, at worst tripled by escapes, and quotes.
			if before, after, found := strings.Cut(m.Mask(encoded), "***s.0***"); !found || len(before+after) > 14*3+8 {
				t.Fatalf("%q was masked as %q", encoded, m.Mask(encoded))
			}
		}
	})
}

// A small alphabet makes overlaps and near misses common.
func TestMaskHidesExactlyTheKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.StringMatching(`[ab]{8,24}`), 1, 4).Draw(t, "keys")
		pieces := rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(keys), rapid.StringMatching(`[abc]{0,9}`)))
		text := strings.Join(pieces.Draw(t, "pieces"), "")

		uncovered := []byte(text)
		for _, key := range keys {
			for at := range text {
				if strings.HasPrefix(text[at:], key) {
					clear(uncovered[at : at+len(key)])
				}
			}
		}
		m := maskerOf(t, keys...)
		masked := m.Mask(text)
		left := strings.NewReplacer("***s.0***", "", "***s.1***", "", "***s.2***", "", "***s.3***", "").Replace(masked)
		if want := string(bytes.ReplaceAll(uncovered, []byte{0}, nil)); left != want {
			t.Fatalf("masked as %q, want only %q left", masked, want)
		}
		if got := streamed(t, m, text, rapid.IntRange(1, 30).Draw(t, "size")); got != masked {
			t.Fatalf("streamed %q, but whole %q", got, masked)
		}
	})
}

func FuzzMasker(f *testing.F) {
	f.Add("hunter22", "x hunter2", uint8(3))
	f.Add("aaaaaaaa", "aaaaaaaaaaaaa", uint8(0))
	f.Add("one line\ntwo/lines+é", "one line\r\n", uint8(7))
	f.Fuzz(func(t *testing.T, key, around string, size uint8) {
		if _, err := NewSecret(key); err != nil || len(key) > 200 || strings.Contains(key, "*") {
			t.Skip("not a key, or one that a marker could spell")
		}
		m := maskerOf(t, key)
		text := around + key + around
		masked := m.Mask(text)
		if strings.Contains(masked, key) {
			t.Fatalf("the key is still in %q", masked)
		}
		if got := streamed(t, m, text, int(size)+1); got != masked {
			t.Fatalf("streamed %q, but whole %q", got, masked)
		}
	})
}

func TestWriterPassesOrdinaryLinesAtOnce(t *testing.T) {
	var out strings.Builder
	w := maskerOf(t, "hunter22", "\nfirst line\nsecond line\n", strings.Repeat("long key ", 1000)).Writer(&out)
	for _, step := range []struct{ write, want string }{
		{"listening\n", "listening\n"},
		{"key hunter22\n", "key ***s.0***\n"},
		{"key hunt", "key "},
		{"ing\n", "hunting\n"},
		{"first line\n", ""},
		{"second line\n", "***s.1***\n"},
	} {
		out.Reset()
		if _, err := io.WriteString(w, step.write); err != nil || out.String() != step.want {
			t.Errorf("writing %q passed on %q, %v; want %q", step.write, out.String(), err, step.want)
		}
	}
}

func TestFindMarker(t *testing.T) {
	m := maskerOf(t, "hunter22", "hunter22")
	for text, want := range map[string]string{
		"a ***s.1*** b":         "***s.1***",
		"%2A%2A%2As.0%2A%2A%2A": "***s.0***",
		base64.StdEncoding.EncodeToString([]byte("TOKEN=***s.0***\n")): "***s.0***",
		"***bold.text*** hunter22":                                     "",
	} {
		if got, found := m.FindMarker([]byte(text)); got != want || found != (want != "") {
			t.Errorf("FindMarker(%q) = %q, %v; want %q", text, got, found, want)
		}
	}
}

const logLine = "2026-01-02 level=info msg=\"the token of user 1234 was refreshed\" path=/api/v1/items\n"

func TestCleanTextAllocatesNothing(t *testing.T) {
	m := maskerOf(t, "hunter22", "the token of nobody")
	text := strings.Repeat(logLine, 100)
	raw, w := []byte(text), m.Writer(io.Discard)
	if n := testing.AllocsPerRun(10, func() {
		m.Mask(text)
		m.MaskBytes(raw)
		_, _ = w.Write(raw)
	}); n != 0 {
		t.Errorf("%v allocations, want none", n)
	}
}

func tokens(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "tok_" + PublicKey{byte(i)}.Fingerprint()[7:43]
	}
	return keys
}

func BenchmarkMask(b *testing.B) {
	text := strings.Repeat(logLine, 1<<20/len(logLine))
	for name, keys := range map[string][]string{"3 keys": tokens(3), "100 keys": tokens(100), "a short key": {"hunter22"}} {
		m := maskerOf(b, keys...)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				m.Mask(text)
			}
		})
	}
}

func BenchmarkNewMasker(b *testing.B) {
	for name, keys := range map[string][]string{"3 keys": tokens(3), "100 keys": tokens(100), "the largest key": {strings.Repeat("a/b \n\"é", MaxSecretBytes/8)}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				maskerOf(b, keys...)
			}
		})
	}
}
