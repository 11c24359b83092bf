package notify

import (
	"regexp"
	"strings"
	"unicode"

	"sleevedock/dock/spec"
)

// The most characters of a message that are sent. Slack advises 4,000 in all.
const (
	maxTitle = 200
	maxText  = 3500
)

// Message is one notification. The caller has masked its Title and Text.
type Message struct {
	Kind               spec.NotifyKind
	Stack, Title, Text string
}

// payload is what a Slack incoming webhook takes. Previews are off because they would have the
// chat service fetch any address that a model wrote.
type payload struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

var signs = map[spec.NotifyKind]string{
	spec.NotifyAnswer: "✅", spec.NotifyFailure: "❌", spec.NotifyKeyRejected: "🔑", spec.NotifyApproval: "✋",
}

func (m Message) payload() payload {
	title := cut(strings.Join(strings.Fields(m.Title), " "), maxTitle, "…")
	body := cut(m.Text, maxText, "… (cut; dock runs has the rest)")
	return payload{Text: inert(strings.TrimSpace(signs[m.Kind] + " " + m.Stack + ": " + title + "\n" + body))}
}

func cut(text string, most int, notice string) string {
	for i := range text {
		if most--; most < 0 {
			return text[:i] + notice
		}
	}
	return text
}

const zeroWidthSpace = "\u200b"

var (
	// Slack's mentions and links are all in angle brackets. Services that copy its webhook also read
	// Markdown links and bare @names, which a zero-width space breaks.
	markup  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "](", "]"+zeroWidthSpace+"(", "]:", "]"+zeroWidthSpace+":")
	mention = regexp.MustCompile(`(?i)(^|[^a-z0-9])@+|@(?:all|channel|everyone|here)\b`)
)

// inert returns text that a chat service shows as written, and that calls nobody.
func inert(text string) string {
	text = strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return -1
		}
		return r
	}, text)
	return markup.Replace(mention.ReplaceAllStringFunc(text, func(found string) string {
		return strings.ReplaceAll(found, "@", "@"+zeroWidthSpace)
	}))
}
