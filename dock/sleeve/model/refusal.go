package model

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
)

// A refusal is a provider's error, as a response or as an event of a stream.
type refusal struct {
	status                     int
	kind, code, param, message string
	retryAfter                 time.Duration
	final                      bool // the provider says not to ask again
	keyless                    bool // no key was sent
}

// statusOfKind is for errors in a stream, whose status was 200.
var statusOfKind = map[string]int{
	"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402, "permission_error": 403,
	"not_found_error": 404, "request_too_large": 413, "rate_limit_error": 429,
}

func readRefusal(status int, header http.Header, body []byte) *refusal {
	var whole gjson.Result
	if gjson.ValidBytes(body) {
		whole = gjson.ParseBytes(body)
	}
	fault := whole.Get("error")
	r := &refusal{status: status, retryAfter: retryAfter(header), final: header.Get("X-Should-Retry") == "false"}
	if status == http.StatusOK && fault.Exists() {
		r.status = cmp.Or(statusOfKind[fault.Get("type").Str], http.StatusInternalServerError)
		if code := int(fault.Get("code").Int()); 400 <= code && code < 600 {
			r.status = code
		}
	}
	if r.message = fault.Str; !fault.IsObject() {
		fault = whole
	}
	r.kind, r.param = fault.Get("type").Str, fault.Get("param").Str
	r.code = cmp.Or(fault.Get("details.error_code").Str, fault.Get("code").Str)
	// OpenRouter passes on its own provider's words as metadata.
	r.message = cmp.Or(fault.Get("metadata.raw").Str, fault.Get("message").Str, r.message, fault.Get("detail").String(), http.StatusText(r.status))
	return r
}

func retryAfter(header http.Header) time.Duration {
	wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms")
	if err != nil {
		wait, err = time.ParseDuration(header.Get("Retry-After") + "s")
	}
	if err == nil {
		return wait
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return 0
}

// Error is never shortened: half of an echoed key could not be masked.
func (r *refusal) Error() string { return strconv.Quote(r.message) }

func (r *refusal) noQuota() bool {
	return r.status == http.StatusPaymentRequired || r.kind == "billing_error" || r.kind == "insufficient_quota" ||
		r.code == "insufficient_quota" || strings.HasSuffix(r.code, "spend_limit_reached")
}

// overflow has to go by the wording: Anthropic, vLLM and OpenRouter give this cause no code.
var overflow = regexp.MustCompile(`(?i)prompt is too long|maximum (context|model) length|exceeds? (the )?(available )?context|^request too large for`)

func (r *refusal) tooLong() bool {
	return r.code == "context_length_exceeded" || r.kind == "exceed_context_size_error" || overflow.MatchString(r.message)
}

func (r *refusal) mayPass() bool {
	if r.final || r.noQuota() || r.tooLong() || r.status == http.StatusNotImplemented {
		return false
	}
	return r.status >= 500 || slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, r.status)
}

// ofContent reports whether something in the request may be the cause.
// OpenRouter answers 404 when none of a model's providers takes images.
func (r *refusal) ofContent() bool {
	return !r.noQuota() && !r.tooLong() && slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound,
		http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, r.status)
}

var (
	// In Google's tools[0].function_declarations[7], the second number counts.
	toolNumber = regexp.MustCompile(`\btools[.\[](?:0\]\.function_declarations\[)?(\d+)`)
	toolNamed  = regexp.MustCompile("(?i)\\b(?:function|tool):? ['\"`]([\\w-]+)['\"`]")
)

// blames returns the one of the request's tools that the provider names or numbers.
func (r *refusal) blames(tools []call.Tool) (call.Tool, bool) {
	at := -1
	if m := toolNumber.FindStringSubmatch(r.param + " " + r.message); m != nil {
		at, _ = strconv.Atoi(m[1]) // Too many digits give the largest int.
	} else if m := toolNamed.FindStringSubmatch(r.message); m != nil {
		at = slices.IndexFunc(tools, func(t call.Tool) bool { return t.Name == m[1] })
	}
	if !r.ofContent() || at < 0 || at >= len(tools) {
		return call.Tool{}, false
	}
	return tools[at], true
}

func (r *refusal) explain(e Endpoint) error {
	said, versionPath := r.Error(), "ends in /v1"
	if e.Provider == "anthropic" {
		versionPath = "does not end in /v1"
	}
	switch {
	case r.noQuota():
		return fmt.Errorf("the model's account has used up its quota (%s): add credit or raise the limit with the provider", said)
	case r.tooLong(), r.status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w (%s)", ErrContextFull, said)
	case r.status == http.StatusOK:
		return fmt.Errorf("%s did not answer with a stream: check that model.baseURL is the address of the API, and %s", e.BaseURL, versionPath)
	case r.status/100 == 3:
		return fmt.Errorf("%s answered with a redirect, which the key does not follow: set model.baseURL to the final address", e.BaseURL)
	case r.status == http.StatusUnauthorized && r.keyless:
		return fmt.Errorf("%s wants a key (%s): name one in model.key", e.BaseURL, said)
	case r.status == http.StatusUnauthorized:
		return fmt.Errorf("%w (%s): replace the key that model.key names", ErrKeyRejected, said)
	case r.status == http.StatusForbidden:
		return fmt.Errorf("the model's key may not use %q (%s): check its permissions with the provider", e.Model, said)
	case r.status == http.StatusNotFound:
		return fmt.Errorf("%s has no model %q (%s): check model.name, and that model.baseURL %s", e.BaseURL, e.Model, said, versionPath)
	case r.status == http.StatusTooManyRequests:
		return fmt.Errorf("the model's key is over its rate limit (%s)", said)
	case r.status/100 == 4:
		return fmt.Errorf("the model's provider refused the request with HTTP %d: %s", r.status, said)
	}
	return fmt.Errorf("the model's provider failed (%s)", said)
}
