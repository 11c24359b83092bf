package conformancetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sleevedock/internal/testkit/machine"
)

// Fixture builds the server that the Go SDK keeps for the suite, and
// returns its path. Its tools and prompts lose the "test_" or "json_" that their
// names start with, so that a dock's prefix makes them the names that the suite calls.
// It speaks stdio, or 2026-07-28 over HTTP if given "-http ADDRESS", and opens no connections.
func Fixture(t *testing.T) string {
	t.Helper()
	find := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	find.Dir, find.Stderr = machine.Root(), t.Output()
	found, err := find.Output()
	must(t, err)
	original, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(found)), "main.go"))
	must(t, err)

	edited := regexp.MustCompile(`(Name: +")(?:test|json)_`).ReplaceAll(original, []byte("$1"))
	// A dock reports only a real difference, so each change of a list must make one.
	edited = regexp.MustCompile(`"Transient [^"]*"`).ReplaceAll(edited, []byte("$0 + time.Now().String()"))

	folder := t.TempDir()
	source, program := filepath.Join(folder, "main.go"), filepath.Join(folder, "fixture")
	must(t, os.WriteFile(source, edited, 0o600))
	build(t, source, program)
	return program
}

var (
	announced    = regexp.MustCompile(`Running .*\((\d+) scenarios\)`)
	resultFolder = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)
)

// JudgeServer runs all the server scenarios of a revision against url, the
// pending ones too, and returns their reports by name.
func (s Suite) JudgeServer(t *testing.T, cell Cell, url, revision string) map[string]Report {
	t.Helper()
	results := t.TempDir()
	stdout, stderr, exit := cell.Node(t, s.program, mainFile, "server",
		"--url", url, "--suite", "all", "--spec-version", revision, "--output-dir", results)
	folders, err := os.ReadDir(results)
	must(t, err)
	if count := announced.FindStringSubmatch(stdout); count == nil || len(folders) == 0 || count[1] != strconv.Itoa(len(folders)) {
		t.Fatalf("the suite saved %d results, not one for each scenario: %v\n%s%s", len(folders), exit, stdout, stderr)
	}
	reports := map[string]Report{}
	for _, folder := range folders {
		reports[resultFolder.FindStringSubmatch(folder.Name())[1]] = readReport(t, filepath.Join(results, folder.Name()))
	}
	return reports
}

// JudgeScenario is JudgeServer for one scenario.
func (s Suite) JudgeScenario(t *testing.T, cell Cell, url, revision, name string) Report {
	t.Helper()
	results := t.TempDir()
	stdout, stderr, exit := cell.Node(t, s.program, mainFile, "server",
		"--url", url, "--scenario", name, "--spec-version", revision, "--output-dir", results)
	folders, err := os.ReadDir(results)
	if len(folders) != 1 {
		t.Fatalf("the suite saved no result: %v, %v\n%s%s", exit, err, stdout, stderr)
	}
	return readReport(t, filepath.Join(results, folders[0].Name()))
}
