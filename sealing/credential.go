package sealing

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// CredentialMarker replaces a credential that is known only by its shape.
const CredentialMarker = "***dock.credential***"

// tokenShapes are formats that their issuers made recognisable on purpose:
// the ways in which each can open, and a pattern for the rest.
var tokenShapes = []struct{ openings, rest string }{
	{"ghp_ gho_ ghu_ ghs_ ghr_", `[A-Za-z0-9]{30,}`},                          // GitHub
	{"github_pat_", `\w{30,}`},                                                // GitHub, fine-grained
	{"glpat- gldt- glrt- glptt-", `[\w-]{20,}`},                               // GitLab
	{"sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or-v1-", `[\w-]{20,}`},        // Anthropic, OpenAI, OpenRouter
	{"sk-", `[A-Za-z0-9]{32,}`},                                               // OpenAI and compatible services
	{"sk_live_ sk_test_ rk_live_ rk_test_", `[A-Za-z0-9]{20,}`},               // Stripe
	{"xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-", `[0-9]+-[A-Za-z0-9-]{10,}`}, // Slack
	{"hooks.slack.com/services/T", `\w+/B\w+/\w{20,}`},                        // Slack webhook
	{"AKIA ASIA", `[A-Z0-9]{16}\b`},                                           // AWS
	{"AIza", `[\w-]{34}(?:-|\w\b)`},                                           // Google
	{"ya29.", `[\w.-]{29,}[\w-]`},                                             // Google OAuth
	{"npm_ hf_ ntn_ lin_api_", `[A-Za-z0-9]{32,}`},                            // npm, Hugging Face, Notion, Linear
	{"pypi-AgE", `[\w-]{40,}`},                                                // PyPI
	{"sntrys_ sntryu_", `[\w+/=]{40,}`},                                       // Sentry
	{"SG.", `[\w-]{22}\.[\w-]{43}`},                                           // SendGrid
	{"ATATT3", `[\w=-]{40,}`},                                                 // Atlassian
	{"dop_v1_ doo_v1_ dor_v1_", `[a-f0-9]{64}`},                               // DigitalOcean
}

const (
	// anchors are bytes of which every opening has one, after its first byte.
	// Text is searched for these alone, at the speed of bytes.IndexByte.
	anchors       = "IJ_-.T"
	minTokenBytes = 17
	// blobBytes of base64url before an opening show that it is there by chance.
	blobBytes = 64
)

// An opening is the literal start of a credential.
type opening struct {
	text   string
	anchor int                // where in text
	length func(s []byte) int // of the credential that s starts with, or zero
}

// openings is indexed by the anchor, then by the byte before it.
var openings = func() (table [len(anchors)][256][]opening) {
	add := func(text string, length func([]byte) int) {
		for i := range anchors {
			if before := strings.IndexByte(text[1:], anchors[i]); before >= 0 {
				table[i][text[before]] = append(table[i][text[before]], opening{text, before + 1, length})
				return
			}
		}
		panic("no anchor in " + text)
	}
	add(keyOpening, func(s []byte) int { return readKeyBlock(s).length })
	add("eyJ", jwtLength)
	for _, shape := range tokenShapes {
		rest := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^" + shape.rest) })
		for text := range strings.FieldsSeq(shape.openings) {
			add(text, func(s []byte) int {
				if match := rest().Find(s[len(text):]); match != nil {
					return len(text) + len(match)
				}
				return 0
			})
		}
	}
	return table
}()

// jwtLength needs no regexp, which a long run that is almost a JWT would keep busy for seconds.
func jwtLength(s []byte) (length int) {
	for part, least := range [...]int{11, 11, 16} {
		start := length
		for length < len(s) && !needsEscape(rune(s[length])) && s[length] != '.' {
			length++
		}
		if length-start < least || part == 0 && !bytes.HasPrefix(s[length:], []byte(".eyJ")) || part == 1 && !bytes.HasPrefix(s[length:], []byte(".")) {
			return 0
		}
		length++
	}
	return length - 1
}

// LooksLikeCredential reports whether text holds a credential of unmistakable
// shape: a vendor's token, a private key block or a JWT. Hashes, UUIDs and
// ordinary base64 are not.
func LooksLikeCredential(text string) bool {
	return len(findCredentials([]byte(text))) > 0 || keyHeader.MatchString(text)
}

// MaskCredentials puts [CredentialMarker] in place of each credential of
// unmistakable shape, and counts them. It returns s itself when there is none.
func MaskCredentials(s []byte) (masked []byte, count int) {
	spans := findCredentials(s)
	if len(spans) == 0 {
		return s, 0
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	done := 0
	for _, found := range spans {
		if found.start >= done {
			masked = append(append(masked, s[done:found.start]...), CredentialMarker...)
			count++
		}
		done = max(done, found.end)
	}
	return append(masked, s[done:]...), count
}

type span struct{ start, end int }

// findCredentials returns spans that may overlap, in no order.
func findCredentials(s []byte) (spans []span) {
	if len(s) < minTokenBytes {
		return nil
	}
	for i := range len(anchors) {
		for at := 1; at < len(s); at++ {
			skip := bytes.IndexByte(s[at:], anchors[i])
			if skip < 0 {
				break
			}
			at += skip
			for _, o := range openings[i][s[at-1]] {
				if found := o.match(s, at-o.anchor); found.end > found.start {
					spans, at = append(spans, found), found.end-1
					break
				}
			}
		}
	}
	return spans
}

// match returns the credential that opens this way at start, or an empty span.
func (o opening) match(s []byte, start int) span {
	if start < 0 || len(s)-start < len(o.text) || string(s[start:start+len(o.text)]) != o.text {
		return span{}
	}
	if o.text != keyOpening && !endsWord(s[:start]) {
		return span{}
	}
	return span{start, start + o.length(s[start:])}
}

// finalEscape matches a URL, JSON or terminal escape at the end of a text.
var finalEscape = regexp.MustCompile(`(?:%[0-9A-Fa-f]{2}|\\[nrt]|\\u[0-9A-Fa-f]{4}|\x1b\[[0-9;]*m)$`)

// endsWord reports whether a token can start after before.
func endsWord(before []byte) bool {
	if len(before) == 0 {
		return true
	}
	if isAlphanumeric(before[len(before)-1]) {
		last := before[max(0, len(before)-16):]
		return bytes.ContainsAny(last, "%\\\x1b") && finalEscape.Match(last)
	}
	return len(before) < blobBytes ||
		slices.ContainsFunc(before[len(before)-blobBytes:], func(c byte) bool { return !isAlphanumeric(c) && c != '-' && c != '_' })
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
