package sealing

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"
)

func TestAKeyIsMaskedAnywhereInWrappedBase64(t *testing.T) {
	for _, value := range []string{"Zq8/Lm3+Xw", "Zq8/Lm3+Xw7=Rt5&Vb2?Nc9-Kd4_Hf6.Jg1!Ps0"} {
		masker := maskerOf(t, value)
		for _, width := range []int{64, 76} {
			for offset := range 130 {
				file := strings.Repeat("#", offset) + value + "\nOTHER=1\n"
				if text := wrap(base64.StdEncoding.EncodeToString([]byte(file)), width); !strings.Contains(masker.Mask(text), "***s.0***") {
					t.Fatalf("%q at %d, in lines of %d, is not masked", value, offset, width)
				}
			}
		}
	}
}

func TestAKeyIsMaskedInAURLInsideAURL(t *testing.T) {
	const value = "Zq8/Lm3+Xw7="
	if got := maskerOf(t, value).Mask(url.QueryEscape(url.QueryEscape(value))); got != "***s.0***" {
		t.Errorf("got %q", got)
	}
}
