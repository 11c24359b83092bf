package observe

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestEventCannotCarryContent(t *testing.T) {
	// Text is allowed only where it is a name, a host or a code. Anything
	// added here is sent off the machine.
	names := []string{"Kind", "Stack", "Server", "Tool", "Caller", "Run", "Outcome", "Host", "Reason", "Allow"}
	for field := range reflect.TypeFor[Event]().Fields() {
		switch kind := field.Type.Kind(); {
		case kind == reflect.Int, kind == reflect.Int64, kind == reflect.Bool:
		case field.Type == reflect.TypeFor[time.Time]():
		case kind == reflect.String && slices.Contains(names, field.Name):
		default:
			t.Errorf("Event.%s is a %s, which could carry content", field.Name, field.Type)
		}
	}
}

func TestEventJSON(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for want, event := range map[string]Event{
		`{"seq":1,"time":"2026-01-02T03:04:05Z","kind":"gap"}`: {Seq: 1, Time: at, Kind: Gap},
		`{"seq":3,"time":"2026-01-02T03:04:05Z","kind":"call_end","stack":"a","server":"b","tool":"c","caller":"d","run":"e",` +
			`"call":2,"outcome":"tool_error","durationMs":1.001,"argumentBytes":4,"resultChars":5,"cut":true}`: {
			Seq: 3, Time: at, Kind: CallEnd, Stack: "a", Server: "b", Tool: "c", Caller: "d", Run: "e",
			Call: 2, Outcome: ToolError, Duration: Duration(1001 * time.Microsecond), ArgumentBytes: 4, ResultChars: 5, Cut: true,
		},
	} {
		if got, err := json.Marshal(event); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
		var back Event
		if err := json.Unmarshal([]byte(want), &back); err != nil || back != event {
			t.Errorf("read back %+v, %v\nwant %+v", back, err, event)
		}
	}
}
