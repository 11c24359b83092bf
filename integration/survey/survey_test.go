package survey

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/dock/check"
	"sleevedock/internal/testkit/pypitest"
	"sleevedock/observe"
)

var (
	asked    = flag.Bool("survey", false, "run the survey, and write docs/servers.md")
	keptHome = flag.String("home", "", "a DOCK_HOME in which the survey's installs are kept")
)

// A trial is what one server did.
type trial struct {
	entry
	Status api.ServerStatus // once its first start was over
	Reply  api.CallReply    // zero if no call was made
	Tried  []string         // hosts, all refused

	findings []check.Finding // of `dock check`, before the start
}

func TestSurvey(t *testing.T) {
	if !*asked {
		t.Skip("installs thirty packages: run `make survey`")
	}
	index := pypitest.New(t)
	fetchVersion := index.PublishFetch(t)
	d, entries := startDock(t, index), loadEntries(t)
	trials := make([]*trial, len(entries))
	t.Run("servers", func(t *testing.T) {
		for i, e := range entries {
			if e.Uvx {
				e.Package += "==" + fetchVersion
			}
			t.Run(e.stack(), func(t *testing.T) {
				t.Parallel()
				trials[i] = d.try(t, e)
				trials[i].judge(t)
				trials[i].judgeCheck(t)
			})
		}
	})
	if !t.Failed() && !slices.Contains(trials, nil) {
		writePage(t, trials)
	}
}

func (d *dock) try(t *testing.T, e entry) *trial {
	stack, file := e.stack(), filepath.Join(t.TempDir(), "spec.json")
	must(t, os.WriteFile(file, e.spec(t), 0o600))
	for variable, value := range e.Keys {
		d.run(t, value, "key", "set", e.keyName(variable))
	}
	findings := d.check(t, file)
	d.run(t, "", "apply", file)
	defer d.run(t, "", "remove", stack, "--purge")

	result := &trial{entry: e, Status: d.serverStatus(t, stack), findings: findings}
	for path, content := range e.Files {
		arguments, err := json.Marshal(map[string]string{"path": path, "content": content})
		must(t, err)
		if reply := d.call(t, stack, "write_file", string(arguments)); reply.Outcome != observe.OK {
			t.Fatalf("writing %s: %s", path, reply.Text)
		}
	}
	if e.Tool != "" && result.Started() {
		result.Reply = d.call(t, stack, server+"__"+e.Tool, e.Arguments)
	}
	for _, refusal := range d.serverStatus(t, stack).Refused {
		result.Tried = append(result.Tried, refusal.Host)
	}
	slices.Sort(result.Tried)
	result.Tried = slices.Compact(result.Tried)
	return result
}

func (r *trial) Started() bool { return r.Status.State == api.ServerReady }

// judge fails the test unless the trial bears out its entry's verdict.
func (r *trial) judge(t *testing.T) {
	said := r.Status.Detail + r.Reply.Text
	t.Logf("%s, %d tools; call: %s; tried: %v\n%.600s", r.Status.State, r.Status.Tools, r.Reply.Outcome, r.Tried, said)
	// Some servers report a lost connection as a result, so `listed` takes both kinds of answer.
	answered := r.Reply.Outcome == observe.OK || r.Reply.Outcome == observe.ToolError
	holds := map[verdict]bool{
		works:    r.Reply.Outcome == observe.OK,
		listed:   answered && len(r.Tried) > 0,
		unproven: !r.Started() && len(r.Tried) > 0,
		fails:    !r.Started() || r.Reply.Outcome == observe.ToolError,
	}
	if !holds[r.Verdict] || !strings.Contains(said, r.Says) {
		t.Errorf("its entry has the verdict %q, saying %q", r.Verdict, r.Says)
	}
}

// judgeCheck holds `dock check` to what the server then did.
func (r *trial) judgeCheck(t *testing.T) {
	for _, finding := range r.findings {
		t.Logf("dock check: %s: %s: %s", finding.Level, finding.Check, finding.Message)
		// Advisories go unchecked on a private registry, and the test index has a wheel too large to read.
		if finding.Level == check.Unchecked && finding.Check != "advisory" && !r.Uvx {
			t.Error("dock check could not look it up, so its silence proves nothing")
		}
	}
	foretold := slices.ContainsFunc(r.findings, func(f check.Finding) bool { return f.Level != check.Unchecked })
	switch {
	case r.Verdict != fails && check.HasErrors(r.findings):
		t.Error("dock check raises an error for a server that runs")
	case r.Verdict == fails && !foretold:
		t.Error("dock check passes a server that does not run: add it to dock/check/notrunning.tsv")
	}
}
