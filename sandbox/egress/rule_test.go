package egress

import (
	"strings"
	"testing"
)

func allowlist(t *testing.T, lines ...string) Allowlist {
	t.Helper()
	var list Allowlist
	for _, line := range lines {
		rule, err := ParseRule(line)
		if err != nil {
			t.Fatalf("ParseRule(%q): %v", line, err)
		}
		list = append(list, rule)
	}
	return list
}

func TestRulesHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"*":                  "*",
		"*:22":               "*:22",
		" API.Example.com. ": "api.example.com",
		"*.Example.com:8443": "*.example.com:8443",
		"bücher.example":     "xn--bcher-kva.example",
		"my_db:5432":         "my_db:5432",
		"10.0.0.5:5432":      "10.0.0.5:5432",
		"::ffff:10.0.0.5":    "10.0.0.5",
		"[FD00::1]":          "fd00::1",
		"[fd00::1]:5432":     "[fd00::1]:5432",
	} {
		rules := allowlist(t, text, want)
		if got := rules[0].String(); got != want || rules[0] != rules[1] {
			t.Errorf("ParseRule(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestBadRulesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "not a host",
		"api.*.com":                  "not a host",
		"*example.com":               "not a host",
		"*.":                         "not a host",
		"*.10.0.0.1":                 "not a host",
		"a b":                        "not a host",
		"127.1":                      "not a host",
		"0x7f000001":                 "not a host",
		"https://me:hunter2@a.test/": "not a URL",
		"10.0.0.0/8":                 "range",
		"a.test:0":                   "port",
		"a.test:65536":               "port",
		"a.test:*":                   "port",
		"a.test:":                    "port",
		"169.254.1.1":                "never reached",
	} {
		_, err := ParseRule(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseRule(%q) = %v, want an error about %q", text, err, want)
		}
	}
}

func TestAllows(t *testing.T) {
	for _, test := range []struct {
		rule, host string
		port       uint16
		want       bool
	}{
		{"*", "a.test", 443, true},
		{"*", "a.test", 80, true},
		{"*", "a.test", 22, false},
		{"*", MachineHost, 80, false},
		{"*", "a.test\r\nHost: b", 80, false},
		{"*.internal", MachineHost, 80, false},
		{"a.test", "A.Test.", 443, true},
		{"a.test", "b.a.test", 443, false},
		{"a.test:5432", "a.test", 5432, true},
		{"a.test:5432", "a.test", 443, false},
		{"*.a.test", "c.b.a.test", 443, true},
		{"*.a.test", "a.test", 443, false},
		{"*.a.test", "nota.test", 443, false},
	} {
		if got := allowlist(t, test.rule).Allows(test.host, test.port); got != test.want {
			t.Errorf("%q allows %q on %d: %v", test.rule, test.host, test.port, got)
		}
	}
	if (Allowlist{}).Allows("a.test", 443) || (Allowlist{{}}).Allows("a.test", 443) {
		t.Error("an empty list or a zero rule allows a host")
	}
}
