package sleeve

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"sleevedock/dock/sleeve/model"
	"sleevedock/internal/testkit/modeltest"
)

// reader makes so many turns of calls to long, and refuses a request of over limit bytes.
func reader(turns, calls, limit int, overflows *int) func(modeltest.Request) modeltest.Reply {
	made := 0
	return func(r modeltest.Request) modeltest.Reply {
		switch {
		case len(r.Body) > limit:
			*overflows++
			return modeltest.TooLong()
		case len(r.Tools) == 0:
			return modeltest.Say("Read a lot.").Tokens(7000, 7)
		case made == turns:
			return done
		}
		made++
		reply := modeltest.Think("More.")
		for range calls {
			reply = reply.Call("long", numbered(made))
		}
		return reply
	}
}

func TestALongRunIsCompactedBeforeItOverflows(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		s := newStack(t, api, write(1), done)
		s.answers("Done.")
		s.journal = s.journal[:slices.IndexFunc(s.journal, func(e Entry) bool { return e.Kind == Ended })]
		s.follow("Now read.")
		overflows := 0
		s.use(api, api.Serve(t, reader(30, 1, 20_000*bytesPerToken, &overflows)))
		s.Endpoint.ContextTokens, s.Endpoint.MaxOutputTokens = 20_000, 2000
		s.answers("Done.")

		compactions := s.entries(Compacted)
		if overflows > 0 || len(compactions) < 2 || len(compactions) > 10 || compactions[0].Tokens() != 7007 || compactions[0].Kept == 0 {
			t.Fatalf("%d overflows, and the compactions %+v", overflows, compactions)
		}
		start, results := s.lastRequest().Messages[0].Content.Text(), s.model.Results()
		for _, want := range []string{"Do it.", "Now read.", "Read a lot.", "was unknown", "write " + numbered(1)} {
			if strings.Count(start, want) != 1 {
				t.Errorf("the conversation starts without %q: %s", want, start)
			}
		}
		for i, result := range results {
			if result.Text != numbered(31-len(results)+i)+strings.Repeat("é word ", 1000) {
				t.Errorf("of %d recent results, %d is not whole: %.20s", len(results), i, result.Text)
			}
		}
	})
}

func TestAContextSmallerThanItWasSaidToBe(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, calls := range []int{1, 20} { // With 20, a single turn is too large.
			s, overflows := newStack(t, api), 0
			s.use(api, api.Serve(t, reader(8, calls, 40_000, &overflows)))
			s.answers("Done.")
			if overflows == 0 || len(s.entries(Compacted)) == 0 || len(s.entries(Intent)) != 8*calls {
				t.Errorf("%d overflows, and the transcript %s", overflows, told(s.journal))
			}
		}
	})
}

func TestWhatCompactionCannotMendEndsTheRun(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, modeltest.TooLong())
	if err := s.fails("shorten the task"); !errors.Is(err, model.ErrContextFull) {
		t.Error(err)
	}

	s = newStack(t, modeltest.Anthropic, write(1), modeltest.TooLong(), modeltest.Say(" "), done)
	_ = s.fails("no summary")
	s.follow("Go on.")
	s.answers("Done.")
	if len(s.model.Results()) != 1 {
		t.Error("a turn was dropped with no summary in its place")
	}
}

func TestASummaryCountsAgainstTheLimit(t *testing.T) {
	s := newStack(t, modeltest.Anthropic, write(1), modeltest.TooLong(), modeltest.Say("Wrote.").Tokens(5000, 10))
	s.Limits.Tokens = 5000
	_ = s.reaches("run.tokens")
}
