package catalog

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEveryEntryIsValidPinnedAndHonestAboutItsNeeds(t *testing.T) {
	var names []string
	for _, entry := range Entries() {
		names = append(names, entry.Name)
		// An unpinned package is a warning.
		server, problems := Parse(entry.Server)
		if len(problems) > 0 || entry.Summary == "" || Clean(entry.Server) != entry.Server {
			t.Fatalf("%+v: %s", entry, problems)
		}
		if takesKey := len(server.KeyUses()) > 0; takesKey != (entry.Token != nil) {
			t.Errorf("%s: takes a key: %t, but its token is %v", entry.Name, takesKey, entry.Token)
		}
		if token := entry.Token; token != nil && (!strings.HasPrefix(token.Page, "https://") || token.Power == "") {
			t.Errorf("%s: the token is %+v", entry.Name, token)
		}
		var hosts []string
		if server.Remote != nil {
			hosts = append(hosts, server.Remote.URL.Host)
		} else {
			for _, rule := range server.Local.Egress {
				hosts = append(hosts, rule.String())
			}
		}
		if !slices.Equal(hosts, entry.Hosts) {
			t.Errorf("%s reaches %q, and says %q", entry.Name, hosts, entry.Hosts)
		}
		if server.Remote != nil && entry.Tried {
			t.Errorf("%s is hosted, and no test reaches a hosted server", entry.Name)
		}
	}
	if want := "deepwiki context7 github clickup fetch time thinking memory files"; strings.Join(names, " ") != want {
		t.Errorf("the catalog is %q", names)
	}
}

func TestAnNPMEntryIsTriedExactlyIfTheIntegrationTestsRunIt(t *testing.T) {
	run, err := os.ReadFile("../../../integration/testdata/servers.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range Entries() {
		if server, _ := Parse(entry.Server); server.Local != nil && server.Local.Command.Package.Ecosystem == "npm" {
			if pin := server.Local.Command.Package.String(); entry.Tried != strings.Contains(string(run), `"`+pin+`"`) {
				t.Errorf("%s says tried: %t", pin, entry.Tried)
			}
		}
	}
}

func TestClickUpStartsWithThirteenTools(t *testing.T) {
	server, _ := Parse(Find("clickup").Server)
	if len(server.Tools) != 13 || !server.Offers("clickup_create_task") || server.Offers("clickup_delete_task") {
		t.Errorf("its tools are %q", server.Tools)
	}
}

func TestAServerMeansTheSameHoweverItIsPasted(t *testing.T) {
	want, _ := Parse("name: a\nurl: https://example.com/mcp\ntools:\n  - b\n")
	for _, pasted := range []string{
		"\ufeffname: a\r\nurl: https://example.com/mcp\r\ntools:\r\n  - b",
		"\n# ours\n  - name: a\n    url: https://example.com/mcp\n    tools:\n      - b\n\n",
		"    name: a\n    url: https://example.com/mcp\n    tools: [b]\n",
		"{\n  \"name\": \"a\",\n  \"url\": \"https://example.com/mcp\",\n  \"tools\": [\"b\"]\n}",
	} {
		if got, problems := Parse(pasted); want == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v: %s", pasted, got, problems)
		}
	}
}

func TestProblemsAreCountedFromTheServer(t *testing.T) {
	server, problems := Parse("name: a\nurl: https://example.com\ntimeout: soon\n")
	if server != nil || len(problems) != 1 || problems[0].Line != 3 || problems[0].Field != "timeout" {
		t.Errorf("got %v: %s", server, problems)
	}
}

func TestOnlyOneServerIsAServer(t *testing.T) {
	const one = "name: a\nurl: https://example.com\n"
	for _, text := range []string{"", "# nothing", "null", "[]", one + "instructions: hi", one + "\rmodel: {}", one + "---\n" + one,
		"- name: a\n  url: https://example.com\n- name: b\n  url: https://example.com"} {
		if server, problems := Parse(text); server != nil || !problems.HasErrors() {
			t.Errorf("%q gave %+v", text, server)
		}
	}
}
