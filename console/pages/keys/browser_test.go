package keys_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/sealing"
)

// A recorder stands before a console, and keeps every request whole.
type recorder struct {
	url      string
	mu       sync.Mutex
	requests []string
}

func record(t *testing.T, console *consoletest.Console) *recorder {
	target, err := url.Parse(console.URL)
	must(t, err)
	r, proxy := &recorder{}, httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		whole, _ := httputil.DumpRequest(request, true)
		r.mu.Lock()
		r.requests = append(r.requests, string(whole))
		r.mu.Unlock()
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *recorder) count(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(strings.Join(r.requests, "\n"), text)
}

func submit(t *testing.T, tab context.Context, value, wantFault string) {
	t.Helper()
	quoted, _ := json.Marshal(value)
	must(t, chromedp.Do(tab, chromedp.WaitEnabled("#key-seal")))
	_, err := chromedp.Run(tab, chromedp.Evaluate[string](`document.getElementById("key-value").value = `+string(quoted)))
	must(t, err)
	must(t, chromedp.Do(tab, chromedp.Click("#key-seal")))
	if wantFault == "" {
		must(t, chromedp.Do(tab, chromedp.WaitVisible("[data-live]")))
		return
	}
	if fault, err := chromedp.Run(tab, chromedp.Text("#key-fault", chromedp.NodeVisible)); err != nil || !strings.Contains(fault, wantFault) {
		t.Fatalf("the form says %q (%v), want %q", fault, err, wantFault)
	}
}

func TestTheBrowserSealsAndSendsNoValue(t *testing.T) {
	const canary = "canaryD41f7c9e2b"
	const value = canary + " \"quoted\" \\ 🔑\nsecond line"
	console := consoletest.Start(t)
	attic, cellar := pair(t, console, "attic"), pair(t, console, "cellar")
	wire := record(t, console)
	tab := console.Browser(t, store.Architect)
	do := func(steps ...chromedp.Action[chromedp.Void]) { t.Helper(); must(t, chromedp.Do(tab, steps...)) }
	holds := func(value string, destinations ...sealing.Destination) {
		t.Helper()
		docktest.Eventually(t, "the dock holds the key", func() bool {
			key, _ := attic.Key("anthropic-key")
			return key.Value.Reveal() == value && slices.Equal(key.Destinations, destinations)
		})
		awaitStanding(t, console, "anthropic-key", store.KeyCurrent, store.KeyMissing)
	}

	do(chromedp.Navigate(wire.url+"/keys/set"), chromedp.WaitEnabled("#key-seal"),
		chromedp.SendKeys("#key-name", "anthropic-key"), chromedp.Click(fmt.Sprintf("input[value=%q]", cellar.ID)))
	submit(t, tab, "", "Paste the key's value")
	submit(t, tab, "🔑🔑🔑🔑🔑🔑🔑", "fewer than 8")
	submit(t, tab, " "+value+"\n", "")
	holds(value, "https://api.anthropic.com")
	if _, held := cellar.Key("anthropic-key"); held {
		t.Error("a dock that was not ticked got the key")
	}

	edit := chromedp.Navigate(wire.url + "/keys/set?name=anthropic-key")
	do(edit)
	submit(t, tab, "", "")
	do(edit, chromedp.SetValue("#key-destinations", "https://example.com/path"))
	submit(t, tab, "", "paste the value again")
	submit(t, tab, canary, "write https://example.com")
	do(chromedp.SetValue("#key-destinations", "https://example.com/"+canary))
	submit(t, tab, canary, "also in the name or the destinations")
	if sent := wire.count(`"boxes"`); sent != 1 {
		t.Errorf("%d keys were sent, want only the first", sent)
	}
	do(chromedp.SetValue("#key-destinations", "HTTPS://Example.com:443/, npm:server"))
	submit(t, tab, canary, "")
	holds(canary, "https://example.com", "npm:server")

	// With no script, even a form that is forced to submit sends nothing.
	_, err := chromedp.Call(tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	must(t, err)
	do(edit)
	inert, err := chromedp.Run(tab, chromedp.Evaluate[bool](fmt.Sprintf(`{
		const form = document.getElementById("key-form"), value = document.getElementById("key-value");
		value.value = %q;
		form.submit();
		value.disabled && document.getElementById("key-seal").disabled && form.method === "dialog" && !form.querySelector("[name]");
	}`, canary)))
	if err != nil || !inert {
		t.Errorf("the form works without its script (%v)", err)
	}
	do(chromedp.Navigate(wire.url + "/keys"))

	for _, form := range []string{canary, base64.StdEncoding.EncodeToString([]byte(canary))[:20]} {
		if wire.count(form) > 0 {
			t.Errorf("a request held %s", form)
		}
	}
	console.As(t, store.Owner).Get("/audit").Want(http.StatusOK, "anthropic-key on attic").Lacks(canary)
}

// The script runs in a data: page, which is no secure context and so has no WebCrypto.
func TestTheScriptAgreesWithGoWithoutASecureContext(t *testing.T) {
	module := func(path string, replacements ...string) string {
		source, err := os.ReadFile(path)
		must(t, err)
		return "data:text/javascript;base64," + base64.StdEncoding.EncodeToString([]byte(strings.NewReplacer(replacements...).Replace(string(source))))
	}
	identity, err := sealing.OpenIdentity(filepath.Join(t.TempDir(), "identity"))
	must(t, err)
	most := sealing.MaxSecretBytes
	values := []string{"1234567", "12345678", "🔑🔑🔑🔑🔑🔑🔑", "🔑🔑🔑🔑🔑🔑🔑🔑", "nul \x00 inside", "</script>\u2028\"\\\r\n\x01",
		strings.Repeat("\x01", most), strings.Repeat("a", most+1), strings.Repeat("é", most/2), strings.Repeat("é", most/2+1)}
	input, err := json.Marshal([]any{module("seal.js", "./noble.js", module("noble/noble.js")), identity.Public(), values})
	must(t, err)

	tab := consoletest.NewBrowser(t)
	must(t, chromedp.Do(tab, chromedp.Navigate("data:text/html,")))
	boxes, err := chromedp.Run(tab, chromedp.Evaluate[[]string](`(async ([url, publicKey, values]) => {
		if (isSecureContext || crypto.subtle) throw new Error("this is a secure context");
		const { checkValue, seal } = await import(url);
		return [...values, "half of a pair \ud83d"].map((value) => {
			try { checkValue(value); } catch { return ""; }
			return seal(publicKey, { name: "k", value, destinations: ["npm:server"] });
		});
	})(`+string(input)+`)`, chromedp.EvalAwaitPromise))
	must(t, err)
	for i, value := range append(values, "half of a pair \xed\xa0\xbd") {
		if _, err := sealing.NewSecret(value); (err != nil) != (boxes[i] == "") {
			t.Errorf("value %d: Go says %v, and the script disagrees", i, err)
		} else if err == nil {
			box, err := base64.StdEncoding.DecodeString(boxes[i])
			must(t, err)
			if key, err := identity.Open(box); err != nil || key.Value.Reveal() != value {
				t.Errorf("value %d did not survive: %v", i, err)
			}
		}
	}
}
