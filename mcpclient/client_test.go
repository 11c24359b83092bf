package mcpclient

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsWaitForOneSlowLaunch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches atomic.Int32
		tools, config := sdkServer(&launches)
		launch := config.Launch
		config.Launch = func(ctx context.Context) (Process, error) {
			time.Sleep(5*time.Minute + 30*time.Second)
			return launch(ctx)
		}
		c := Start(config)
		defer c.Close(t.Context())
		wantFailure(t, call(c, "echo", ""), NotSent)
		time.Sleep(4 * time.Minute)
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() { wantText(t, call(c, "echo", `{"text":"hi"}`), "hi") })
		}
		calls.Wait()
		wantCount(t, "runs", tools.Runs("echo"), 50)
		wantCount(t, "launches", int(launches.Load()), 1)
	})
}

// wantPace checks how many attempts the next stretch of time brings.
func wantPace(t *testing.T, attempts *atomic.Int32, period time.Duration, least, most int32) {
	t.Helper()
	attempts.Store(0)
	time.Sleep(period)
	if got := attempts.Load(); got < least || got > most {
		t.Errorf("%d attempts in %s, want %d to %d", got, period, least, most)
	}
}

func TestCrashLoopBacksOffAndNeverGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches atomic.Int32
		c := start(t, localConfig(&launches, func(stdio net.Conn) {
			_ = stdio.SetReadDeadline(time.Now().Add(time.Millisecond))
			script{}.serve(stdio)
		}))
		wantPace(t, &launches, 300*time.Millisecond, 1, 1)
		wantPace(t, &launches, 5*time.Minute, 8, 13)
		wantPace(t, &launches, time.Hour, 55, 66)
		eventually(t, "Retrying", func() bool { return errors.Is(c.Status().Err, errCrash) })
	})
}

func TestRemoteServerThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dials atomic.Int32
		errDown := errors.New("connection refused")
		c := start(t, Config{AutoReconnect: true, Remote: &Remote{
			URL: &url.URL{Scheme: "http", Host: "127.0.0.1"},
			Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
				dials.Add(1)
				return nil, errDown
			}},
		}})
		// An attempt dials twice: for server/discover and for initialize.
		wantPace(t, &dials, 10*time.Second, 2*3, 2*3)
		time.Sleep(24 * time.Hour)
		wantPace(t, &dials, time.Hour, 2*55, 2*66)

		dials.Store(0)
		began := time.Now()
		reply := call(c, "echo", "")
		wantFailure(t, reply, NotSent)
		if !errors.Is(reply.Err, errDown) || time.Since(began) != 0 {
			t.Errorf("after %s: %v", time.Since(began), reply.Err)
		}
		wantCount(t, "dials prompted by the call", int(dials.Load()), 2)
	})
}

func TestWithoutAutoReconnectADeathIsFinal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches atomic.Int32
		_, config := sdkServer(&launches)
		config.AutoReconnect = false
		c := start(t, config)
		wantFailure(t, call(c, "drop", ""), Unknown)
		wantFailure(t, call(c, "echo", ""), NotSent)
		wantPace(t, &launches, time.Hour, 0, 0)
		if status := c.Status(); status.State != Failed || !errors.Is(status.Err, errCrash) {
			t.Errorf("%s: %v", status.State, status.Err)
		}
	})
}

func TestSilentHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, localConfig(new(atomic.Int32), func(stdio net.Conn) { _, _ = io.Copy(io.Discard, stdio) }))
		if status := c.Status(); status.State != Retrying || !errors.Is(status.Err, errSlowHandshake) {
			t.Errorf("%s: %v", status.State, status.Err)
		}
	})
}

func TestOnlyTwoMissedPingsRestartAServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches, toMiss atomic.Int32
		start(t, localConfig(&launches, script{"ping": func(e exchange) {
			if toMiss.Add(-1) < 0 {
				e.reply("{}")
			}
		}}.serve))
		toMiss.Store(1)
		wantPace(t, &launches, 10*time.Minute+time.Second, 0, 0)
		toMiss.Store(2)
		wantPace(t, &launches, 10*time.Minute, 1, 1)
	})
}

func TestCloseWaitsForCallsUntilItsContextEnds(t *testing.T) {
	for work, want := range map[time.Duration]Delivery{time.Second: Answered, 20 * time.Second: Unknown} {
		synctest.Test(t, func(t *testing.T) {
			c := start(t, script{methodCall: func(e exchange) {
				time.Sleep(work)
				e.replyText("done")
			}}.config())
			replies := make(chan Reply, 1)
			go func() { replies <- call(c, "work", "") }()
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			c.Close(ctx)
			if reply := <-replies; reply.Delivery != want {
				t.Errorf("%s of work: got %v, error %v", work, reply.Delivery, reply.Err)
			}
			wantFailure(t, call(c, "work", ""), NotSent)
		})
	}
}
