package call

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sleevedock/observe"
)

func TestAMisspeltApprovalLeavesNothingOpen(t *testing.T) {
	client := listingServer(t, `{"name":"echo"}`, `{"name":"delete/all"}`)
	for _, c := range []struct {
		pattern, warning string
		echo             observe.Outcome
	}{
		{"ehco", "all its calls wait", observe.Denied},
		{"srv__echo", "no prefix", observe.Denied},
		{"drop_*", "matches none", observe.OK},
		{"delete/all", "", observe.OK},
		{"del*", "", observe.OK},
	} {
		server := Server{Name: "srv", Client: client, Guarded: []string{c.pattern}}
		path := newTestPath(t, server)
		path.Update(Config{Servers: []Server{server}, ApprovalTimeout: time.Millisecond})
		wantOutcome(t, path, "cli", "echo", "", c.echo)
		warnings := path.Warnings("srv")
		if slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, c.warning) }) != (c.warning != "") {
			t.Errorf("%s: the warnings are %q", c.pattern, warnings)
		}
	}
}

func TestAMisspeltBlockIsWarnedOf(t *testing.T) {
	path := newTestPath(t, Server{Name: "srv", Client: listingServer(t, `{"name":"echo"}`), Blocked: []string{"echo", "ehco", "drop_*"}})
	if got := path.Warnings("srv"); len(got) != 1 || !strings.Contains(got[0], `"ehco"`) {
		t.Errorf("the warnings are %q", got)
	}
}
