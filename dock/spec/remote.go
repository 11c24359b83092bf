package spec

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

const maxURLLength = 512

func readRemote(m *mapping) *Remote {
	remote := &Remote{URL: readURL(m.get("url"), "https://example.com/mcp", "headers"), Transport: m.get("transport").oneOf("", "http", "sse")}
	headers := firstUses{}
	remote.Headers = readVariables(m.get("headers"), func(entry field, value Value) {
		checkHeader(entry, value)
		headers.claim(entry, "header", strings.ToLower(entry.name))
	})
	remote.Query = readVariables(m.get("query"), func(entry field, _ Value) {
		switch {
		case !queryName.MatchString(entry.name):
			entry.fail("is not a parameter's name", "use letters, digits and _ . - [ ] $")
		case remote.URL != nil && remote.URL.Query().Has(entry.name):
			entry.fail("is also in the url", "keep one of the two")
		}
	})
	return remote
}

var (
	queryName = regexp.MustCompile(`^[\w.\[\]$-]+$`)

	// protocolHeader matches the headers that HTTP and MCP depend on the dock to set.
	protocolHeader = regexp.MustCompile(`(?i)^(host|accept|accept-encoding|connection|content-(encoding|length|type)|` +
		`expect|keep-alive|last-event-id|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|` +
		`mcp-(method|name|param-.*|protocol-version|session-id))$`)
)

func checkHeader(entry field, value Value) {
	switch {
	case !httpguts.ValidHeaderFieldName(entry.name):
		entry.fail("is not a header's name", "use letters, digits and -, then a colon, a space and the value")
	case protocolHeader.MatchString(entry.name):
		entry.fail("is a header that the dock sets itself", "remove it")
	case !httpguts.ValidHeaderFieldValue(value.Prefix + value.Text):
		entry.fail("holds a line break or a control character", "write the value on one line")
	case strings.EqualFold(value.Prefix, "Bearer") || strings.EqualFold(value.Prefix, "Basic"):
		entry.fail("has no space between its prefix and the key", `put the space in quotes, as in prefix: "Bearer "`)
	}
}

// readBaseURL reads an address that paths are added to.
func readBaseURL(f field, example, keyField string) *url.URL {
	u := readURL(f, example, keyField)
	if u != nil && u.RawQuery != "" {
		f.fail("has a query", "remove the ? and what follows it")
	}
	return u
}

// readURL's remedies show the example, and name keyField as the place for a key.
func readURL(f field, example, keyField string) *url.URL {
	remedy := "write a whole address, such as " + example
	text, ok := f.text(remedy)
	if !ok {
		return nil
	}
	if variableReference.MatchString(text) {
		f.refusePlaceholder()
		return nil
	}
	if f.refusePlain(ordinaryName, text) {
		return nil
	}
	u, err := url.Parse(text) // its error quotes the URL
	switch {
	case utf8.RuneCountInString(text) > maxURLLength:
		f.fail(fmt.Sprintf("is longer than %d characters", maxURLLength), "move long parameters to query or headers")
	case err != nil || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) || u.Scheme != "https" && u.Scheme != "http":
		f.fail("is not an HTTPS address", remedy)
	case !validPort(u.Port()):
		f.fail("has a port that does not exist", "use one from 1 to 65535")
	case u.User != nil:
		f.fail("has a user name", "remove it, and put { secretRef: NAME } in "+keyField)
	case strings.Contains(text, "#"):
		f.fail("has a fragment", "remove the # and what follows it")
	case u.Scheme == "http" && !IsPrivateHost(u.Hostname()):
		f.fail("uses plain HTTP to a host that is not loopback or private", "use https://")
	default:
		return u
	}
	return nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}

// privateName matches names that public DNS does not serve: one label, or a private suffix.
var privateName = regexp.MustCompile(`(?i)^[a-z][\w-]*$|\.(localhost|internal|local|lan|svc|home\.arpa)$`)

// IsPrivateHost reports whether a host is one that plain HTTP may be used with.
func IsPrivateHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback() || address.IsPrivate()
	}
	return privateName.MatchString(host)
}
