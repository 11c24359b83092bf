package integration

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/modeltest"
)

const (
	gitlabTools  = 118
	gitlabServer = `mcpServers:
  - name: gitlab
    command: npx
    args: ["@zereight/mcp-gitlab@2.1.64"]
    env: { GITLAB_PERSONAL_ACCESS_TOKEN: { secretRef: search-gitlab } }
    `
)

func TestAServerWithTooManyToolsIsSearched(t *testing.T) {
	t.Parallel()
	d, model := sharedDock(t), modeltest.Start(t)
	d.setKey(t, "search-model", modeltest.Key, "--for", model.URL)
	d.setKey(t, "search-gitlab", canary())
	s := d.newStack(t, agentSpec, "search-model", model.URL, gitlabServer)
	if got := s.ready(t, "gitlab").Tools; got != gitlabTools {
		t.Fatalf("it has %d tools, want %d", got, gitlabTools)
	}
	t.Run("by plain words", s.checkSearch)
	t.Run("for a tenth of the size", func(t *testing.T) { s.checkFirstTurn(t, model) })
}

// checkSearch keeps the ranking from getting worse. Its queries are
// model-labelled, and measure nothing once the ranking is tuned on them.
func (s stack) checkSearch(t *testing.T) {
	const floor = 38
	table, err := os.ReadFile("testdata/gitlab-queries.json")
	must(t, err)
	queries := decode[[]struct {
		Query string
		Tools []string // any of them is right
	}](t, string(table))

	toolName, hits := regexp.MustCompile(`gitlab__(\w+)`), 0
	for _, q := range queries {
		query, _ := json.Marshal(q.Query)
		found := toolName.FindAllStringSubmatch(s.call(t, "find_tools", `{"query": `+string(query)+`}`), 5)
		if slices.ContainsFunc(found, func(match []string) bool { return slices.Contains(q.Tools, match[1]) }) {
			hits++
		}
	}
	t.Logf("a right tool is in the top five for %d of %d queries", hits, len(queries))
	if hits < floor {
		t.Errorf("that is fewer than %d", floor)
	}
}

// checkFirstTurn sets all that the model is first offered, built-in tools
// included, against the server's own tools as the model would get them.
func (s stack) checkFirstTurn(t *testing.T, model *modeltest.Server) {
	offered := func() []modeltest.Tool {
		model.Add(modeltest.Say("Hello."))
		s.run(t, "ask", s.name, "Say hello.")
		requests := model.Requests()
		return requests[len(requests)-1].Tools
	}
	first := offered()

	// Each half is small enough to be listed.
	var full []modeltest.Tool
	for _, filter := range []string{"tools", "blockedTools"} {
		s.apply(t, agentSpec, "search-model", model.URL, gitlabServer+filter+`: ["get_*", "list_*"]`)
		full = append(full, slices.DeleteFunc(offered(), func(tool modeltest.Tool) bool {
			return !strings.HasPrefix(tool.Name, "gitlab__")
		})...)
	}
	if len(full) != gitlabTools {
		t.Fatalf("the halves hold %d tools, want %d", len(full), gitlabTools)
	}
	sent, whole := definitionBytes(first), definitionBytes(full)
	t.Logf("the first turn has %d definitions in %d bytes; the full list is %d bytes", len(first), sent, whole)
	if sent*10 > whole {
		t.Error("that is more than a tenth")
	}
}

func definitionBytes(tools []modeltest.Tool) (size int) {
	for _, tool := range tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	return size
}
