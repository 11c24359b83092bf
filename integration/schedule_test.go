package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/modeltest"
)

// A channel is a chat service's webhook, and the text posted to it.
type channel struct {
	url, secret string
	posts       lockedBuffer
}

// newChannel stores the webhook's address as the key "webhook".
func (d *dock) newChannel(t *testing.T) *channel {
	c := &channel{secret: canary()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		if r.URL.Path != "/"+c.secret || json.NewDecoder(r.Body).Decode(&message) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintln(&c.posts, message.Text)
	}))
	t.Cleanup(server.Close)
	c.url = server.URL + "/" + c.secret
	d.setKey(t, "webhook", c.url, "--for", server.URL)
	return c
}

func (c *channel) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the webhook is sent "+text, func() bool { return strings.Contains(c.posts.String(), text) })
}

// scheduledStack starts a dock with a stack whose one time this year is a minute that begins soon.
func scheduledStack(t *testing.T, model *modeltest.Server) (s stack, chat *channel, due time.Time) {
	d := newDock(t)
	d.start(t, "serve")
	d.setKey(t, "model", modeltest.Key, "--for", model.URL)
	chat = d.newChannel(t)
	s = d.newStack(t, agentSpec, "model", model.URL, "") // so that no install delays the next apply

	zone, err := time.LoadLocation("Asia/Kathmandu")
	must(t, err)
	due = time.Now().Add(75 * time.Second).Truncate(time.Minute).In(zone)
	s.apply(t, agentSpec, "model", model.URL, fmt.Sprintf(`notify: { secretRef: webhook }
schedule: { cron: "%s *", timezone: %s, task: Count the ships. }`, due.Format("4 15 2 1"), zone))
	return s, chat, due
}

// scheduledOnce asks for a run, which queues behind any that the schedule started, and then counts.
func (s stack) scheduledOnce(t *testing.T, chat *channel, due time.Time) {
	t.Helper()
	contains(t, s.run(t, "ask", s.name, "Anything else?"), "Nothing else.")
	runs := decode[api.RunList](t, s.run(t, "runs", s.name, "--json")).Runs
	runs = slices.DeleteFunc(runs, func(run api.Run) bool { return run.Trigger != "schedule" })
	if len(runs) != 1 || runs[0].State != api.RunDone || runs[0].Task != "Count the ships." || runs[0].CreatedAt.Before(due) {
		t.Errorf("want one run, done and not before %v; got %+v", due, runs)
	}
	if posts := chat.posts.String(); strings.Count(posts, "Three ships") != 1 {
		t.Errorf("want the answer once in:\n%s", posts)
	}
}

func TestAScheduleFiresOnceAcrossRestartsAndTellsItsWebhook(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t, modeltest.Say("Three ships <!channel> "+modeltest.Key), modeltest.Say("Nothing else."))
	s, chat, due := scheduledStack(t, model)

	chat.await(t, "Three ships &lt;!channel&gt; ***model.key***")
	must(t, s.stop()) // first, since a kill just after a post may repeat it
	s.start(t, "serve")
	s.kill()
	s.start(t, "serve")

	s.scheduledOnce(t, chat, due)
	lacks(t, s.log.String()+s.run(t, "status", "--json")+s.run(t, "events", "--json"), chat.secret)
}

func TestATimeMissedWhileTheDockWasOffIsCaughtUp(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t, modeltest.Say("Three ships"), modeltest.Say("Nothing else."))
	s, chat, due := scheduledStack(t, model)

	must(t, s.stop())
	time.Sleep(time.Until(due))
	s.start(t, "serve")

	chat.await(t, "Three ships")
	s.scheduledOnce(t, chat, due)
}

func TestAWebhookHearsOfAnApprovalAndARejectedKey(t *testing.T) {
	t.Parallel()
	d, model := newDock(t), modeltest.Start(t, modeltest.Call("shell", `{"command": "echo private-argument"}`), modeltest.Fail(http.StatusUnauthorized))
	d.start(t, "serve")
	d.setKey(t, "model", modeltest.Key, "--for", model.URL)
	chat := d.newChannel(t)
	s := d.newStack(t, agentSpec, "model", model.URL, "notify: { secretRef: webhook }\napprove: writes\napprovalTimeout: 1s")

	fails(t, s.try(t, "ask", s.name, "Count the ships."), 1, "key")
	chat.await(t, "shell is waiting for approval")
	chat.await(t, "🔑 "+s.name)
	lacks(t, chat.posts.String(), "private-argument")
}

func TestAnAnswerOutlivesAWebhookThatIsDownAndACrash(t *testing.T) {
	t.Parallel()
	var refused, taken lockedBuffer
	var up atomic.Bool
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() {
			_, _ = io.Copy(&taken, r.Body)
			return
		}
		_, _ = io.Copy(&refused, r.Body)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(webhook.Close)
	d, model := newDock(t), modeltest.Start(t, modeltest.Say("Three ships"))
	d.start(t, "serve")
	d.setKey(t, "model", modeltest.Key, "--for", model.URL)
	d.setKey(t, "webhook", webhook.URL+"/hook")
	s := d.newStack(t, agentSpec, "model", model.URL, "notify: { secretRef: webhook }")

	s.run(t, "ask", s.name, "Count the ships.")
	eventually(t, "the webhook refuses the answer", func() bool { return strings.Contains(refused.String(), "Three ships") })
	s.kill()
	up.Store(true)
	s.start(t, "serve")
	eventually(t, "the webhook takes the answer", func() bool { return strings.Contains(taken.String(), "Three ships") })
}
