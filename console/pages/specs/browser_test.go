package specs_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/docktest"
)

func TestWritingASpecInABrowser(t *testing.T) {
	m := newTeam(t)
	dock := m.pair("attic")
	dock.Answer(func(a *docktest.Answers) {
		a.Test = func(link.TestRequest) (link.TestResult, error) {
			return link.TestResult{Tools: []link.Tool{{Name: "read", Tokens: 1200, ReadOnly: true}, {Name: "write", Tokens: 300}}}, nil
		}
	})
	must(m.Store.AddServer(t.Context(), store.ServerCard{Name: "wiki", Entry: "name: wiki\nurl: https://wiki.example\n"}))
	ctx := m.Browser(t, store.Architect)
	do := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		if err := chromedp.Do(ctx, steps...); err != nil {
			t.Fatal(err)
		}
	}
	press := func(button string) {
		must(chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(`button[value="`+button+`"]`))))
	}
	read := func(script string) string { return must(chromedp.Run(ctx, chromedp.Evaluate[string](script))) }

	do(chromedp.Navigate(m.URL+"/specs/_new"), chromedp.Focus(chromedp.CSS(`[name="stack.name"]`)), chromedp.KeyEvent("triage"),
		chromedp.Focus(chromedp.CSS(`[name="stack.instructions"]`)), chromedp.KeyEvent("One.\rTwo."))
	press("add")
	press("tools:0")
	do(chromedp.Click(chromedp.CSS(`[data-tick="reads"]`)))
	wantText(t, read(`document.querySelector("output").textContent`), "1 of 2 ticked, about 1,200 tokens on every turn")
	press("yaml")
	const want = "name: triage\ninstructions: |\n  One.\n  Two.\nmcpServers:\n  - name: wiki # from the MCP card wiki, revision 1\n    url: https://wiki.example\n    tools: [read]\n"
	wantText(t, read(`source.value`), want)

	read(`source.value += "colour: x\n"`)
	press("apply")
	do(chromedp.Click(chromedp.CSS(`[data-line]`)))
	wantText(t, read(`source.value.slice(source.selectionStart, source.selectionEnd) + document.querySelector(".gutter .bad").textContent`), "colour: x9")
	do(chromedp.KeyEvent("# mended"))
	press("form")
	press("apply")
	must(chromedp.Run(ctx, chromedp.Poll[bool](`document.querySelector("[data-live]").textContent.includes("1, the newest")`)))
	wantText(t, strings.TrimSuffix(string(given(dock).Source), "# mended\n"), want)
}
