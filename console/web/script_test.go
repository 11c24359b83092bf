package web_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/internal/testkit/consoletest"
)

var scriptPages = web.Templates(fstest.MapFS{"page.html": {Data: []byte(`
{{define "content"}}
<form method="post" action="/echo" data-target="#result">
  <input name="text" value="&lt;b&gt;">
  <button id="echo" name="action" value="echo" data-busy="Working">Echo</button>
  <button id="refuse" formaction="/refuse">Refuse</button>
  <button id="ask" name="action" value="asked" data-confirm="Sure?">Ask</button>
</form>
<div id="result"></div>
<div data-live="/live">{{template "live" "first"}}</div>
{{end}}
{{define "echo"}}<p id="{{index . 0}}">{{index . 1}}</p>{{end}}
{{define "live"}}<p id="{{.}}">{{.}}</p><details id="fold"><summary>More</summary>Text</details>{{end}}`)}})

func TestTheSharedScript(t *testing.T) {
	site, err := web.New(nil, &url.URL{Scheme: "http", Host: "localhost"}, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	var posts atomic.Int32
	var changed atomic.Bool
	site.Handle("GET /{$}", store.Public, func(r *web.Request) error { return r.Render(scriptPages, "page.html", "Page", nil) })
	site.Handle("GET /live", store.Public, func(r *web.Request) error {
		return r.Fragment(scriptPages, "page.html", "live", map[bool]string{false: "first", true: "second"}[changed.Load()])
	})
	site.Handle("POST /refuse", store.Public, func(r *web.Request) error { return web.Refuse(http.StatusConflict, r.Field("text")) })
	site.Handle("POST /echo", store.Public, func(r *web.Request) error {
		posts.Add(1)
		return r.Fragment(scriptPages, "page.html", "echo", []string{r.Field("action") + "ed", r.Field("text")})
	})
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)
	tab := consoletest.NewBrowser(t)

	do(t, tab, chromedp.Navigate(server.URL))
	holds(t, tab, `(window.confirm = () => false, true)`)
	do(t, tab, click("#ask"), click("#echo"), visible("#echoed"), visible("#echo:not([aria-busy])"))
	holds(t, tab, `echoed.textContent === "<b>" && echo.textContent === "Echo"`)
	if n := posts.Load(); n != 1 {
		t.Errorf("%d posts arrived, though one of the two was not confirmed", n)
	}
	do(t, tab, click("#refuse"), visible("#result .bad"))
	holds(t, tab, `result.textContent === "<b>"`)

	do(t, tab, click("summary"))
	changed.Store(true)
	do(t, tab, visible("#second"))
	holds(t, tab, `fold.open && document.activeElement.matches("summary")`)
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func visible(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.WaitVisible(chromedp.CSS(selector))
}

func do(t *testing.T, tab context.Context, actions ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(tab, actions...); err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, tab context.Context, expression string) {
	t.Helper()
	if ok, err := chromedp.Run(tab, chromedp.Evaluate[bool](expression)); !ok || err != nil {
		t.Fatalf("%s is %v (%v)", expression, ok, err)
	}
}
