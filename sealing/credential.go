package sealing

import (
	"regexp"
	"strings"
)

// tokenShapes are formats that their issuers made recognisable on purpose.
var tokenShapes = []string{
	`gh[pousr]_[A-Za-z0-9]{30,}`,                     // GitHub
	`github_pat_\w{30,}`,                             // GitHub, fine-grained
	`gl(?:pat|dt|rt|ptt)-[\w-]{20,}`,                 // GitLab
	`sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{20,}`, // Anthropic, OpenAI, OpenRouter
	`sk-[A-Za-z0-9]{32,}`,                            // OpenAI and compatible services
	`[sr]k_(?:live|test)_[A-Za-z0-9]{20,}`,           // Stripe
	`(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{10,}`,  // Slack
	`hooks\.slack\.com/services/T\w+/B\w+/\w{20,}`,   // Slack webhook
	`(?:AKIA|ASIA)[A-Z0-9]{16}\b`,                    // AWS
	`AIza[\w-]{35}`,                                  // Google
	`ya29\.[\w-]{30,}`,                               // Google OAuth
	`(?:npm|hf|ntn|lin_api)_[A-Za-z0-9]{32,}`,        // npm, Hugging Face, Notion, Linear
	`pypi-AgE[\w-]{40,}`,                             // PyPI
	`sntry[su]_[\w+/=]{40,}`,                         // Sentry
	`SG\.[\w-]{22}\.[\w-]{43}`,                       // SendGrid
	`ATATT3[\w=-]{40,}`,                              // Atlassian
	`do[por]_v1_[a-f0-9]{64}`,                        // DigitalOcean
	`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}`,         // JWT
}

var credentialShape = regexp.MustCompile(
	`(?:^|[^A-Za-z0-9]|%[0-9A-Fa-f]{2})(?:` + strings.Join(tokenShapes, "|") + `)` +
		`|-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`)

// LooksLikeCredential reports whether text holds a credential of unmistakable
// shape: a vendor's token, a private key block or a JWT. Hashes, UUIDs and
// ordinary base64 are not.
func LooksLikeCredential(text string) bool { return credentialShape.MatchString(text) }
