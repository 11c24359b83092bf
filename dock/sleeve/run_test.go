package sleeve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sleevedock/dock/sleeve/model"
	"sleevedock/internal/testkit/modeltest"
	"sleevedock/observe"
	"sleevedock/sealing"
)

var done = modeltest.Say("Done.")

func write(n int) modeltest.Reply { return modeltest.Call("write", numbered(n)) }
func numbered(n int) string       { return fmt.Sprintf(`{"n":%d}`, n) }

func told(entries []Entry) string {
	var lines []string
	for _, line := range Transcript(entries) {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", line.Kind, line.Tool, line.Outcome)), ":"))
	}
	return strings.Join(lines, " ")
}

func TestARunCallsToolsAndAnswers(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		const arguments = `{"id":9007199254740993}`
		s := newStack(t, api, modeltest.Think("Two <calls>.").Say("Looking.").Call("write", arguments).Call("missing", `{}`), modeltest.Say("Done, é."))
		s.answers("Done, é.")
		s.wrote(arguments)

		results, last := s.model.Results(), s.lastRequest()
		if len(results) != 2 || results[0].Text != arguments || !strings.Contains(results[1].Text, "no tool named") {
			t.Errorf("the model got %+v", results)
		}
		if !strings.HasSuffix(last.System.Text(), "Be brief.") || last.Messages[0].Content.Text() != "Do it." {
			t.Errorf("the model was sent %s", last.Body)
		}
		if got := told(s.journal); got != "task text call:write result:write:ok call:missing result:missing:denied text" {
			t.Errorf("the transcript is %s", got)
		}
		for event, err := range s.events.Events(t.Context(), observe.Query{}) {
			if must(event, err).Caller != "model" || event.Run != "run-1" {
				t.Errorf("an event is %+v", event)
			}
		}
	})
}

func TestOnlyReadsRunTogether(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, write(1).Call("meet", `{}`).Call("meet", `{}`).Call("write", `{}`), done)
	s.answers("Done.")
	if got := told(s.journal); got != "task call:write result:write:ok call:meet call:meet result:meet:ok result:meet:ok call:write result:write:ok text" {
		t.Errorf("the transcript is %s", got)
	}
}

func TestAnIncompleteReplyRunsNothing(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		s := newStack(t, api, write(1).Call("write", `{"text": "hal`).Stop("max_tokens"), modeltest.Call("write", `{"text": oops}`), done)
		s.answers("Done.")
		s.wrote()
		if got := told(s.journal); strings.Count(got, "result:write:not_sent") != 3 || len(s.model.Results()) != 3 {
			t.Errorf("the transcript is %s", got)
		}
	})
}

func TestACutAnswerIsContinued(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		half := modeltest.Say("First half, ").Stop("max_tokens")
		newStack(t, api, half, modeltest.Say("second half.")).answers("First half, second half.")
		_ = newStack(t, api, slices.Repeat([]modeltest.Reply{half}, maxCutReplies+1)...).fails("output limit")
	})
}

func TestARejectedKeyCanBeToldApart(t *testing.T) {
	s := newStack(t, modeltest.Anthropic)
	s.Endpoint.Key = func() (sealing.Secret, error) { return sealing.NewSecret("another-key") }
	if err := s.fails("rejected"); !errors.Is(err, model.ErrKeyRejected) {
		t.Error(err)
	}
}

func (s *stack) reaches(setting string) error {
	s.t.Helper()
	_, err := s.Do(s.t.Context())
	if limit, ok := errors.AsType[*LimitError](err); !ok || limit.Setting != setting {
		s.t.Fatalf("got error %v, want the limit %s", err, setting)
	}
	return err
}

