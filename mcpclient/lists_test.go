package mcpclient

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAListIsAskedForOnlyWhenDeclaredWantedAndStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pages, undeclared, changes atomic.Int32
		var silent atomic.Bool
		c := start(t, script{
			"initialize": func(e exchange) {
				e.reply(`{"protocolVersion":"2025-06-18","capabilities":{"resources":{}},"serverInfo":{"name":"script","version":"1"}}`)
			},
			"prompts/list": func(exchange) { undeclared.Add(1) },
			"resources/list": func(e exchange) {
				switch pages.Add(1); {
				case silent.Load():
				case e.Get("params.cursor").Exists():
					e.reply(`{"resources":[{"uri":"a:2"}]}`)
				default:
					e.reply(`{"resources":[{"uri":"a:1"}],"nextCursor":"more"}`)
				}
			},
			methodCall: func(e exchange) {
				e.say(`{"jsonrpc":"2.0","method":"notifications/resources/list_changed"}`)
				e.replyText("done")
			},
		}.config())
		c.OnListChange(func() { changes.Add(1) })
		list := func(kind Kind) int {
			c.AwaitList(t.Context(), kind)
			return len(c.List(kind))
		}
		synctest.Wait()
		wantCount(t, "pages before any is wanted", int(pages.Load()), 0)
		wantCount(t, "entries", list(Resources)+list(Resources)+list(Prompts), 4)
		wantCount(t, "pages", int(pages.Load()+undeclared.Load()), 2)

		call(c, "work", "")
		list(Resources)
		synctest.Wait()
		wantCount(t, "pages after an announcement", int(pages.Load()), 4)
		wantCount(t, "real changes", int(changes.Load()), 1)

		silent.Store(true)
		call(c, "work", "")
		began := time.Now()
		wantCount(t, "entries kept", list(Resources)+list(Resources), 4)
		if waited := time.Since(began); waited != listPatience {
			t.Errorf("two lists waited %v for a silent server", waited)
		}
	})
}

func TestParamHeadersMustRepeatTheArguments(t *testing.T) {
	schema := []byte(`{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	for _, test := range []struct {
		arguments string
		header    []string
		passes    bool
	}{
		{`{"region":"eu"}`, []string{"eu"}, true}, {`{"region":"eu"}`, []string{"=?base64?ZXU=?="}, true}, {`{}`, nil, true},
		{`{"region":"eu"}`, []string{"us"}, false}, {`{"region":"eu"}`, nil, false}, {`{}`, []string{"eu"}, false},
		{`{"region":"=?base64?ZXU="}`, []string{"=?base64?ZXU="}, true}, {`{"region":"=?base64?ZXU=?="}`, []string{"=?base64?ZXU=?="}, false},
	} {
		if err := CheckParamHeaders(http.Header{"Mcp-Param-Region": test.header}, schema, []byte(test.arguments)); (err == nil) != test.passes {
			t.Errorf("%s with %q: %v", test.arguments, test.header, err)
		}
	}
}
