package spec

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sleevedock/sealing"
)

// nameClass is what the name of a variable, header, parameter or flag says of its value.
type nameClass int

const (
	ordinaryName nameClass = iota
	suspectName            // STRIPE_KEY, but also SORT_KEY: a key if the value looks random
	keyName                // GITHUB_TOKEN: a key unless the value plainly is not one
)

// These match a name in lower case with its words joined by _.
var (
	aboutAKey = regexp.MustCompile(`(^|_)(file|path|dir|url|uri|endpoint|host|address|name|user|username|id|ref|arn|type|header|` +
		`length|ttl|expiry|timeout|limit|mode|method|env|var|region|backend|provider|store|policy|prefix|version|` +
		`(cache|idempotency|public|partition|project|routing|sort)_key)$`)
	namesASwitch = regexp.MustCompile(`^(no|use|skip|max|min|require|allow|enable|disable)_`)
	namesAKey    = regexp.MustCompile(`(password|passwd|passphrase|secret)(_|$)|(token|apikey|(^|_)(authorization|cookie)|_(pat|pass|pwd)|` +
		`(api|access|private|license|subscription|signing|encryption|master)_key)(_?\d+)?$`)
	mayNameAKey = regexp.MustCompile(`(^|_)(token|keys?|apikey|secrets|auth|bearer|credentials?|pat|pass|pwd|sig|signature)(_|$)`)

	wordStart    = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	wordBoundary = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

func classify(name string) nameClass {
	name = wordBoundary.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "_")
	switch name = strings.ToLower(strings.Trim(name, "_")); {
	case aboutAKey.MatchString(name):
		return ordinaryName
	case namesAKey.MatchString(name) && !namesASwitch.MatchString(name):
		return keyName
	case mayNameAKey.MatchString(name):
		return suspectName
	}
	return ordinaryName
}

// finding is what a text holds, from least to most serious.
type finding int

const (
	innocent finding = iota
	placeholder
	pastedKey
)

// place says how much doubt a text gets. In a setting "password=hunter" is a password; in
// instructions or a comment, "password: never share it" is a sentence.
type place int

const (
	inProse place = iota
	inSetting
)

var (
	authScheme      = regexp.MustCompile(`(?i)^(bearer|basic|token)(\s+|$)`)
	placeholderText = regexp.MustCompile(`^(\$\{|\$[A-Z_]+$|\{\{|<|%\w+%$|(?i:your[_-])|\*+$|(?i:x{3,})$|\.\.\.)`)
	plainSetting    = regexp.MustCompile(`(?i)^(|true|false|yes|no|on|off|none|null|auto|unused|\d{1,5}|/(workspace|tmp)(/.*)?)$`)
	filePath        = regexp.MustCompile(`^[.~]?(/[\w.-]+)+$`)
	passwordShape   = regexp.MustCompile(`^[A-Za-z][^\d./-]*\d[^-]*$`)
)

// judge decides on a value that goes by a name of that class.
func judge(class nameClass, value string, where place) finding {
	value = authScheme.ReplaceAllString(strings.TrimSpace(value), "")
	switch {
	case class == ordinaryName || plainSetting.MatchString(value):
		return innocent
	case placeholderText.MatchString(value):
		return placeholder
	case looksRandom(value) && !strings.Contains(value, "://"):
		return pastedKey
	case class == suspectName || filePath.MatchString(value):
		return innocent
	case where == inSetting || len(value) >= 8 && passwordShape.MatchString(value):
		return pastedKey
	}
	return innocent
}

var (
	// naming matches what comes before a value: NAME=, "name": , --name , or "API key is ".
	naming = regexp.MustCompile(`(?i)(api key|[a-z][\w.-]*)(["']?[ \t]*[:=][ \t]*| is:? )|(--[\w-]+|\bbearer|\bapi key|\btoken)( +)`)
	// namedValue matches the value that follows.
	namedValue = regexp.MustCompile("^[\"'`]?((?i:bearer|basic|token) +)?([^\\s\"'`&;,{}\\[\\]]*\\{?)")
	// keyWord is in every name that classify cares about, and spares most text the slower patterns.
	keyWord     = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|auth|bearer|cookie|credential|pat|sig`)
	urlPassword = regexp.MustCompile(`://[^\s/:@]*:([^\s/@]+)@`)
)

// scan looks inside a text for passwords in URLs, and for names followed by their keys.
func scan(text string, where place) (found finding) {
	for _, match := range urlPassword.FindAllStringSubmatch(text, -1) {
		found = max(found, judge(keyName, match[1], where))
		if where == inSetting && found == innocent { // there, even 1234 is a password
			found = pastedKey
		}
	}
	for _, match := range naming.FindAllStringIndex(text, -1) {
		before, name, rest := text[:match[0]], text[match[0]:match[1]], text[match[1]:]
		if !keyWord.MatchString(name) || isAddressPart(before, name) {
			continue
		}
		class := classify(strings.TrimSuffix(strings.TrimRight(name, ": "), " is"))
		if strings.HasSuffix(name, " ") && !strings.ContainsAny(name, ":=") && !strings.HasPrefix(name, "--") {
			class = min(class, suspectName) // only a space ties the value to the name
		}
		value := namedValue.FindStringSubmatch(rest[:min(len(rest), maxNameLength)])[2]
		if value != "{" {
			found = max(found, judge(class, value, where))
		}
	}
	return found
}

// isAddressPart recognises the colon of http://secret:8200 or of an ARN.
func isAddressPart(before, name string) bool {
	return strings.HasSuffix(name, ":") && strings.TrimRight(before, "/@:") != before
}

// proseHoldsKey is the test that all text in a spec must pass.
func proseHoldsKey(text string) bool {
	if decoded, err := url.PathUnescape(text); err == nil && decoded != text && sealing.LooksLikeCredential(decoded) {
		return true
	}
	return sealing.LooksLikeCredential(text) || scan(text, inProse) == pastedKey
}

var (
	longRun     = regexp.MustCompile(`[A-Za-z0-9]{12,}`)
	uuid        = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	digitInWord = regexp.MustCompile(`[A-Za-z]\d|\d[A-Za-z]`)
	caseChange  = regexp.MustCompile(`[a-z][A-Z]`)
)

// looksRandom reports whether text has a stretch that was generated rather than written.
func looksRandom(text string) bool {
	return uuid.MatchString(text) || slices.ContainsFunc(longRun.FindAllString(text, -1), func(run string) bool {
		return len(digitInWord.FindAllString(run, 2)) == 2 ||
			len(run) >= 24 && (digitInWord.MatchString(run) || len(caseChange.FindAllString(run, 6)) == 6)
	})
}
