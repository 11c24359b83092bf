package survey

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"sleevedock/dock/spec"
)

// A verdict says how far a server gets with no network.
type verdict string

const (
	works    verdict = "works"    // a call gave the right answer
	listed   verdict = "listed"   // it listed its tools, and a call asked for a host
	unproven verdict = "unproven" // it asked for a host, and did not start without it
	fails    verdict = "fails"    // its start or its call failed for another reason
)

// An entry is one server: how to run it, and what must come of that.
type entry struct {
	Package string
	Uvx     bool // the test index has one version of it, so Package names none
	Args    []argument
	Env     map[string]string
	Keys    map[string]string // made-up values; each is a variable unless Args names it
	Files   map[string]string // put in the workspace before the call

	Tool, Arguments string
	Verdict         verdict
	Says            string // in the answer of one that works, or the error of one that fails

	Documented []string // the service's hosts that the package's README names
	Note       string
}

// An argument is text or a key, written as in a spec.
type argument struct{ Text, SecretRef string }

func (a *argument) UnmarshalYAML(decode func(any) error) error {
	if decode(&a.Text) == nil {
		return nil
	}
	var key secretRef
	err := decode(&key)
	a.SecretRef = key.Name
	return err
}

type secretRef struct {
	Name string `json:"secretRef"`
}

func loadEntries(t *testing.T) (entries []entry) {
	t.Helper()
	source, err := os.ReadFile("testdata/servers.yaml")
	must(t, err)
	must(t, yaml.UnmarshalWithOptions(source, &entries, yaml.Strict()))
	return entries
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

func slug(text string) string {
	return strings.Trim(notInAName.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

// stack names the entry's stack, its subtest and, with a variable, its keys.
func (e entry) stack() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(e.Package, "@"), "@")
	name, _, _ = strings.Cut(name, "==")
	return slug(strings.TrimPrefix(name, "modelcontextprotocol/"))
}

func (e entry) keyName(variable string) string { return slug(e.stack() + " " + variable) }

// server is what every entry's server is called in its stack.
const server = "subject"

func (e entry) spec(t *testing.T) []byte {
	t.Helper()
	command, args, env := "npx", []any{e.Package}, map[string]any{}
	if e.Uvx {
		command = "uvx"
	}
	for name, value := range e.Env {
		env[name] = value
	}
	for name := range e.Keys {
		env[name] = secretRef{e.keyName(name)}
	}
	for _, arg := range e.Args {
		if arg.SecretRef == "" {
			args = append(args, arg.Text)
			continue
		}
		args = append(args, secretRef{e.keyName(arg.SecretRef)})
		delete(env, arg.SecretRef)
	}
	source, err := json.Marshal(map[string]any{
		"name":       e.stack(),
		"egress":     []string{},
		"mcpServers": map[string]any{server: map[string]any{"command": command, "args": args, "env": env}},
	})
	must(t, err)
	return source
}

func TestEveryEntryIsASpecAndIsOnThePage(t *testing.T) {
	page, err := os.ReadFile(pagePath)
	must(t, err)
	for _, e := range loadEntries(t) {
		if _, problems := spec.Parse("spec.json", e.spec(t)); problems.HasErrors() {
			t.Errorf("%s: %s", e.Package, problems)
		}
		if slices.Contains([]verdict{works, fails}, e.Verdict) && e.Says == "" {
			t.Errorf("%s: its verdict needs `says` as proof", e.Package)
		}
		if !strings.Contains(string(page), "`"+e.Package) || !strings.Contains(string(page), e.Note) {
			t.Errorf("%s: docs/servers.md is out of date: run `make survey`", e.Package)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
