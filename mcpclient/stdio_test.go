package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
)

func TestProcessDiesDuringACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches atomic.Int32
		tools, config := sdkServer(&launches)
		c := start(t, config)
		reply := call(c, "drop", "")
		wantFailure(t, reply, Unknown)
		synctest.Wait()
		if status := c.Status(); status.State != Retrying || !errors.Is(status.Err, errCrash) || !errors.Is(reply.Err, errCrash) {
			t.Errorf("state %s, error %v, the call's error %v", status.State, status.Err, reply.Err)
		}
		wantText(t, call(c, "echo", `{"text":"next"}`), "next")
		wantCount(t, "runs", tools.Runs("drop"), 1)
		wantCount(t, "launches", int(launches.Load()), 2)
	})
}

func TestTimeoutCancelsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tools, config := sdkServer(new(atomic.Int32))
		config.Timeout = 7 * time.Second
		c := start(t, config)
		began := time.Now()
		reply := call(c, "hang", "")
		wantFailure(t, reply, Unknown)
		if took := time.Since(began); took != config.Timeout || !errors.Is(reply.Err, context.DeadlineExceeded) {
			t.Errorf("after %s: %v", took, reply.Err)
		}
		synctest.Wait()
		wantCount(t, "cancelled", tools.Cancelled(), 1)
		wantText(t, call(c, "echo", `{"text":"next"}`), "next")
	})
}

func TestNoiseOnStdoutGoesToTheOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const result = `{ "content":[], "big":9007199254740993, "odd":"\ud800é" }`
		var output syncBuffer
		config := script{methodCall: func(e exchange) {
			id := e.Get("id").Raw
			e.say("Server \x1b[32mready\x1b[0m\n")
			e.say(`{"level":"info","id":` + id + `,"result":{}}`)
			e.say(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"oops"}}`)
			e.say("\uFEFF\x1b[0m" + `{"jsonrpc":"2.0","id":` + id + `,"error":null,"result": ` + result + "} \r")
		}}.config()
		config.Output = &output
		if reply := call(start(t, config), "work", ""); string(reply.Result) != result {
			t.Errorf("got %s, error %v", reply.Result, reply.Err)
		}
		if want := "Server \x1b[32mready\x1b[0m\n{\"level\":\"info\",\"id\":3,\"result\":{}}\nerror: oops\n"; output.String() != want {
			t.Errorf("output: %q", output.String())
		}
	})
}

func TestBadRepliesFailOnlyTheirCall(t *testing.T) {
	huge := `{"text":"` + strings.Repeat("x", maxMessage+100_000) + `"}`
	for name, test := range map[string]struct {
		reply func(exchange)
		want  error
	}{
		"too large, id last":  {func(e exchange) { e.reply(huge) }, ErrTooLarge},
		"too large, id first": {func(e exchange) { e.say(`{"jsonrpc":"2.0","id":` + e.Get("id").Raw + `,"result":` + huge + `}`) }, ErrTooLarge},
		"not JSON":            {func(e exchange) { e.reply(`{"n":NaN}`) }, errUnreadable},
		"not an object":       {func(e exchange) { e.reply(`null`) }, errUnreadable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := start(t, script{methodCall: func(e exchange) {
					if e.Get("params.name").Str == "bad" {
						test.reply(e)
					} else {
						e.replyText("done")
					}
				}}.config())
				reply := call(c, "bad", "")
				if wantFailure(t, reply, Unknown); !errors.Is(reply.Err, test.want) {
					t.Errorf("got %v, want %v", reply.Err, test.want)
				}
				wantText(t, call(c, "work", ""), "done")
			})
		})
	}
}

func TestArgumentsArriveExactOrNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, script{methodCall: func(e exchange) { e.reply(e.Get("params.arguments").Raw) }}.config())
		if got := call(c, "work", "{\n \"id\": 9007199254740993, \"f\": 1.10, \"s\": \"\\u00e9<\"}").Result; string(got) != `{"id":9007199254740993,"f":1.10,"s":"\u00e9<"}` {
			t.Errorf("got %s", got)
		}
		for _, arguments := range []string{`[]`, `{`, `{},"name":"other"`, "{}\n{}"} {
			wantFailure(t, call(c, "work", arguments), NotSent)
		}
	})
}

func TestFullStdin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches, runs atomic.Int32
		config := localConfig(&launches, script{methodCall: func(e exchange) {
			if runs.Add(1) == 1 {
				time.Sleep(5 * time.Second)
			}
			e.replyText("done")
		}}.serve)
		config.Timeout = time.Second
		c := start(t, config)
		wantFailure(t, call(c, "work", ""), Unknown)
		wantFailure(t, call(c, "work", ""), NotSent)
		time.Sleep(5 * time.Second)
		wantText(t, call(c, "work", ""), "done")
		wantCount(t, "runs", int(runs.Load()), 2)
		wantCount(t, "launches", int(launches.Load()), 1)
	})
}

func TestHalfWrittenCallDoesNotSpoilTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches atomic.Int32
		config := localConfig(&launches, func(stdio net.Conn) { script{}.serve(slowReader{stdio}) })
		config.Timeout = time.Second
		c := start(t, config)
		wantFailure(t, call(c, "work", `{"text":"`+strings.Repeat("x", 100_000)+`"}`), Unknown)
		time.Sleep(5 * time.Second)
		wantText(t, call(c, "work", ""), "done")
		wantCount(t, "launches", int(launches.Load()), 1)
	})
}

type slowReader struct{ net.Conn }

func (r slowReader) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	if n == len(p) {
		time.Sleep(130 * time.Millisecond)
	}
	return n, err
}

func TestServerRequestsAreAnsweredOrDeclined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan gjson.Result, 1)
		c := start(t, script{
			methodCall: func(e exchange) {
				e.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":"ask","method":%s,"params":{}}`, e.Get("params.name").Raw))
				e.reply(`{"resultType":"input_required"}`)
			},
			"": func(e exchange) { answers <- e.Result },
		}.config())
		began := time.Now()
		for _, method := range []string{"ping", "roots/list", "sampling/createMessage", "elicitation/create", "new/thing"} {
			wantFailure(t, call(c, method, ""), Answered)
			if answer := <-answers; answer.Get("id").Str != "ask" || answer.Get("error").Exists() == (method == "ping") {
				t.Errorf("%s: %s", method, answer.Raw)
			}
		}
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the answers waited %s for a timer", waited)
		}
	})
}

