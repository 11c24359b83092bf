package spec

import (
	"net/url"
	"strings"
	"testing"
	"time"
)

const agent = "model: {provider: anthropic, name: m, key: {secretRef: k}}\n"

func TestUnattendedFields(t *testing.T) {
	spec := valid(t, agent+`
schedule: { cron: " 0  9 * * MON-fri", timezone: Europe/Berlin, task: “Triage” }
repos:
  - { url: "https://example.com/team/app.git", ref: release/1.0, key: { secretRef: git } }
  - { url: "https://example.com/team/docs/", path: /workspace/app2/docs/ }
notify: { url: { secretRef: hook }, on: [failure, answer, failure] }
run: { turns: 5, tokens: 1000, time: 10m }
dailyTokens: 3000000000
approvalTimeout: 5m
`)
	equal(t, spec.Schedule, &Schedule{"0 9 * * MON-fri", "Europe/Berlin", "“Triage”"})
	equal(t, spec.Repos[0], Repo{&url.URL{Scheme: "https", Host: "example.com", Path: "/team/app.git"}, "release/1.0", "app", Value{SecretRef: "git"}})
	equal(t, spec.Repos[1].Path, "app2/docs")
	equal(t, spec.Notify, &Notify{Value{SecretRef: "hook"}, []NotifyKind{NotifyAnswer, NotifyFailure}})
	equal(t, []bool{spec.Notify.Wants(NotifyFailure), spec.Notify.Wants(NotifyApproval), valid(t, agent).Notify.Wants(NotifyFailure)}, []bool{true, false, false})
	equal(t, []any{spec.Run, spec.DailyTokens, spec.ApprovalTimeout}, []any{RunLimits{5, 1000, 10 * time.Minute}, int64(3e9), 5 * time.Minute})
	equal(t, spec.KeyUses(), []KeyUse{{"k", "model.key", false}, {"git", "repos.key", false}, {"hook", "notify.url", false}})
}

func TestUnattendedDefaults(t *testing.T) {
	equal(t, valid(t, agent+"notify: {secretRef: hook}\nschedule: {cron: '@daily', task: t}"), valid(t, agent+`
notify: { url: { secretRef: hook }, on: [answer, failure, key_rejected, approval] }
schedule: { cron: "0 0 * * *", timezone: utc, task: t }
run: { turns: 100, tokens: 5000000, time: 1h }
dailyTokens: 20000000
approvalTimeout: 15m
approve: []
toolSearch: false
`))
}

func TestOpenAI(t *testing.T) {
	equal(t, valid(t, "model: {provider: openai, name: m, key: {secretRef: k}}").Model.BaseURL.String(), "https://api.openai.com/v1")
	keyless := valid(t, "model: {provider: openai, name: m, baseURL: 'http://localhost:11434/v1', contextTokens: 8000, maxOutputTokens: 500}")
	equal(t, []int{len(keyless.KeyUses()), keyless.Model.ContextTokens, keyless.Model.MaxOutputTokens}, []int{0, 8000, 500})
}

func TestApprovalsAndBuiltins(t *testing.T) {
	writes, named := valid(t, remote+"approve: writes").Servers[0], valid(t, remote+`approve: ["create_*"]`).Servers[0]
	stack, plain := valid(t, "builtins: [shell, '*_file']\napprove: [shell]"), valid(t, remote)
	equal(t, []bool{writes.NeedsApproval("x", false), writes.NeedsApproval("x", true)}, []bool{true, false})
	equal(t, []bool{named.NeedsApproval("create_a/b", true), named.NeedsApproval("delete", false)}, []bool{true, false})
	equal(t, []bool{stack.BuiltinNeedsApproval("shell", false), stack.BuiltinNeedsApproval("edit_file", false)}, []bool{true, false})
	equal(t, []bool{stack.OffersBuiltin("edit_file"), stack.OffersBuiltin("fetch"), valid(t, "builtins: []").OffersBuiltin("shell")}, []bool{true, false, false})
	equal(t, []bool{plain.OffersBuiltin("shell"), plain.BuiltinNeedsApproval("shell", false), plain.Servers[0].NeedsApproval("x", false)}, []bool{true, false, false})

	for source, want := range map[string]string{
		remote + "\napprove: writes":                 "covers only the built-in tools",
		remote + "prefix: gh_\n  approve: [gh_push]": "may match nothing",
	} {
		if spec, problems := Parse("a.yaml", []byte(source)); spec == nil || !strings.Contains(problems.String(), want) {
			t.Errorf("%s\nwant a spec and %q, got %s", source, want, problems)
		}
	}
}

func TestAServerInheritsToolSearch(t *testing.T) {
	servers := valid(t, remote+"\n- {name: b, url: 'https://a.com', toolSearch: false}\ntoolSearch: true").Servers
	equal(t, []bool{servers[0].ToolSearch, servers[1].ToolSearch}, []bool{true, false})
}

func TestSundayHasThreeNames(t *testing.T) {
	for weekday, want := range map[string]uint64{"7": 1, "SUN": 1, "3,7": 0b1001, "5-7": 0b1100001, "sat-sun": 0b1000001, "0-7": 0b1111111, "sun-tue": 0b111} {
		times, err := valid(t, agent+"schedule: {task: t, cron: '0 0 * * "+weekday+"'}").Schedule.Times()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, times.Dow, want)
	}
}

