package sealing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/crypto/nacl/box"
)

func TestSealAndOpen(t *testing.T) {
	identity, _ := newIdentity(t)
	key := Key{"github-token", secret(t, "pässword \"<1>\"\n"), []Destination{"https://api.github.com", "npm:@a/b"}}
	sealed, err := Seal(identity.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	if opened, err := identity.Open(sealed); err != nil || !reflect.DeepEqual(opened, key) {
		t.Errorf("Open = %+v, %v", opened, err)
	}
	other, _ := newIdentity(t)
	if _, err := other.Open(sealed); err == nil {
		t.Error("another dock opened the box")
	}
	sealed[len(sealed)-1] ^= 1
	for _, damaged := range []Box{sealed, sealed[:20], nil} {
		if _, err := identity.Open(damaged); err == nil {
			t.Errorf("a damaged box of %d bytes opened", len(damaged))
		}
	}
	if _, err := Seal(identity.Public(), Key{Name: "empty"}); err == nil {
		t.Error("a key with no value was sealed")
	}
}

func TestOpenChecksBoxesSealedElsewhere(t *testing.T) {
	identity, _ := newIdentity(t)
	public := [32]byte(identity.Public())
	for plain, want := range map[string]string{
		`{"version":1,"name":"k","value":"hunter22","destinations":["HTTPS://A.example:443/"]}`: "",
		`{"version":2,"name":"k","value":"hunter22"}`:                                           "format 2",
		`{"version":1,"name":"../k","value":"hunter22"}`:                                        "name",
		`{"version":1,"name":"k","value":"hunter"}`:                                             "fewer than 8",
		`{"version":1,"name":"k","value":"hunter22","destinations":["*"]}`:                      "destination",
		`hunter22`: "does not hold a key",
	} {
		sealed, err := box.SealAnonymous(nil, []byte(plain), &public, nil)
		if err != nil {
			t.Fatal(err)
		}
		key, err := identity.Open(sealed)
		if want == "" && (err != nil || !key.Allows("https://a.example") || key.Allows("http://a.example")) {
			t.Errorf("%s: %+v, %v", plain, key, err)
		}
		if want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter")) {
			t.Errorf("%s: error %v, want %q and no value", plain, err, want)
		}
	}
}

func TestNewSecretRefuses(t *testing.T) {
	for _, value := range []string{"", "1234567", "ééééééé", "1234\x005678", "12345678\xff", strings.Repeat("x", MaxSecretBytes+1)} {
		if _, err := NewSecret(value); err == nil {
			t.Errorf("%.20q was accepted", value)
		}
	}
}

func TestSecretIsNeverPrinted(t *testing.T) {
	s := secret(t, "hunter22")
	type private struct {
		value   Secret
		pointer *Secret
	}
	var out bytes.Buffer
	for _, holder := range []any{s, &s, Key{Value: s}, private{s, &s}, []private{{s, &s}}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb, holder)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", holder)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", holder)
		if err := json.NewEncoder(&out).Encode(holder); err != nil {
			t.Fatal(err)
		}
	}
	if printed := out.String(); strings.Contains(printed, "hunter22") || strings.Contains(printed, fmt.Sprintf("%x", "hunter22")) {
		t.Errorf("the secret is in %s", printed)
	}
}

func TestParseDestination(t *testing.T) {
	for written, want := range map[string]struct{ canonical, hostPort string }{
		" HTTPS://API.Example.com:443/ ":  {"https://api.example.com", "api.example.com:443"},
		"http://127.0.0.1:08080":          {"http://127.0.0.1:8080", "127.0.0.1:8080"},
		"http://My_Host:443":              {"http://my_host:443", "my_host:443"},
		"https://[0:0::1]":                {"https://[::1]", "[::1]:443"},
		"https://bücher.example":          {"https://xn--bcher-kva.example", "xn--bcher-kva.example:443"},
		"npm:@scope/server":               {"npm:@scope/server", ""},
		"pypi:MCP_Server.fetch":           {"pypi:mcp-server-fetch", ""},
		"image:registry.example:5000/a/b": {"image:registry.example:5000/a/b", ""},
	} {
		got, err := ParseDestination(written)
		hostPort, isOrigin := got.HostPort()
		if err != nil || string(got) != want.canonical || hostPort != want.hostPort || isOrigin != (hostPort != "") {
			t.Errorf("%q: %q at %q, %v; want %v", written, got, hostPort, err, want)
		}
		if u, _ := url.Parse(strings.TrimSpace(written) + "/mcp?x=1"); isOrigin && OriginOf(u) != got {
			t.Errorf("OriginOf(%s) = %s, want %s", u, OriginOf(u), got)
		}
	}
	for _, written := range []string{
		"", "example.com", "ftp://a.example", "https://", "https://*.example.com", "https://a.example/mcp", "https://a.example:0",
		"https://a.example:70000", "https://me:hunter22@a.example", "https://a.example?k=hunter22", "npm:", "npm:a@1.0.0", "pypi:a==1", "image:a:1",
	} {
		if got, err := ParseDestination(written); err == nil || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%q: %q, %v; want an error that echoes no key", written, got, err)
		}
	}
}

func TestLooksLikeCredential(t *testing.T) {
	filler := strings.Repeat("aB3", 12)
	for text, want := range map[string]bool{
		"Bearer ghp_" + filler:                          true,
		"k=Bearer%20sk-ant-api03-" + filler:             true,
		"xoxb-1234-" + filler:                           true,
		"AKIA" + strings.Repeat("A7", 8):                true,
		"-----BEGIN OPENSSH " + "PRIVATE KEY-----":      true,
		"eyJ" + filler + ".eyJ" + filler + "." + filler: true,
		"-----BEGIN PUBLIC KEY-----":                    false,
		"123e4567-e89b-12d3-a456-426614174000":          false,
		"task-" + strings.Repeat("9f", 32):              false,
		"npm_config_registry":                           false,
		"tokens start with ghp_ or sk-ant-":             false,
		filler + "==":                                   false,
	} {
		if got := LooksLikeCredential(text); got != want {
			t.Errorf("LooksLikeCredential(%q) = %v", text, got)
		}
	}
}
