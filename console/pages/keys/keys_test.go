package keys_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sleevedock/console/client"
	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/sealing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T, console *consoletest.Console, name string) *docktest.Dock {
	return docktest.Pair(t, console.URL, console.Fleet, name)
}

func awaitStanding(t *testing.T, console *consoletest.Console, name string, want ...store.Standing) {
	t.Helper()
	docktest.Eventually(t, name+" stands as it should", func() bool {
		keys, err := console.Store.Keys(t.Context())
		must(t, err)
		return slices.ContainsFunc(keys, func(key store.Key) bool {
			return key.Name == name && slices.EqualFunc(key.Docks, want, func(on store.KeyOnDock, want store.Standing) bool { return on.Standing == want })
		})
	})
}

func postJSON(t *testing.T, console *consoletest.Console, path string, content any) consoletest.Page {
	body, err := json.Marshal(content)
	must(t, err)
	request, err := http.NewRequest(http.MethodPost, console.URL+path, bytes.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	return console.As(t, store.Architect).Do(request)
}

func setKey(t *testing.T, console *consoletest.Console, name string, to sealing.Destination, docks ...*docktest.Dock) {
	value, err := sealing.NewSecret("a value for " + name)
	must(t, err)
	sealed := client.SealedKey{Name: name, Boxes: map[string]sealing.Box{}}
	for _, dock := range docks {
		sealed.Boxes[dock.ID], err = sealing.Seal(dock.Identity.Public(), sealing.Key{Name: name, Value: value, Destinations: []sealing.Destination{to}})
		must(t, err)
	}
	postJSON(t, console, "/keys", sealed).Want(http.StatusOK, "Sealed "+name)
}

const triage = `
model: { provider: anthropic, name: any, key: { secretRef: model-key } }
mcpServers:
  - { name: tracker, url: "https://tracker.example.com/mcp", headers: { Authorization: { secretRef: tracker-token } } }
  - name: notes
    command: npx
    args: ["@team/notes@1.0.0"]
    env: { TOKEN: { secretRef: notes-token } }
    egress: [api.example.com, "db.example.com:5432", "*.cdn.example.com"]
`

func applyTriage(t *testing.T, console *consoletest.Console, dockIDs ...string) {
	version, err := console.Store.SaveSpec(t.Context(), store.SpecVersion{Name: "triage", Source: triage}, 0)
	must(t, err)
	_, err = console.Store.PlaceSpec(t.Context(), "triage", store.Placement{Version: version, Add: dockIDs})
	must(t, err)
	console.Fleet.Changed()
}

func TestThePageSaysHowEachKeyStands(t *testing.T) {
	console := consoletest.Start(t)
	viewer := console.As(t, store.Viewer)
	viewer.Get("/keys").Want(http.StatusOK, "Pair a dock first")
	attic, cellar := pair(t, console, "attic"), pair(t, console, "cellar")
	applyTriage(t, console, attic.ID, cellar.ID)
	viewer.Get("/keys").Want(http.StatusOK, "Needed, and not set", "model-key", "tracker-token", "notes-token").Lacks("/keys/set")

	const name, origin = "tracker-token", "https://tracker.example.com"
	setKey(t, console, name, origin, attic)
	awaitStanding(t, console, name, store.KeyCurrent, store.KeyMissing)
	viewer.Get("/keys/list").Want(http.StatusOK, origin, "A stack there needs it").Lacks("Not sealed for")

	setKey(t, console, name, origin, cellar)
	awaitStanding(t, console, name, store.KeyOld, store.KeyCurrent)
	viewer.Get("/keys").Want(http.StatusOK, "Holds an old value").Lacks("401")

	cellar.SetStatus(func(status *link.Status) { status.Stacks[0].Servers[0].RejectedKey = name })
	awaitStanding(t, console, name, store.KeyOld, store.KeyRejected)
	viewer.Get("/keys").Want(http.StatusOK, "rejected (HTTP 401)")

	console.As(t, store.Architect).Post("/keys/remove", url.Values{"name": {name}}).Want(http.StatusOK, "Removed "+name).Lacks("401")
	docktest.Eventually(t, "the docks have deleted it", func() bool {
		_, inAttic := attic.Key(name)
		_, inCellar := cellar.Key(name)
		return !inAttic && !inCellar
	})
}

func TestDestinationsArePrefilled(t *testing.T) {
	console := consoletest.Start(t)
	attic := pair(t, console, "attic")
	applyTriage(t, console, attic.ID)
	prefills := func(name, want string) consoletest.Page {
		t.Helper()
		return console.As(t, store.Architect).Get("/keys/set?name="+name).Want(http.StatusOK, ">"+want+"</textarea>")
	}
	prefills("model-key", "https://api.anthropic.com")
	prefills("openai-key", "https://api.openai.com")
	prefills("notes-token", "npm:@team/notes\nhttps://api.example.com\nhttps://db.example.com:5432")
	prefills("clickup-token", "https://mcp.clickup.com").Want(http.StatusOK, "every workspace")

	// A spec that points a stored key elsewhere gets a warning, and no place in its next value.
	setKey(t, console, "tracker-token", "https://real.example.com", attic)
	awaitStanding(t, console, "tracker-token", store.KeyCurrent)
	prefills("tracker-token", "https://real.example.com").Want(http.StatusOK, "would also send it to <code>https://tracker.example.com")
}

func TestBadKeysAreRefused(t *testing.T) {
	console := consoletest.Start(t)
	attic := pair(t, console, "attic")
	setKey(t, console, "taken", "https://example.com", attic)
	type fields = map[string]any
	box := make([]byte, 100)
	for _, c := range []struct {
		path   string
		body   fields
		status int
		says   string
	}{
		{"/keys/check", fields{"name": "k", "destinations": " \n"}, 422, "destinations"},
		{"/keys/check", fields{"name": "k", "destinations": "npm:a https://*.example.com"}, 422, "Destination 2"},
		{"/keys/check", fields{"name": "two words", "destinations": "npm:a"}, 422, "1 to 64"},
		{"/keys/check", fields{"name": "taken", "destinations": "npm:a"}, 409, "already set"},
		{"/keys", fields{"name": "k", "value": "in the clear"}, 422, "never a value"},
		{"/keys", fields{"name": "k", "boxes": fields{attic.ID: box[:20]}}, 422, "not a sealed key"},
		{"/keys", fields{"name": "k", "boxes": fields{attic.ID: box, "gone": box}}, 409, "no longer paired"},
		{"/keys", fields{"name": "", "boxes": fields{attic.ID: box}}, 422, "1 to 64"},
	} {
		postJSON(t, console, c.path, c.body).Want(c.status, c.says)
	}
	if keys, err := console.Store.Keys(t.Context()); err != nil || len(keys) != 1 {
		t.Errorf("the store has %v (%v)", keys, err)
	}
}

// testdata/libsodium.py made these boxes, by calling crypto_box_seal in Debian 12's libsodium through ctypes.
func TestBoxesMadeByLibsodiumOpen(t *testing.T) {
	data, err := os.ReadFile("testdata/libsodium.json")
	must(t, err)
	var fixture struct {
		Identity json.RawMessage
		Keys     []struct {
			Name, Value  string
			Destinations []sealing.Destination
			Box          sealing.Box
		}
	}
	must(t, json.Unmarshal(data, &fixture))
	path := filepath.Join(t.TempDir(), "identity")
	must(t, os.WriteFile(path, fixture.Identity, 0o600))
	identity, err := sealing.OpenIdentity(path)
	must(t, err)
	if len(fixture.Keys) == 0 {
		t.Fatal("the fixture has no keys")
	}
	for _, want := range fixture.Keys {
		key, err := identity.Open(want.Box)
		if err != nil || key.Name != want.Name || key.Value.Reveal() != want.Value || !slices.Equal(key.Destinations, want.Destinations) {
			t.Errorf("%s opened as %+v (%v)", want.Name, key, err)
		}
	}
}
