package link

import (
	"strings"
	"testing"
)

func TestPairingCodesForgiveTyping(t *testing.T) {
	for _, typed := range []string{"7KQ1-M9VD-04TB", "7kq1m9vd04tb", " 7KQl m9ud O4TB\r\n", "7KQI–M9VD—o4TB", "\ufeff7KQ1\u00a0M9VD-04TB"} {
		if code, err := ParsePairingCode(typed); code != "7KQ1-M9VD-04TB" {
			t.Errorf("%q gave %q, %v", typed, code, err)
		}
	}
	for _, typed := range []string{"", "7KQ1-M9VD", "7KQ1-M9VD-04TBB", "7KQ1-M9*D-04TB", "7KQ1-M9é-04TB"} {
		if code, err := ParsePairingCode(typed); err == nil {
			t.Errorf("%q gave %q", typed, code)
		}
	}
	made := NewPairingCode()
	if read, _ := ParsePairingCode(string(made)); read.Digest() != made.Digest() || made.Digest() == NewPairingCode().Digest() {
		t.Errorf("%q was read as %q, or made twice", made, read)
	}
}

func TestPastedAddresses(t *testing.T) {
	pin := "#pin=" + strings.Repeat("A", 43)
	for pasted, want := range map[string]string{
		"https://console.example.com":         "https://console.example.com",
		" HTTPS://Console.Example.com:443/\n": "https://console.example.com",
		"console.example.com:7443":            "https://console.example.com:7443",
		"https://console.example.com/docks?x": "https://console.example.com",
		"'https://10.0.0.5:7443/" + pin + "'": "https://10.0.0.5:7443/" + pin,
		"http://127.0.0.1:7000":               "http://127.0.0.1:7000",
		"http://[::1]:7000":                   "http://[::1]:7000",
		"http://localhost:7000":               "http://localhost:7000",
	} {
		if got, err := ParseAddress(pasted); err != nil || got.String() != want {
			t.Errorf("%q gave %q, %v", pasted, got, err)
		}
	}
	for pasted, cause := range map[string]string{
		"":                                "looks like",
		"ftp://console.example.com":       "looks like",
		"https://me:pw@example.com":       "looks like",
		"https://example.com:99999":       "looks like",
		"http://console.example.com":      "https://",
		"http://10.0.0.5":                 "loopback",
		"http://localhost.example.com":    "loopback",
		"http://127.0.0.1/" + pin:         "no pin",
		"https://example.com/" + pin[:30]: "cut short",
		"https://example.com/#pin=":       "cut short",
	} {
		if _, err := ParseAddress(pasted); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, want %q", pasted, err, cause)
		}
	}
}
