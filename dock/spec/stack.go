package spec

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
)

const (
	defaultMaxResultChars  = 20_000
	defaultApprovalTimeout = 15 * time.Minute
	defaultDailyTokens     = 20_000_000
	maxTokenLimit          = 1_000_000_000_000
	week                   = 7 * 24 * time.Hour
)

var defaultRunLimits = RunLimits{Turns: 100, Tokens: 5_000_000, Time: time.Hour}

// Parse reads a spec. A spec without a name is named after filename, less its folder and extension.
// The Spec is nil if any Problem is an error; warnings come with a valid Spec.
func Parse(filename string, source []byte) (*Spec, Problems) {
	var r report
	var spec *Spec
	if document := r.document(source); document != nil {
		spec = readStack(field{child: child{line: lineOf(document), node: r.resolve(document)}, report: &r}, filename)
	}
	if r.problems.HasErrors() {
		spec = nil
	}
	return spec, r.sorted()
}

func readStack(f field, filename string) *Spec {
	m, ok := f.mapping("start the file with a field such as name: or mcpServers:")
	if !ok {
		return nil
	}
	defer m.refuseUnknown()
	spec := &Spec{
		Name:            readStackName(m.get("name"), filename),
		Project:         parsed(m.get("project"), "", "use "+NameRule, matching(stackName)),
		Role:            m.get("role").oneOf("", Roles()...),
		OwnServers:      m.get("ownServers").boolean(false),
		Model:           readModel(m.get("model")),
		Env:             readStackEnv(m.get("env")),
		Egress:          readEgress(m.get("egress"), publicHosts()),
		Limits:          readLimits(m.get("limits"), sandbox.DefaultLimits),
		MaxResultChars:  m.get("maxResultChars").integer(defaultMaxResultChars, 100, 10_000_000),
		ApprovalTimeout: m.get("approvalTimeout").duration(defaultApprovalTimeout, time.Second, week),
		ToolSearch:      m.get("toolSearch").boolean(false),
		Repos:           readRepos(m.get("repos")),
		Schedule:        readSchedule(m.get("schedule")),
		Notify:          readNotify(m.get("notify")),
		Run:             readRunLimits(m.get("run")),
		DailyTokens:     int64(m.get("dailyTokens").integer(defaultDailyTokens, 1, maxTokenLimit)),
	}
	readBuiltins(m, spec)
	if !m.has("model") {
		const remedy = "add a model, or remove it"
		if spec.Schedule != nil {
			m.get("schedule").fail("starts runs, and a stack with no model has none", remedy)
		}
		if spec.Repos != nil {
			m.get("repos").fail("are fetched before each run, and a stack with no model has none", remedy)
		}
	}
	spec.Instructions, _ = m.get("instructions").mayBeEmpty().text("write instructions: | and indent the text below it")
	spec.Servers = readServers(m.get("mcpServers"), spec)
	return spec
}

// NameRule says in words what can name a stack or a project.
const NameRule = "at most 63 lower-case letters, digits, _, - and ., starting with a letter or digit"

var stackName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,62}$`)

func readStackName(f field, filename string) string {
	if f.present() {
		return parsed(f, "", "use "+NameRule, matching(stackName))
	}
	name := strings.TrimSuffix(filepath.Base(filename), filepath.Ext(filename))
	if !stackName.MatchString(name) {
		f.fail("is missing, and the file's name cannot name a stack", "add a name of "+NameRule)
	}
	return name
}

func matching(pattern *regexp.Regexp) func(string) (string, bool) {
	return func(text string) (string, bool) { return text, pattern.MatchString(text) }
}

func readRunLimits(f field) RunLimits {
	m, ok := f.mayBeEmpty().mapping("write { turns: 100, tokens: 5000000, time: 1h }")
	if !ok {
		return defaultRunLimits
	}
	defer m.refuseUnknown()
	return RunLimits{
		Turns:  m.get("turns").integer(defaultRunLimits.Turns, 1, 10_000),
		Tokens: int64(m.get("tokens").integer(int(defaultRunLimits.Tokens), 1, maxTokenLimit)),
		Time:   m.get("time").duration(defaultRunLimits.Time, time.Second, week),
	}
}

func readStackEnv(f field) map[string]string {
	env := map[string]string{}
	for _, v := range readVariables(f, func(entry field, value Value) {
		checkEnv(entry, value)
		if value.SecretRef != "" {
			entry.fail("the stack's env reaches the sleeve, which never holds a key", "move it to the env of the server that needs it")
		}
	}) {
		env[v.Name] = v.Value.Text
	}
	return env
}

func publicHosts() egress.Allowlist {
	rule, _ := egress.ParseRule("*") // a constant that always parses
	return egress.Allowlist{rule}
}

func readEgress(f field, fallback egress.Allowlist) egress.Allowlist {
	if !f.present() {
		return fallback
	}
	const remedy = `write a host, host:port, "*.domain" or "*"`
	var rules egress.Allowlist
	for _, item := range f.items(`write [] for no network, ["*"] for public hosts, or a list of hosts`) {
		if text, ok := item.text(remedy); ok && !item.refusePlain(ordinaryName, text) {
			rules = append(rules, parsed(item, egress.Rule{}, remedy, func(text string) (egress.Rule, bool) {
				rule, err := egress.ParseRule(text)
				return rule, err == nil
			}))
		}
	}
	return rules
}

// readLimits has floors below which a Node server does not start, or starts too slowly to answer.
func readLimits(f field, limits sandbox.Limits) sandbox.Limits {
	m, ok := f.mayBeEmpty().mapping("write { memory: 1GiB, cpus: 1, pids: 256 }")
	if !ok {
		return limits
	}
	defer m.refuseUnknown()
	const memoryRemedy = "write a size from 64MiB to 1TiB with its unit, such as 512MiB or 2GiB"
	if memory := m.get("memory"); !memory.lacksUnit(memoryRemedy) {
		limits.Memory = parsed(memory, limits.Memory, memoryRemedy, parseMemory)
	}
	limits.CPUs = parsed(m.get("cpus"), limits.CPUs, "write a number from 0.1 to 1024, such as 0.5", func(text string) (float64, bool) {
		cpus, err := strconv.ParseFloat(text, 64)
		return cpus, err == nil && 0.1 <= cpus && cpus <= 1024
	})
	limits.Pids = m.get("pids").integer(limits.Pids, 32, 1_000_000)
	return limits
}

func parseMemory(text string) (int64, bool) {
	if strings.HasSuffix(text, "i") { // 512Mi, as Kubernetes writes it
		text += "B"
	}
	size, err := units.RAMInBytes(text)
	return size, err == nil && 64*units.MiB <= size && size <= units.TiB
}
