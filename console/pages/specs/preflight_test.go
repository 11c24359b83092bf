package specs_test

import (
	"net/http"
	"testing"

	"sleevedock/dock/link"
	"sleevedock/internal/testkit/docktest"
)

func TestCheckShowsTheFindingsOfTheSpecsOwnDock(t *testing.T) {
	m := newTeam(t)
	m.create(triage)
	open(m.me, "/specs/triage/edit").press("check").Want(http.StatusOK, "were not checked", "No dock is online")

	m.pair("attic")
	open(m.me, "/specs/triage/edit").press("check").Want(http.StatusOK, "attic found nothing")

	cellar := m.pair("cellar")
	cellar.Answer(func(a *docktest.Answers) {
		a.Check = func(q link.CheckRequest) (link.FindingList, error) {
			return link.FindingList{Findings: []link.Finding{{Server: "memory", Level: "error", Message: "<b>no bin</b> in " + q.Stack, Remedy: "name another package"}}}, nil
		}
	})
	open(m.me, "/specs/triage/edit").press("apply", "dock", cellar.ID)
	open(m.me, "/specs/triage/edit").press("check").
		Want(http.StatusOK, "1 finding on cellar", "<b>no bin</b> in triage", "name another package").Lacks("<b>no bin")
}

func TestRemediesPointToTheKeysPage(t *testing.T) {
	open(newTeam(t).me, "/specs/_new?view=yaml").press("check", "source", "name: triage\nnotify: https://hooks.example/T0\n").
		Want(http.StatusOK, "on the Keys page").Lacks("dock key set")
}
