package sleeve

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/modeltest"
	"sleevedock/observe"
)

// errands has every kind of turn, and a compaction. It finds its place by the last reply that it is sent.
func errands(r modeltest.Request) modeltest.Reply {
	if len(r.Tools) == 0 {
		return modeltest.Say("Nothing to note.")
	}
	last := ""
	for _, message := range r.Messages {
		if message.Role == "assistant" {
			last = message.Content.Text()
		}
	}
	switch last {
	case "":
		return modeltest.Think("Hm <&>.").Say("1").Call("write", numbered(1)).Call("long", `{}`).Call("look", `{"q":"<é>"}`).Call("write", numbered(2))
	case "1":
		return modeltest.Say("2").Call("write", numbered(0)).Stop("max_tokens")
	case "2":
		return modeltest.Say("3").Call("missing", `{}`).Call("long", `{}`)
	case "3":
		return modeltest.Say("4").Call("write", numbered(3)).Tokens(1_000_000, 10)
	case "4":
		return modeltest.Say("All ").Stop("max_tokens")
	}
	return modeltest.Say("done.")
}

// unsent lists the writes of errands that have no intent in the journal.
func unsent(journal []Entry) []string {
	left := []string{numbered(1), numbered(2), numbered(3)}
	var started Entry
	for _, e := range journal {
		if e.Kind == Started {
			started = e
		} else if e.Kind == Intent && started.Tool == "write" {
			left = left[1:]
		}
	}
	return left
}

// inFlight counts the calls that have an intent and no result.
func inFlight(journal []Entry) int {
	open := map[int]bool{}
	for _, e := range journal {
		switch e.Kind {
		case Intent:
			open[e.Call] = true
		case Ended:
			delete(open, e.Call)
		}
	}
	return len(open)
}

func TestResumingFromEveryPrefix(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		s := newStack(t, api)
		s.use(api, api.Serve(t, errands))
		s.answers("All done.")
		s.wrote(unsent(nil)...)
		whole, requests := s.journal, s.model.Requests()
		if len(s.entries(Compacted)) != 1 {
			t.Fatalf("the transcript is %s", told(whole))
		}
		for n := range len(whole) + 1 {
			s.restart(whole[:n])
			before, asked := len(s.model.Requests()), len(s.entries(Replied))+len(s.entries(Compacted))
			s.answers("All done.")
			s.wrote(unsent(whole[:n])...)

			lost, again := inFlight(whole[:n]), s.model.Requests()[before:]
			if got := strings.Count(told(s.journal), ":unknown"); got != lost || len(again) != len(requests)-asked {
				t.Fatalf("after %d entries: %d requests, and the transcript %s", n, len(again), told(s.journal))
			}
			switch {
			case lost > 0 && !strings.Contains(again[0].Body+again[1].Body, lostText):
				t.Errorf("after %d entries, the model was not told of the lost call", n)
			case lost == 0 && len(again) > 0 && again[0].Body != requests[asked].Body:
				t.Errorf("after %d entries, the model was sent\n%s\nand not\n%s", n, again[0].Body, requests[asked].Body)
			}
		}
	})
}

func TestContinuingEveryPrefixOnTheOtherProvider(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		s := newStack(t, api)
		s.use(api, api.Serve(t, errands))
		s.answers("All done.")
		s.takeWrites()
		whole, other := s.journal, modeltest.APIs[1-slices.Index(modeltest.APIs, api)]
		s.use(other, other.Serve(t, func(modeltest.Request) modeltest.Reply { return done }))
		for n := range len(whole) + 1 {
			s.Earlier, s.journal = nil, whole[:n]
			s.follow("Now this.")
			s.answers("Done.")
			s.wrote()
			body := s.lastRequest().Body
			if !strings.Contains(body, "Now this.") || n > 0 && !strings.Contains(body, "Do it.") || strings.Count(body, lostText) != inFlight(whole[:n]) {
				t.Errorf("after %d entries, the model was sent %s", n, body)
			}
		}
	})
}