func TestLimitsHoldAcrossARestartAndBeginAnewWithATask(t *testing.T) {
	for setting, lower := range map[string]func(*stack){
		"run.turns":  func(s *stack) { s.Limits.Turns = 2 },
		"run.tokens": func(s *stack) { s.Limits.Tokens = 2000 },
	} {
		t.Run(setting, func(t *testing.T) {
			s := newStack(t, modeltest.OpenAI, write(1).Tokens(900, 100), write(2).Tokens(900, 100), done)
			lower(s)
			_ = s.reaches(setting)
			s.restart(s.journal)
			_ = s.reaches(setting)
			s.follow("Go on.")
			s.answers("Done.")
			s.wrote(numbered(1), numbered(2))
		})
	}
}

func TestTheBudgetIsAskedBeforeEachTurn(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, write(1))
	spent := errors.New("the day's tokens are spent")
	s.Budget = func() error {
		if len(s.entries(Replied)) > 0 {
			return spent
		}
		return nil
	}
	if err := s.reaches("dailyTokens"); !errors.Is(err, spent) {
		t.Error(err)
	}
}

func TestTheTimeLimitEndsAWaitForTheModel(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, done.After(make(chan struct{})))
	s.Limits.Time = 50 * time.Millisecond
	_ = s.reaches("run.time")
}

func TestTheTimeLimitLetsACallFinishAndStartsNoOther(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, write(1).Call("write", numbered(2)))
	pause := s.pauser()
	s.on(Replied, func(Entry) { pause() })
	_ = s.fails("paused")

	s.journal[len(s.journal)-1].Worked = s.Limits.Time - 500*time.Millisecond
	s.restart(s.journal)
	s.onWrite = func(context.Context) { time.Sleep(600 * time.Millisecond) }
	_ = s.reaches("run.time")
	s.wrote(numbered(1))
	if got := told(s.journal); got != "task call:write result:write:ok" {
		t.Errorf("the transcript is %s", got)
	}
}

func TestOnlyWorkCountsAsTime(t *testing.T) {
	const wait = 300 * time.Millisecond
	s := newStack(t, modeltest.Anthropic, write(1), modeltest.Call("guarded", `{}`), done)
	pause := s.pauser()
	s.on(Ended, func(Entry) { pause() })
	_ = s.fails("paused")
	for i := range s.journal {
		s.journal[i].Time = s.journal[i].Time.Add(-24 * time.Hour) // The dock was down for a day.
	}
	s.restart(s.journal)
	s.on(Waiting, func(e Entry) { time.AfterFunc(wait, func() { _ = s.Path.Decide(e.Approval, true, "test", "") }) })
	s.answers("Done.")
	if waiting, sent := s.entries(Waiting)[0], s.entries(Intent)[1]; sent.Time.Sub(waiting.Time) < wait || sent.Worked != waiting.Worked || sent.Worked == 0 {
		t.Errorf("the wait went from %+v to %+v", waiting, sent)
	}
}

// BenchmarkLongRun reports the loop's own time for each turn: folding the journal and preparing a request.
func BenchmarkLongRun(b *testing.B) {
	for _, turns := range []int{50, 200, 800} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			reply := model.Reply{Parts: []model.Part{{Call: &model.Call{Tool: "read_file", Arguments: []byte(`{"path":"f"}`)}}}}
			end := Entry{Kind: Ended, Outcome: observe.OK, Result: model.Result{Text: strings.Repeat("x", 2000)}}
			for b.Loop() {
				l := &loop{}
				l.files = sightings{}
				for range turns {
					if err := errors.Join(l.apply(Entry{Kind: Replied, Reply: reply}), l.apply(end)); err != nil {
						b.Fatal(err)
					}
					l.fill(nil)
					l.conversation("")
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*turns), "ns/turn")
		})
	}
}

func TestABlankAnswerFailsTheRunWhichCanBeContinued(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		s := newStack(t, api, write(1), modeltest.Say(" "), done)
		_ = s.fails("without an answer")
		s.follow("What did you do?")
		s.answers("Done.")
		s.wrote(numbered(1))
	})
}
