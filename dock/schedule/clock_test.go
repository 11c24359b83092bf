package schedule

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sleevedock/dock/spec"
)

const day = 24 * time.Hour

// A machine runs a Clock against a wall clock that can be set while timers go on.
type machine struct {
	t      *testing.T
	mu     sync.Mutex
	offset time.Duration
	broken bool
	log    []string
}

// scene runs a test on a clock whose cron line is in UTC, started at now with that Last.
func scene(t *testing.T, cron, last, now string, test func(*machine)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &machine{t: t, offset: time.Until(at(t, now))}
		clock := Clock{Schedule: spec.Schedule{Cron: cron, Timezone: "UTC"}, Last: at(t, last), Fire: m.fire, Missed: m.missed}
		var running sync.WaitGroup
		running.Go(func() { clock.run(t.Context(), m.now) })
		t.Cleanup(running.Wait)
		synctest.Wait()
		test(m)
	})
}

func (m *machine) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *machine) now() (now time.Time) {
	m.with(func() { now = time.Now().Add(m.offset) })
	return now
}

func (m *machine) setTo(text string) { m.with(func() { m.offset = time.Until(at(m.t, text)) }) }

func (m *machine) fire(_ context.Context, due time.Time) (err error) {
	m.with(func() {
		if m.broken {
			err = errors.New("the disk is full")
			return
		}
		m.log = append(m.log, due.Format("2T15:04"))
	})
	return err
}

func (m *machine) missed(due time.Time) {
	m.with(func() { m.log = append(m.log, "missed "+due.Format("2T15:04")) })
}

// after waits, and checks what happened since the last check.
func (m *machine) after(wait time.Duration, want string) {
	m.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	var got string
	m.with(func() { got, m.log = strings.Join(m.log, ", "), nil })
	if got != want {
		m.t.Errorf("by %v got %q, want %q", m.now().UTC(), got, want)
	}
}

func TestEachTimeFiresOnTheDot(t *testing.T) {
	scene(t, "0 9 * * *", "2027-01-04T08:00Z", "2027-01-04T08:00Z", func(m *machine) {
		m.after(time.Hour-time.Nanosecond, "")
		m.after(time.Nanosecond, "4T09:00")
		m.after(2*day, "5T09:00, 6T09:00")
	})
}

func TestAStart(t *testing.T) {
	for name, c := range map[string]struct{ cron, last, now, want string }{
		"in the minute that fired":  {"0 9 * * *", "2027-01-04T09:00Z", "2027-01-04T09:00Z", ""},
		"applied after the time":    {"0 9 * * *", "2027-01-04T09:01Z", "2027-01-04T09:05Z", ""},
		"catches up once":           {"0 * * * *", "2027-01-01T09:00Z", "2027-01-04T09:20Z", "4T09:00"},
		"just in time to catch up":  {"0 9 * * *", "2027-01-03T09:00Z", "2027-01-04T14:59Z", "4T09:00"},
		"too late, and says so":     {"0 9 * * *", "2027-01-03T09:00Z", "2027-01-04T15:01Z", "missed 4T09:00"},
		"with the clock set back":   {"* * * * *", "2027-01-04T09:00Z", "2027-01-04T08:00Z", ""},
		"after a run in a bad year": {"*/5 * * * *", "2035-01-01T00:00Z", "2027-01-04T09:01Z", "4T09:05, 4T09:10"},
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, c.cron, c.last, c.now, func(m *machine) { m.after(10*time.Minute, c.want) })
		})
	}
}

func TestAClockSetBackRepeatsNothing(t *testing.T) {
	scene(t, "0 * * * *", "2027-01-04T08:30Z", "2027-01-04T08:30Z", func(m *machine) {
		m.after(2*time.Hour, "4T09:00, 4T10:00")
		m.setTo("2027-01-04T07:30Z")
		m.after(4*time.Hour, "4T11:00")
	})
}

func TestAJumpForwardIsNoticedWithinAMinute(t *testing.T) {
	scene(t, "0 9 * * *", "2027-01-04T01:00Z", "2027-01-04T01:00Z", func(m *machine) {
		m.setTo("2027-01-06T10:00Z")
		m.after(time.Minute, "6T09:00")
		m.setTo("2027-01-07T20:00Z")
		m.after(time.Minute, "missed 7T09:00")
		m.after(day, "8T09:00")
	})
}

func TestABootWithNoDateRepeatsNothing(t *testing.T) {
	scene(t, "0 9 * * *", "2027-01-04T09:00Z", "1970-01-01T00:00Z", func(m *machine) {
		m.setTo("2027-01-04T09:10Z")
		m.after(day, "5T09:00")
	})
}

func TestAFailedStartIsTriedAgainWhileItIsRecent(t *testing.T) {
	scene(t, "0 9 * * *", "2027-01-04T08:59Z", "2027-01-04T08:59Z", func(m *machine) {
		m.with(func() { m.broken = true })
		m.after(time.Hour, "")
		m.with(func() { m.broken = false })
		m.after(time.Minute, "4T09:00")
		m.with(func() { m.broken = true })
		m.after(day+CatchUp, "missed 5T09:00")
	})
}

func TestARepeatedHourFiresOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		time.Sleep(time.Until(at(t, "2000-10-28T12:00+02:00")))
		var fired []string
		Clock{Schedule: spec.Schedule{Cron: "30 2 * * *", Timezone: "Europe/Berlin"}, Last: time.Now(), Fire: func(context.Context, time.Time) error {
			if fired = append(fired, time.Now().UTC().Format(minute)); len(fired) == 2 {
				cancel()
			}
			return nil
		}}.Run(ctx)
		if got := strings.Join(fired, " "); got != "2000-10-29T00:30Z 2000-10-30T01:30Z" {
			t.Errorf("fired at %s", got)
		}
	})
}