func TestNothingFollowsFromWhatCannotBeSaved(t *testing.T) {
	full := errors.New("the disk is full")
	for kind, sent := range map[Kind][]string{Tasked: nil, Replied: nil, Started: nil, Intent: nil, Ended: {numbered(1)}} {
		t.Run(string(kind), func(t *testing.T) {
			s := newStack(t, modeltest.Anthropic, write(1).Call("write", numbered(2)))
			s.onSave = func(e Entry) error {
				if e.Kind == kind {
					return full
				}
				return nil
			}
			if err := s.fails("saving"); !errors.Is(err, full) {
				t.Error(err)
			}
			s.wrote(sent...)
		})
	}
}

func TestTheFirstRepeatOfALostCallIsDenied(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, write(1), done, write(1), write(1), done)
	s.answers("Done.")
	s.restart(s.journal[:slices.IndexFunc(s.journal, func(e Entry) bool { return e.Kind == Ended })])
	s.pauser()()
	_ = s.fails("paused")
	s.restart(s.journal) // Again, before the model has heard.
	s.answers("Done.")
	if got := told(s.journal); got != "task call:write result:write:unknown call:write result:write:denied call:write result:write:ok text" {
		t.Errorf("the transcript is %s", got)
	}
}

func TestAPauseLetsACallFinish(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, write(1).Call("write", numbered(2)), done)
	pause := s.pauser()
	s.onWrite = func(context.Context) { pause() }
	if err := s.fails("paused"); !errors.Is(err, ErrPaused) || told(s.journal) != "task call:write result:write:ok" {
		t.Errorf("%v, with the transcript %s", err, told(s.journal))
	}
	s.restart(s.journal)
	s.answers("Done.")
	s.wrote(numbered(1), numbered(2))
}

func TestAPauseEndsAWaitForTheModel(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		s := newStack(t, api)
		pause := s.pauser()
		s.use(api, api.Serve(t, func(modeltest.Request) modeltest.Reply {
			pause()
			return done.After(make(chan struct{}))
		}))
		if err := s.fails("paused"); !errors.Is(err, ErrPaused) || len(s.journal) != 1 {
			t.Errorf("%v, with the journal %+v", err, s.journal)
		}
	})
}

func TestAnApprovalSurvivesAPause(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, modeltest.Call("guarded", numbered(1)), done)
	pause := s.pauser()
	s.on(Waiting, func(Entry) { pause() })
	_ = s.fails("paused")
	if got := told(s.journal); got != "task call:guarded note:guarded" {
		t.Fatalf("the transcript is %s", got)
	}
	s.wrote()

	id, since := s.entries(Waiting)[0].Approval, s.entries(Started)[0].Time
	s.restart(s.journal)
	s.on(Waiting, func(Entry) {
		if waiting := s.Path.Approvals(); len(waiting) != 1 || !waiting[0].Since.Equal(since) {
			t.Errorf("waiting: %+v, want one since %s", waiting, since)
		}
		if err := s.Path.Decide(id, true, "test", ""); err != nil {
			t.Error(err)
		}
	})
	s.answers("Done.")
	s.wrote(numbered(1))
}

func TestCancellingSavesTheCallInFlightAsUnknown(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, write(1).Call("write", numbered(2)), done)
	reason, ended := errors.New("cancelled by the test"), make(chan struct{})
	ctx, cancel := context.WithCancelCause(t.Context())
	s.onWrite = func(context.Context) {
		cancel(reason)
		<-ended
	}
	_, err := s.Do(ctx)
	close(ended)
	if ends := s.entries(Ended); !errors.Is(err, reason) || len(ends) != 1 || ends[0].Outcome != observe.Unknown {
		t.Fatalf("%v, with the transcript %s", err, told(s.journal))
	}
	s.follow("Go on.")
	s.answers("Done.")
	s.wrote(numbered(1))
	if results := s.model.Results(); !strings.Contains(results[1].Text, skippedText) {
		t.Errorf("the model got %+v", results)
	}
}

func TestADamagedJournalIsRefused(t *testing.T) {
	s := newStack(t, modeltest.Anthropic)
	s.restart([]Entry{{Kind: Tasked, Task: "Do it."}, {Kind: Intent}})
	_ = s.fails("damaged")
	s.restart([]Entry{{Kind: "novel"}})
	_ = s.fails("version")
}
