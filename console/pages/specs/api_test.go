package specs_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"sleevedock/console/pages/specs"
	"sleevedock/console/store"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
)

func (m team) call(role store.Role, method, path string, body any) consoletest.Page {
	request := must(http.NewRequestWithContext(m.t.Context(), method, m.URL+path, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Authorization", "Bearer "+m.APIKey(m.t, role))
	return m.As(m.t, store.Public).Do(request)
}

func (m team) put(name, source string, docks ...string) consoletest.Page {
	return m.call(store.Architect, http.MethodPut, "/api/specs/"+name, specs.ApplyRequest{Source: source, Docks: docks})
}

func TestApplyingFiles(t *testing.T) {
	m := newTeam(t)
	m.put("triage", triage).Want(http.StatusConflict, "no dock")
	attic := m.pair("attic")
	m.put("triage", triage).Want(http.StatusOK, `"version":1`, `"changed":true`, `"name":"attic"`)
	barn := m.pair("barn")
	m.put("triage", strings.ReplaceAll(triage, "\n", "\r\n")).Want(http.StatusOK, `"changed":false`).Lacks("barn")
	if log := m.audited(); strings.Count(log, " spec ") != 2 {
		t.Errorf("one save and one apply were audited as:\n%s", log)
	}

	m.put("other", "egress: []").Want(http.StatusUnprocessableEntity, "attic, barn")
	m.put("other", "egress: []", "shed").Want(http.StatusUnprocessableEntity, "No dock is named")
	m.put("other", triage, "attic").Want(http.StatusUnprocessableEntity, "name")
	m.put("Not%20a%20name", "egress: []", "attic").Want(http.StatusUnprocessableEntity, "name")
	m.put("a%2Fb", "egress: []", "attic").Want(http.StatusUnprocessableEntity, "name")
	m.call(store.Viewer, http.MethodGet, "/api/specs", nil).Want(http.StatusOK, "Sorts new issues").Lacks("other")

	open(m.me, editor).press("save", "stack.model.name", "by-hand")
	m.call(store.Architect, http.MethodPut, "/api/specs/triage", specs.ApplyRequest{Source: triage, Base: new(1)}).Want(http.StatusConflict)
	m.put("triage", triage, "barn", "barn").Want(http.StatusOK, `"version":3`, `"removedFrom":["attic"]`, `"replacedEditBy"`)
	docktest.Eventually(t, "the move", func() bool { return given(attic).Name == "" && given(barn).Version == 3 })
}