func TestEveryStatefulRevision(t *testing.T) {
	for version, want := range map[string]State{
		"2024-11-05": Ready, "2025-03-26": Ready, "2025-06-18": Ready, "2025-11-25": Ready, "1999-01-01": Retrying,
	} {
		synctest.Test(t, func(t *testing.T) {
			c := start(t, script{"initialize": func(e exchange) { e.reply(`{"protocolVersion":"` + version + `"}`) }}.config())
			if status := c.Status(); status.State != want {
				t.Errorf("%s: %s, %v", version, status.State, status.Err)
			}
		})
	}
}

func TestStatelessServerIsFoundAndRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals atomic.Int32
		c := start(t, script{
			"initialize": func(e exchange) {
				refusals.Add(1)
				e.say(`{"jsonrpc":"2.0","id":` + e.Get("id").Raw + `,"error":{"code":-32601,"message":"no"}}`)
			},
			"server/discover": func(e exchange) { e.reply(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`) },
			methodCall: func(e exchange) {
				e.replyText(e.Get(`params._meta.io\.modelcontextprotocol/protocolVersion`).Str)
				e.stdout.(net.Conn).Close()
			},
		}.config())
		for range 2 {
			wantText(t, call(c, "work", ""), "2026-07-28")
		}
		wantCount(t, "refusals", int(refusals.Load()), 1)
	})
}

func TestListsArePagedRawAndRefreshedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const odd = `{"name":"odd","description":7,"annotations":{"readOnlyHint":true},"x":9007199254740993}`
		var lists, changes atomic.Int32
		config := script{
			"tools/list": func(e exchange) {
				if e.Get("params.cursor").Str == "two" {
					e.reply(`{"tools":[{"name":"first"},{"name":"odd"}]}`)
					return
				}
				lists.Add(1)
				e.reply(`{"tools":[` + odd + `,null,{"name":3}],"nextCursor":"two"}`)
			},
			methodCall: func(e exchange) {
				for range 100 {
					e.say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
				}
				e.replyText("done")
			},
		}.config()
		config.OnChange = func() { changes.Add(1) }
		c := start(t, config)
		if names := toolNames(c); !slices.Equal(names, []string{"", "", "first", "odd", "odd"}) {
			t.Fatalf("tools: %v", names)
		}
		if tool := c.Status().Tools[3]; string(tool.Definition) != odd || !tool.ReadOnly {
			t.Errorf("got %s, read-only %t", tool.Definition, tool.ReadOnly)
		}
		wantText(t, call(c, "work", ""), "done")
		time.Sleep(time.Minute)
		wantCount(t, "lists", int(lists.Load()), 2)
		wantCount(t, "changes", int(changes.Load()), 1)
	})
}

func TestEndlessListIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, script{"tools/list": func(e exchange) { e.reply(`{"tools":[],"nextCursor":"again"}`) }}.config())
		if err := c.Status().Err; !errors.Is(err, errLongList) {
			t.Errorf("got %v", err)
		}
	})
}
