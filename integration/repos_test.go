package integration

import (
	"net/http/httptest"
	"testing"

	"sleevedock/internal/testkit/gittest"
	"sleevedock/internal/testkit/modeltest"
)

func TestAPrivateRepositoryIsFetchedBeforeEachRun(t *testing.T) {
	t.Parallel()
	d, password := sharedDock(t), canary()
	host := gittest.Start(t, httptest.NewServer, "deploy", password)
	host.Commit(t, "README", "first-edition")
	model := modeltest.Start(t,
		modeltest.Call("read_file", `{"path": "app/README"}`), modeltest.Say("Read."),
		modeltest.Call("read_file", `{"path": "app/README"}`), modeltest.Say("Read again."),
	)
	d.setKey(t, "repos-model", modeltest.Key, "--for", model.URL)
	d.setKey(t, "repos-git", "deploy:"+password, "--for", host.URL)
	s := d.newStack(t, agentSpec, "repos-model", model.URL, `repos: [{ url: "`+host.Repository+`", key: { secretRef: repos-git } }]`)

	s.run(t, "ask", s.name, "Read it.")
	contains(t, model.Results()[0].Text, "first-edition")
	host.Commit(t, "README", "second-edition")
	s.run(t, "ask", s.name, "Read it.")
	results := model.Results()
	contains(t, results[len(results)-1].Text, "second-edition")
	contains(t, s.shell(t, "grep -rqs "+password[1:]+" /workspace || echo absent").stdout, "absent")

	wrong := canary()
	d.setKey(t, "repos-git", wrong, "--for", host.URL)
	rejected := s.try(t, "ask", s.name, "Read it.")
	fails(t, rejected, 1, "rejected the key")
	lacks(t, rejected.all(), wrong)
}
