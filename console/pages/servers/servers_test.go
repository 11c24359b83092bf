package servers_test

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sleevedock/console/store"
	"sleevedock/dock/spec/catalog"
	"sleevedock/internal/testkit/consoletest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func form(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return values
}

func notStored(t *testing.T, console *consoletest.Console, text string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(console.Dir, "*.db*"))
	if len(files) == 0 {
		t.Fatal("the console has no database to search")
	}
	for _, file := range files {
		if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte(text)) {
			t.Errorf("%s holds %q (%v)", file, text, err)
		}
	}
}

func TestEveryCatalogEntryCanBeAdded(t *testing.T) {
	console := consoletest.Start(t)
	architect := console.As(t, store.Architect)
	architect.Get("/mcp").Want(http.StatusOK, "No servers yet", "separate ClickUp user", "/mcp/readonly", "Not run with Dock")
	for _, entry := range catalog.Entries() {
		architect.Post("/mcp", form("catalog", entry.Name)).Want(http.StatusOK, "Added "+entry.Name).Lacks("differs from the catalog")
	}
	architect.Post("/mcp", form("catalog", "time")).Want(http.StatusConflict, "another server has this name", "mcp-server-time")
	console.As(t, store.Viewer).Get("/mcp").
		Want(http.StatusOK, "https://mcp.deepwiki.com/mcp", "npm:@upstash/context7-mcp@4.1.1", "github-token", "not set", "13 chosen").Lacks("/mcp/new")
}

func TestTheShortFormsWriteAServer(t *testing.T) {
	console := consoletest.Start(t)
	for want, typed := range map[string]url.Values{
		`{name: a, url: "https://example.com/mcp", headers: {Authorization: {secretRef: k, prefix: "Bearer "}}}`: form(
			"kind", "remote", "name", " a ", "url", "https://example.com/mcp", "key", "k"),
		`{name: b, command: npx, args: ["@s/p@1.0.0", "--flag", "a: b # c", "010", "null", "it's"], env: {T: {secretRef: k}}, egress: ["*.example.com", example.org]}`: form(
			"kind", "local", "name", "b", "command", "npx", "package", "@s/p@1.0.0", "args", "--flag\r\na: b # c\r\n\r\n010\r\nnull\r\nit's",
			"key", "k", "keyPlace", "T", "hosts", "*.example.com, example.org"),
		`{name: c, image: "example.com/c:1", egress: []}`: form("kind", "local", "name", "c", "command", "image", "package", "example.com/c:1"),
	} {
		page := console.As(t, store.Architect).Post("/mcp", typed).Want(http.StatusOK, "Added")
		card, err := console.Store.Server(t.Context(), strings.TrimPrefix(page.Path, "/mcp/"))
		must(t, err)
		got, _ := catalog.Parse(card.Entry)
		if wanted, _ := catalog.Parse(want); wanted == nil || !reflect.DeepEqual(got, wanted) {
			t.Errorf("got\n%s\nwant %s", card.Entry, want)
		}
	}
}

func TestAPastedKeyIsRefusedAndNotStored(t *testing.T) {
	console := consoletest.Start(t)
	architect := console.As(t, store.Architect)
	const good = "name: a\nurl: https://example.com/mcp\n"
	token := "ghp_" + strings.Repeat("a1B2c3", 6)
	card := architect.Post("/mcp", form("entry", good)).Want(http.StatusOK).Path
	for _, entry := range []string{good + "headers: {Authorization: Bearer " + token + "}", good + "# " + token} {
		architect.Post("/mcp", form("entry", entry)).Want(http.StatusUnprocessableEntity, "Line 3", "pasted key")
		architect.Post(card, form("entry", entry, "revision", "1")).Want(http.StatusUnprocessableEntity, "pasted key")
	}
	architect.Post("/mcp", form("kind", "remote", "name", "b", "url", "https://example.com?key="+token)).Want(http.StatusUnprocessableEntity, "pasted key")
	for _, value := range []string{token, "pk_48213307_Q7W2ZK9XH4B6N1RT8M3VJ5YC0DLFGAEP"} {
		architect.Post("/mcp", form("kind", "remote", "name", "b", "url", "https://example.com", "key", value)).Want(http.StatusUnprocessableEntity)
		notStored(t, console, value)
	}
}

func TestNoEditIsLost(t *testing.T) {
	console := consoletest.Start(t)
	first, second := console.As(t, store.Architect), console.As(t, store.Owner)
	at := func(host string) string { return "name: a\nurl: https://" + host + ".example.com" }
	card := first.Post("/mcp", form("entry", at("original"))).Path
	first.Post("/mcp", form("entry", "name: b\nurl: https://example.com")).Want(http.StatusOK)
	second.Get(card+"/edit").Want(http.StatusOK, `name="revision" value="1"`)

	first.Post(card, form("entry", at("first"), "revision", "1")).Want(http.StatusOK, "Saved a")
	second.Post(card, form("entry", at("second"), "revision", "1")).Want(http.StatusConflict, at("first"), at("second"), `name="revision" value="2"`)
	second.Post(card+"/remove", form("revision", "1")).Want(http.StatusConflict, "not removed")
	second.Post(card, form("entry", "name: B\nurl: https://example.com", "revision", "2")).Want(http.StatusConflict, "another server has this name")
	second.Get(card).Want(http.StatusOK, at("first"))

	first.Post(card+"/remove", form("revision", "2")).Want(http.StatusOK, "Removed a")
	second.Post(card, form("entry", at("second"), "revision", "2")).Want(http.StatusConflict, "someone removed", at("second"))
	second.Get(card).Want(http.StatusNotFound)
}