func TestUnattendedMistakes(t *testing.T) {
	cron := func(line string) string { return agent + "schedule: {task: t, cron: '" + line + "'}" }
	zone := func(name string) string { return agent + "schedule: {task: t, cron: '@daily', timezone: " + name + "}" }
	repo := func(rest string) string { return agent + "repos: [{url: 'https://a.com/app', " + rest + "}]" }
	for _, c := range [][2]string{
		{"schedule: {task: t, cron: '@daily'}", "no model"},
		{"repos: [{url: 'https://a.com/app'}]", "no model"},
		{agent + "schedule: {cron: '@daily'}", "schedule.task: is missing"},
		{agent + "schedule: 0 9 * * *", "must be a mapping"},
		{agent + "schedule:\n  task: t\n  cron: */5 * * * *", "quotes"},
		{cron("0 0 30 2 *"), "never fires"},
		{cron("0 0 9 * * *"), "has 6"},
		{cron("@every 5m"), "five fields"},
		{cron("TZ=UTC 9 * * *"), "its minute"},
		{cron("0 24 * * *"), "its hour"},
		{cron("0 9, * * *"), "its hour"},
		{cron("0 *-5 * * *"), "its hour"},
		{cron("0 9 * * 8"), "its weekday"},
		{cron("*/90 * * * *"), "step longer"},
		{zone("Local"), "Europe/Berlin"},
		{zone("EST"), "Europe/Berlin"},
		{zone("Europe/Berln"), "schedule.timezone"},
		{repo("path: ../x"), "below /workspace"},
		{repo("path: a/../.."), "below /workspace"},
		{repo("path: /etc"), "below /workspace"},
		{repo("path: /workspace"), "below /workspace"},
		{repo("path: ."), "below /workspace"},
		{repo("path: a/.git/hooks"), "below /workspace"},
		{repo("}, {url: 'https://b.com/app.git'"), "repos[1].path: overlaps"},
		{repo("}, {url: 'https://b.com/b', path: app/b"), "overlaps"},
		{repo("path: src/a}, {url: 'https://b.com/src'"), "overlaps"},
		{repo("ref: --force"), "repos[0].ref"},
		{repo("ref: 'a:b'"), "repos[0].ref"},
		{repo("branch: main"), "did you mean ref?"},
		{agent + "repos: [{url: 'git@a.com:team/app.git'}]", "not an HTTPS address"},
		{agent + "repos: [{url: 'https://a.com'}]", "path: is missing"},
		{agent + "repos: [{url: 'https://a.com/app?x=1'}]", "has a query"},
		{"notify: {on: [answer]}", "either url or secretRef"},
		{"notify: {secretRef: a, on: []}", "nothing would be sent"},
		{"notify: {secretRef: a, on: [failed]}", "notify.on[0]"},
		{remote + "approve:", "approve: writes"},
		{remote + "approve: true", "approve: writes"},
		{remote + "approve: [writes]", "no brackets"},
		{remote + "approve: [a__push]", "starts with the server's prefix"},
		{remote + "approve: ['a, b']", "one tool's name"},
		{remote + "approve: ['create_.*']", "one tool's name"},
		{remote + "tools: [push]\n  approve: [psuh]", "matches nothing in tools"},
		{"approve: [bash]", "matches no built-in tool"},
		{"builtins: [read]", "matches no built-in tool"},
		{"builtins:", "remove it for all"},
		{"run: {turns: 0}", "run.turns"},
		{"run: {time: 60}", "has no unit"},
		{"dailyTokens: 2M", "digits only"},
		{"model: {provider: openai, name: m}", "model.key: is missing"},
		{"model: {provider: anthropic, name: m, baseURL: 'http://localhost'}", "model.key: is missing"},
		{"model: {provider: openai, name: m, key: {secretRef: k}, contextTokens: 2000, maxOutputTokens: 2000}", "no room"},
	} {
		refused(t, c[0], c[1])
	}
}

func TestAPastedWebhookOrRepositoryTokenIsRefusedUnseen(t *testing.T) {
	secret := strings.Repeat("abcdefgh", 3)
	for _, source := range []string{
		"notify: https://chat.example.com/hooks/" + secret,
		"notify: {url: 'https://chat.example.com/hooks/" + secret + "'}",
		"notify: {secretRef: 'https://chat.example.com/hooks/" + secret + "'}",
		"notify: {url: 'https://hooks.slack.com/services/T0/B0/" + secret + "'}",
		"repos: [{url: 'https://oauth2:" + secret + "@a.com/app'}]",
		"repos: [{url: 'https://" + secret + "@a.com/app'}]",
		"repos: [{url: 'https://a.com/app?private_token=" + secret + "'}]",
		"repos: [{url: 'https://a.com/app', key: " + secret + "}]",
	} {
		refused(t, agent+source, "secretRef: NAME")
		if _, problems := Parse("a.yaml", []byte(agent+source)); strings.Contains(problems.String(), secret) {
			t.Errorf("the key is repeated in %s", problems)
		}
	}
}
