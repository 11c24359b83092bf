package sealing

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	foreignToken = "ghp_" + strings.Repeat("aB3", 12)
	keyBody      = strings.Repeat(strings.Repeat("MIIE+v/Q", 8)+"\n", 3)
	keyStart     = keyOpening + "RSA PRIVATE KEY-----\n"
	privateKey   = keyStart + keyBody + "AB==\n-----END RSA PRIVATE KEY-----"
)

func TestMaskCredentials(t *testing.T) {
	m := maskerOf(t, "hunter22").WithCredentials()
	for text, want := range map[string]string{ // # stands for the marker, and no want for no change
		"a=" + foreignToken + "," + foreignToken + " hunter22": "a=#,# ***s.0***",
		`x\n` + foreignToken + "%20" + foreignToken:            `x\n#%20#`,
		"\x1b[32m" + foreignToken:                              "\x1b[32m#",
		"a\n" + privateKey + "\nb\n":                           "a\n#\nb\n",
		privateKey + " " + privateKey + "\n":                   "# #\n",
		`"` + strings.ReplaceAll(privateKey, "\n", `\n`) + `"`: `"#"`,
		strings.ReplaceAll(privateKey, "\n", "\r\n12:00 > "):   "#",
		keyStart + keyBody + "and so on\n":                     "#\nand so on\n",

		keyStart + "...\n-----END RSA PRIVATE KEY-----":              "",
		strings.ReplaceAll(privateKey, "PRIVATE", "PUBLIC"):          "",
		"task-0123456789abcdef0123456789abcdef01234567":              "",
		"123e4567-e89b-12d3-a456-426614174000 sk-learn ghp_short":    "",
		strings.Repeat("aB3", 30) + "_hf_" + strings.Repeat("x", 40): "",
	} {
		if want = strings.ReplaceAll(want, "#", CredentialMarker); want == "" {
			want = text
		}
		if got := m.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
		for size := 1; size <= len(text); size++ {
			if got := streamed(t, m, text, size); got != want {
				t.Fatalf("%q in writes of %d bytes: %q, want %q", text, size, got, want)
			}
		}
	}
}

func TestEveryShapeIsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, shape := range tokenShapes {
			opening := rapid.SampledFrom(strings.Fields(shape.openings)).Draw(t, "opening")
			text := "key: " + opening + rapid.StringMatching(shape.rest).Draw(t, "rest") + "\n"
			if got, count := MaskCredentials([]byte(text)); string(got) != "key: "+CredentialMarker+"\n" || count != 1 {
				t.Fatalf("%q was masked as %q", text, got)
			}
		}
	})
}

func TestEncodedNoiseIsUntouched(t *testing.T) {
	noise := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, encode := range []func([]byte) string{base64.StdEncoding.EncodeToString, base64.URLEncoding.EncodeToString, hex.EncodeToString} {
		if _, count := MaskCredentials([]byte(encode(noise))); count > 0 {
			t.Errorf("%d credentials in %.20s...", count, encode(noise))
		}
	}
}

func TestHexIsMasked(t *testing.T) {
	if got := maskerOf(t, "hunter22").Mask("0x68756e7465723232 68756E7465723232"); got != "0x***s.0*** ***s.0***" {
		t.Errorf("got %q", got)
	}
}

func TestCredentialWriterHoldsBoundedText(t *testing.T) {
	var out strings.Builder
	w := maskerOf(t).WithCredentials().Writer(&out)
	for range 10000 {
		if _, err := w.Write([]byte(foreignToken + " ")); err != nil {
			t.Fatal(err)
		}
	}
	if passed := strings.Count(out.String(), CredentialMarker); passed < 8000 || strings.Contains(out.String(), "aB3") {
		t.Errorf("%d markers passed, in %.80q", passed, out.String())
	}
}

func TestCredentialStreamEqualsWhole(t *testing.T) {
	m := maskerOf(t).WithCredentials()
	pieces := rapid.SampledFrom([]string{foreignToken, privateKey, keyStart, keyBody, "\n", " ", "-", "x", strings.Repeat("word ", 20)})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 20).Draw(t, "pieces"), "")
		if got, want := streamed(t, m, text, rapid.IntRange(1, 99).Draw(t, "size")), m.Mask(text); got != want {
			t.Fatalf("streamed %q, but whole %q", got, want)
		}
	})
}

func FuzzCredentials(f *testing.F) {
	f.Add(privateKey, uint8(3))
	f.Add(keyStart+"eyJ-AKIA sk-", uint8(0))
	m := NewMasker(nil).WithCredentials()
	f.Fuzz(func(t *testing.T, around string, size uint8) {
		if len(around) > maxHeldBytes/4 || strings.Contains(around, foreignToken) {
			t.Skip("longer than a stream holds, or it has the token inside a word")
		}
		text := around + " " + foreignToken + " " + around
		masked := m.Mask(text)
		if strings.Contains(masked, foreignToken) {
			t.Fatalf("the token is still in %q", masked)
		}
		if got := streamed(t, m, text, int(size)+1); got != masked {
			t.Fatalf("streamed %q, but whole %q", got, masked)
		}
	})
}
