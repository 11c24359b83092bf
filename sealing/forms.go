package sealing

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// minLineBytes is the length from which one line of a multi-line key is a secret by itself.
const minLineBytes = 16

// encodedForms returns, without repeats, the ways in which programs commonly write value.
func encodedForms(value string) []string {
	forms := []string{value}
	if strings.Contains(value, "\n") {
		unix := strings.ReplaceAll(value, "\r\n", "\n")
		forms = append(forms, unix, strings.ReplaceAll(unix, "\n", "\r\n"))
	}
	forms = distinct(append(forms, base64Forms(value)...))
	for _, form := range forms {
		if strings.IndexFunc(form, needsEscape) >= 0 {
			forms = append(forms, urlForms(form)...)
			forms = append(forms, jsonForms(form)...)
		}
	}
	digits := hex.EncodeToString([]byte(value))
	forms = append(forms, digits, strings.ToUpper(digits), wrap(digits, 60)) // xxd -p breaks its lines
	return distinct(append(forms, wrappedForms(value)...))
}

// secretLines returns the lines that give a multi-line key away when a logger
// indents or prefixes each. Lines with spaces, such as PEM's first, are boilerplate.
func secretLines(value string) []string {
	var lines []string
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= minLineBytes && !strings.Contains(line, " ") {
			lines = append(lines, line)
		}
	}
	return lines
}

// base64Forms encodes value at each of the three offsets that it can have in
// a longer text such as "user:key". A character that also takes bits from a
// neighbouring byte cannot be known, and is left off.
func base64Forms(value string) []string {
	var forms []string
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for offset := range 3 {
			padded, first, last := encodeAt(alphabet, offset, value)
			forms = append(forms, padded[first:last], padded[first:], strings.TrimRight(padded[first:], "="))
		}
	}
	// The base64 and openssl commands break their output into lines.
	known := base64.StdEncoding.EncodeToString([]byte(value))[:len(value)*8/6]
	return append(forms, wrap(known, 76), wrap(known, 64))
}

// encodeAt encodes value after offset other bytes. Only encoded[first:last] is value's alone.
func encodeAt(alphabet *base64.Encoding, offset int, value string) (encoded string, first, last int) {
	return alphabet.EncodeToString(append(make([]byte, offset), value...)), (offset*8 + 5) / 6, (offset + len(value)) * 8 / 6
}

// longestWrapped bounds the values that get a hundred more forms.
const longestWrapped = 4096

// wrappedForms covers a value anywhere in a file that was encoded in lines.
func wrappedForms(value string) (forms []string) {
	if len(value) > longestWrapped {
		return nil
	}
	for _, width := range []int{76, 64} {
		for offset := range width / 4 * 3 {
			encoded, first, last := encodeAt(base64.StdEncoding, offset, value)
			// A form that began with a character or two and a line break would make
			// a stream hold back ordinary lines.
			if width-first < 4 && last-width >= 8 {
				first = width
			}
			lines := wrap(encoded[:last], width)
			forms = append(forms, lines[first+first/width:])
		}
	}
	return forms
}

func wrap(text string, width int) string {
	var lines []string
	for line := range slices.Chunk([]byte(text), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, "\n")
}

// urlSpared lists the punctuation that each common URL encoder leaves as it is.
var urlSpared = []string{
	"~",                 // RFC 3986, Go's QueryEscape
	"~/",                // Python's quote
	"~$&+=:@",           // Go's PathEscape
	"~$&+,;=",           // Go's user information
	"~!*'()",            // JavaScript's encodeURIComponent
	"~!*'();/?:@&=+$,#", // JavaScript's encodeURI
	"*",                 // HTML forms, URLSearchParams, Java
}

func urlForms(value string) []string {
	var forms []string
	for _, spared := range urlSpared {
		for _, digits := range []string{"0123456789ABCDEF", "0123456789abcdef"} {
			var form []byte
			for _, c := range []byte(value) {
				if !needsEscape(rune(c)) || strings.IndexByte(spared, c) >= 0 {
					form = append(form, c)
				} else {
					form = append(form, '%', digits[c>>4], digits[c&15])
				}
			}
			// A URL inside another's query, such as a redirect_uri, is encoded twice.
			once := string(form)
			forms = append(forms, once, strings.ReplaceAll(once, "%20", "+"), strings.ReplaceAll(once, "%", "%25"))
		}
	}
	return forms
}

// A jsonStyle is what one encoder escapes beyond what JSON demands.
type jsonStyle struct {
	also     string // written as \uXXXX
	nonASCII bool
	slash    bool
	upper    bool
}

var jsonStyles = []jsonStyle{
	{},                             // JavaScript
	{also: "<>&\u2028\u2029"},      // Go
	{also: "<>&='\u2028\u2029"},    // Gson
	{also: "\x7f", nonASCII: true}, // Python
	{slash: true},
	{slash: true, nonASCII: true}, // PHP
	{also: "<>&'+`\"\x7f", nonASCII: true, upper: true}, // .NET
}

// jsonForms includes JSON inside a JSON string, as when a server logs a request's body.
func jsonForms(value string) []string {
	var forms []string
	for _, style := range jsonStyles {
		once := style.escape(value)
		forms = append(forms, once, style.escape(once))
	}
	return forms
}

func (s jsonStyle) escape(value string) string {
	const named, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	format := `\u%04x`
	if s.upper {
		format = `\u%04X`
	}
	var form []byte
	for _, r := range value {
		letter := strings.IndexRune(named, r)
		switch {
		case strings.ContainsRune(s.also, r), r < ' ' && letter < 0, r >= utf8.RuneSelf && s.nonASCII:
			for _, unit := range utf16.AppendRune(nil, r) {
				form = fmt.Appendf(form, format, unit)
			}
		case letter >= 0:
			form = append(form, '\\', letters[letter])
		case r == '/' && s.slash:
			form = append(form, `\/`...)
		default:
			form = utf8.AppendRune(form, r)
		}
	}
	return string(form)
}

// needsEscape reports whether any URL or JSON encoder changes r.
func needsEscape(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
	return !plain
}

func distinct(forms []string) []string {
	slices.Sort(forms)
	return slices.Compact(forms)
}
