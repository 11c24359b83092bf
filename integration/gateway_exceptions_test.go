package integration

import "sleevedock/internal/testkit/conformancetest"

const noSamplingOrRoots = "The dock passes on no request for sampling or roots: a server would spend the client's model, or learn its paths."

// serverExceptions are the server scenarios that the gateway fails on purpose. docs/gateway.md repeats them.
var serverExceptions = map[string]conformancetest.Exception{
	"server-sse-polling": {
		Reason: "The dock resumes no stream. It answers this call with plain JSON, so none of the checks applies.",
		Shows:  "INFO server-sse-content-type",
	},
	"tools-call-sampling": {
		Reason: noSamplingOrRoots,
		Unmet:  []string{"tools-call-sampling"},
		Shows:  "Server did not request sampling from client",
	},
	"input-required-result-basic-sampling": {
		Reason: noSamplingOrRoots,
		Unmet:  []string{"sep-2322-sampling-incomplete"},
		Shows:  "Expected InputRequiredResult with sampling inputRequest",
	},
	"input-required-result-basic-list-roots": {
		Reason: noSamplingOrRoots,
		Unmet:  []string{"sep-2322-list-roots-incomplete"},
		Shows:  "Expected InputRequiredResult with roots/list inputRequest",
	},
	"input-required-result-multiple-input-requests": {
		Reason: noSamplingOrRoots,
		Unmet:  []string{"sep-2322-multiple-inputs-incomplete"},
		Shows:  "of different types: Expected InputRequiredResult",
	},
	"input-required-result-capability-check": {
		Reason: noSamplingOrRoots,
		Unmet:  []string{"sep-2322-respect-client-capabilities"},
		Shows:  "Server returned complete result",
	},
	"server-stateless": {
		Reason: "A tool that needs sampling ends as a tool error. Error -32021 would tell the client to declare sampling, which cannot help.",
		Unmet:  []string{"sep-2575-missing-capability-http-400", "sep-2575-server-rejects-undeclared-capability"},
		Shows:  "Server executed 'test_missing_capability'",
	},
	"input-required-result-basic-elicitation": {
		Reason: "The suite wants the fixture's own key for the question. The dock asks under a key of its own, as the protocol allows.",
		Unmet:  []string{"sep-2322-elicitation-incomplete"},
		Shows:  `inputRequests missing expected key "user_name"`,
	},
	"input-required-result-ignore-extra-params": {
		Reason: "The suite answers a question that was never put, with no requestState. That starts a new call, which asks it.",
		Unmet:  []string{"sep-2322-ignore-unexpected-params"},
		Shows:  "Server did not return complete result",
	},
	"input-required-result-non-tool-request": {
		Reason: "A server may ask questions during a tool call only, not during a prompt or a read.",
		Unmet:  []string{"sep-2322-non-tool-incomplete"},
		Shows:  "the tool stopped to ask for input",
	},
	"http-custom-header-server-validation": {
		Reason: "A call with no Mcp-Param-* header at all is accepted, since a client behind `dock mcp` cannot send any.",
		Unmet:  []string{"sep-2243-server-reject-param-mismatch", "sep-2243-server-validate-param-match"},
		Shows:  "SUCCESS sep-2243-server-validate-param-match: Server treats value without ?= suffix as literal",
	},
}
