package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressExtendsTheTimeoutUpToACeiling(t *testing.T) {
	for steps, want := range map[int]struct {
		delivery Delivery
		reports  int
		took     time.Duration
	}{5: {Answered, 5, 225 * time.Second}, 14: {Unknown, 13, 10 * time.Minute}} {
		synctest.Test(t, func(t *testing.T) {
			c := start(t, script{methodCall: func(e exchange) {
				for step := range steps {
					time.Sleep(45 * time.Second)
					e.say(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"total":20,"message":"busy"}}`,
						e.Get("params._meta.progressToken").Raw, step))
				}
				e.replyText("done")
			}}.config())
			var reports []Progress
			began := time.Now()
			reply := c.Call(t.Context(), Call{Tool: "work", OnProgress: func(p Progress) { reports = append(reports, p) }})
			if reply.Delivery != want.delivery || time.Since(began) != want.took || len(reports) != want.reports || reports[1] != (Progress{1, 20, "busy"}) {
				t.Errorf("%v after %s, error %v, reports %v", reply.Delivery, time.Since(began), reply.Err, reports)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestCallsInFlightAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, script{methodCall: func(e exchange) {
			if e.Get("params.name").Str == "work" {
				e.replyText("done")
			}
		}}.config())
		var calls sync.WaitGroup
		for range maxCalls {
			calls.Go(func() { wantFailure(t, call(c, "hang", ""), Unknown) })
		}
		synctest.Wait()
		if reply := call(c, "work", ""); reply.Delivery != NotSent || !errors.Is(reply.Err, ErrBusy) {
			t.Errorf("got %v, error %v", reply.Delivery, reply.Err)
		}
		calls.Wait()
		wantText(t, call(c, "work", ""), "done")
	})
}

func TestNestingIsCapped(t *testing.T) {
	nested := func(depth int) string {
		return `{"s":"\"[[{{","a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	synctest.Test(t, func(t *testing.T) {
		c := start(t, script{methodCall: func(e exchange) { e.reply(nested(int(e.Get("params.name").Int()))) }}.config())
		wantFailure(t, call(c, "2", nested(maxDepth+1)), NotSent)
		for _, depth := range []int{maxDepth + 1, 100_000} {
			if reply := call(c, fmt.Sprint(depth), ""); reply.Delivery != Unknown || !errors.Is(reply.Err, ErrTooDeep) {
				t.Errorf("depth %d: %v, error %v", depth, reply.Delivery, reply.Err)
			}
		}
		if reply := call(c, fmt.Sprint(maxDepth), nested(maxDepth)); string(reply.Result) != nested(maxDepth) {
			t.Errorf("at the limit: %v", reply.Err)
		}
	})
}

func TestEveryRequestOfAFloodIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood = 5000
		var answers atomic.Int32
		c := start(t, script{
			methodCall: func(e exchange) {
				for i := range flood / 2 {
					e.say(fmt.Sprintf(`[{"jsonrpc":"2.0","id":%d,"method":"ping"}, {"jsonrpc":"2.0","id":"%[1]d","method":"roots/list"}]`, i))
				}
				e.say(`[{"jsonrpc":"2.0","id":` + e.Get("id").Raw + `,"result":{"content":[{"text":"done"}]}}]`)
			},
			"": func(exchange) { answers.Add(1) },
		}.config())
		wantText(t, call(c, "work", ""), "done")
		synctest.Wait()
		wantCount(t, "answers", int(answers.Load()), flood)
	})
}

func TestServerThatTakesNoAnswersIsRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, script{methodCall: func(e exchange) {
			for range 2 * (answerers + maxOwed>>20) {
				e.say(`{"jsonrpc":"2.0","method":"ping","id":"` + strings.Repeat("x", 1<<20) + `"}`)
			}
		}}.config())
		wantFailure(t, call(c, "work", ""), Unknown)
		synctest.Wait()
		if err := c.Status().Err; !errors.Is(err, errFlood) {
			t.Errorf("got %v", err)
		}
	})
}

func TestHungServerIsRestartedUnderSteadyTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches atomic.Int32
		c := start(t, localConfig(&launches, func(stdio net.Conn) {
			script{methodCall: func(e exchange) {
				if launches.Load() == 1 {
					_, _ = io.Copy(io.Discard, stdio)
				}
				e.replyText("done")
			}}.serve(stdio)
		}))
		var calls sync.WaitGroup
		for range 15 {
			calls.Go(func() { call(c, "work", "") })
			time.Sleep(14 * time.Second)
		}
		wantText(t, call(c, "work", ""), "done")
		calls.Wait()
		wantCount(t, "launches", int(launches.Load()), 2)
	})
}

func TestSingleThreadedServerMayUseItsWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := script{methodCall: func(e exchange) {
			time.Sleep(19 * time.Minute)
			e.replyText("done")
		}}.config()
		config.Timeout = 20 * time.Minute
		wantText(t, call(start(t, config), "work", ""), "done")
	})
}

func TestKnownToolsStandUntilAListAndAListUntilTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lists atomic.Int32
		config := script{
			"tools/list": func(e exchange) {
				if lists.Add(1) == 2 {
					e.reply(`{"tools":7}`)
				} else {
					e.reply(`{"tools":[{"name":"work"}]}`)
				}
			},
			methodCall: func(e exchange) {
				e.replyText("done")
				for range 100 {
					e.say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
					time.Sleep(10 * time.Millisecond)
				}
			},
		}.config()
		config.Known = []json.RawMessage{[]byte(`{"name":"old"}`), []byte(`{"name":"elder"}`)}
		launch := config.Launch
		config.Launch = func(ctx context.Context) (Process, error) {
			time.Sleep(time.Second)
			return launch(ctx)
		}
		c := Start(config)
		defer c.Close(t.Context())
		want := func(listed, failed bool, names ...string) {
			t.Helper()
			if s := c.Status(); s.Listed != listed || (s.ListErr != nil) != failed || !slices.Equal(toolNames(c), names) {
				t.Errorf("listed %t, error %v, tools %v", s.Listed, s.ListErr, toolNames(c))
			}
		}
		want(false, false, "elder", "old")
		wantText(t, call(c, "work", ""), "done")
		time.Sleep(5 * time.Second)
		want(true, true, "work")
		wantCount(t, "lists", int(lists.Load()), 2)
		time.Sleep(probeInterval)
		want(true, false, "work")
	})
}

func BenchmarkLocalCall(b *testing.B) {
	c := Start(script{}.config())
	defer c.Close(b.Context())
	b.ReportAllocs()
	for b.Loop() {
		if reply := call(c, "work", `{"text":"hi"}`); reply.Err != nil {
			b.Fatal(reply.Err)
		}
	}
}
