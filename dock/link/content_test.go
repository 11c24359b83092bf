package link

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sleevedock/observe"
)

// fill sets every text in v, and returns where they are. It fails on a type that could hide anything.
func fill(t *testing.T, v reflect.Value, place, text string) (places []string) {
	t.Helper()
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time](), kind == reflect.Bool, v.CanInt():
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`"` + text + `"`))
		return []string{place}
	case kind == reflect.String:
		v.SetString(text)
		return []string{place}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return fill(t, v.Elem(), place, text)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		return fill(t, v.Index(0), place, text)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			places = append(places, fill(t, v.Field(i), v.Type().Name()+"."+v.Type().Field(i).Name, text)...)
		}
	default:
		t.Errorf("%s is a %v, which could carry anything", place, v.Type())
	}
	return places
}

func TestStatusCarriesNoFreeText(t *testing.T) {
	for _, text := range []string{"canary said a server", `{"canary":1}`, "https://example.com/canary", strings.Repeat("canary", 11)} {
		var status Status
		fill(t, reflect.ValueOf(&status).Elem(), "", text)
		holds := func(v any) bool {
			encoded, _ := json.Marshal(v)
			return strings.Contains(string(encoded), "canary")
		}
		if !holds(status) {
			t.Fatal("the status was not filled")
		}

		dock, console := linked(t)
		must(t, console.SendStatus(t.Context(), status))
		sent, err := dock.read(t.Context())
		if err != nil || holds(sent) {
			t.Errorf("the dock sent %s, %v", sent.Body, err)
		}

		inbox := serveDock(t, dock)
		must(t, console.send(t.Context(), kindStatus, status))
		if got := <-inbox.statuses; holds(got) {
			t.Errorf("the console took in %+v", got)
		}
	}
}

// A new text field in anything that goes up fails this test until it is listed, and
// it may be listed only if a tool's result can never be put in it.
func TestNothingUpstreamCanCarryAToolResult(t *testing.T) {
	want := strings.Fields(`
		Hello.Code Hello.Name
		Event.Kind Event.Stack Event.Server Event.Tool Event.Caller Event.Run Event.Outcome Event.Host Event.Reason Event.Allow
		Fault.Message Fault.Remedy
		StackDetails.Detail StackDetails.Remedy
		ServerDetails.Name ServerDetails.Detail ServerDetails.Remedy ServerDetails.Warnings ServerDetails.Advisories
		Consent.URL Consent.State Finding.Server Finding.Level Finding.Message Finding.Remedy
		ToolChange.Tool ToolChange.Diff ToolChange.Digest
		Tool.Name Tool.Description TestResult.Code TestResult.Stderr
		Run.ID Run.Stack Run.State Run.Trigger Run.Task RunAnswer.Answer
		Approval.ID Approval.Stack Approval.Server Approval.Tool Approval.Caller Approval.Run Approval.Arguments`)
	upstream := []reflect.Type{reflect.TypeFor[Hello](), reflect.TypeFor[observe.Event]()}
	for method := range reflect.TypeFor[Answerer]().Methods() {
		upstream = append(upstream, method.Type.Out(0))
	}
	var got []string
	for _, sent := range upstream {
		got = append(got, fill(t, reflect.New(sent).Elem(), sent.Name(), "text")...)
	}
	slices.Sort(got)
	slices.Sort(want)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("the texts that go up are\n%v\nwant\n%v", got, want)
	}
	if methods := reflect.TypeFor[Answerer]().NumMethod(); len(handlers) != methods {
		t.Errorf("%d questions are defined for %d methods", len(handlers), methods)
	}
}

func TestTheLargestBatchOfEventsIsSent(t *testing.T) {
	var event observe.Event
	fill(t, reflect.ValueOf(&event).Elem(), "", strings.Repeat("<", 10_000))
	dock, console := linked(t)
	inbox := serveDock(t, dock)
	must(t, console.SendEvents(context.Background(), slices.Repeat([]observe.Event{event}, EventBatch)))
	if got := <-inbox.events; len(got) != EventBatch || len([]rune(got[0].Tool)) != longestEventText || got[0].Reason != "" {
		t.Errorf("got %d events like %+v", len(got), got[0])
	}
}
