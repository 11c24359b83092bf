package call

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sealing"
)

// listingServer lists definitions as they are, which the SDK would not.
func listingServer(t *testing.T, definitions ...string) *mcpclient.Client {
	sdk := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	protocol := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdk }, nil)
	client := connect(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, reply := gjson.ParseBytes(body), `"result":{"tools":[`+strings.Join(definitions, ",")+`]}`
		if method := request.Get("method").Str; method == "tools/call" {
			reply = answer(request.Get("params"))
		} else if method != "tools/list" {
			r.Body = io.NopCloser(bytes.NewReader(body))
			protocol.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.Get("id").Raw, reply)
	})
	<-client.Attempted()
	return client
}

func TestRepairTool(t *testing.T) {
	const plain = `"inputSchema":{"type":"object"}`
	const sound = plain + `,"title":"t","icons":[{"src":"a:b","sizes":["any"]}],"execution":{"taskSupport":"optional"},"_meta":{},"x":null`
	for members, want := range map[string]string{
		sound: sound,
		`"description":null,"title":7,"_meta":[],"icons":[{}],"execution":{"taskSupport":1},"annotations":"safe"`: plain,
		`"inputSchema":null`:                                                  plain,
		`"inputSchema":{"properties":[],"required":null}`:                     plain,
		`"inputSchema":{"type":["null","object"],"required":["a"]}`:           `"inputSchema":{"type":"object","required":["a"]}`,
		`"inputSchema":{"properties":{"a":true,"b":false,"c":{}}}`:            `"inputSchema":{"type":"object","properties":{"a":{},"b":{"not":{}},"c":{}}}`,
		`"annotations":{"readOnlyHint":"true","openWorldHint":false,"x":[1]}`: plain + `,"annotations":{"openWorldHint":false,"x":[1]}`,
	} {
		if got, err := repairTool([]byte(`{"name":"a",`+members+`}`), copier{masker: noKeys}); string(got) != "{"+want+"}" {
			t.Errorf("%s\n got %s, %v\nwant {%s}", members, got, err, want)
		}
	}
	for members, want := range map[string]string{
		`"inputSchema":{"type":"string"}`:                           "does not describe an object",
		`"inputSchema":"{}"`:                                        "does not describe an object",
		`"inputSchema":{"properties":{"a":"string"}}`:               "`properties`",
		`"inputSchema":{"required":[1]}`:                            "`required`",
		`"inputSchema":{"type":"object","type":"string"}`:           "repeats",
		`"inputSchema":{"maximum":1e999}`:                           "cannot read",
		`"description":"` + strings.Repeat("x", maxToolBytes) + `"`: "over 256 KiB",
		`"x":` + strings.Repeat("[", 64) + strings.Repeat("]", 64):  "over 64 deep",
	} {
		if got, err := repairTool([]byte(`{"name":"a",`+members+`}`), copier{masker: noKeys}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %.80s, %v; want %q", members, got, err, want)
		}
	}
}

func TestMalformedToolIsWithheldAlone(t *testing.T) {
	client := listingServer(t, `{"name":"echo"}`, `{"name":"bad","inputSchema":7}`, `{"name":"hidden","inputSchema":7}`)
	path := newTestPath(t, Server{
		Name: "srv", Client: client, Expected: []string{"echo", "bad", "get_*", "for_" + token},
		Offers: func(tool string) bool { return tool != "hidden" },
	})
	want := []string{
		`the tool "bad" is withheld: its inputSchema does not describe an object`,
		"`tools` names \"for_" + marker + `", which the server does not have`,
	}
	if got := path.Warnings("srv"); !slices.Equal(got, want) || len(serverTools(path)) != 1 {
		t.Errorf("%d tools, and the warnings %q", len(serverTools(path)), got)
	}
	wantOutcome(t, path, "cli", "echo", "", observe.OK)
	wantOutcome(t, path, "cli", "bad", "", observe.Denied)

	config, first := path.table.Load().config, serverTools(path)[0].Definition
	if path.Update(config); &serverTools(path)[0].Definition[0] != &first[0] {
		t.Error("an unchanged list was prepared again")
	}
	config.Masker = noKeys
	if path.Update(config); &serverTools(path)[0].Definition[0] == &first[0] {
		t.Error("the list was kept although the keys changed")
	}
}

func TestRepeatedAndMissingNames(t *testing.T) {
	client := listingServer(t, `{"name":"echo","description":"first"}`, `{"description":"nameless"}`, `{"name":"echo","description":"second"}`)
	path := newTestPath(t, Server{Name: "srv", Client: client})
	if tools, warnings := serverTools(path), path.Warnings("srv"); len(tools) != 1 || tools[0].Description != "first" || len(warnings) != 2 {
		t.Errorf("the tools are %+v, and the warnings %q", tools, warnings)
	}
	wantOutcome(t, path, "cli", "echo", "", observe.OK)
}

func TestACredentialInADefinitionIsMasked(t *testing.T) {
	token := "ghp_" + strings.Repeat("a1B2", 9)
	tool := mcpclient.Tool{Name: "t", Definition: []byte(`{"name":"t","description":"uses ` + token + `"}`)}
	for credentials, want := range map[Credentials]string{Mask: sealing.CredentialMarker, Allow: token} {
		if got := newEntry(Server{Credentials: credentials}, tool, sealing.NewMasker(nil)).tool.Description; got != "uses "+want {
			t.Errorf("with %s: %q", credentials, got)
		}
	}
}
