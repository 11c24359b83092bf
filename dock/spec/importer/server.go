package importer

import (
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sleevedock/dock/spec"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

// A server is an entry on its way into a spec.
type server struct {
	entry
	known    map[string]bool // the values of the file's keys
	keyNames names           // those of the whole file
	getenv   func(string) string

	specArgs                        []spec.Value
	specEnv, specHeaders, specQuery []spec.Variable
	keys                            []Key
}

func (s *server) convert() error {
	for _, variable := range s.env { // before a launcher moves or drops them
		if namesKey(variable.name) && !placeholder.MatchString(variable.text) {
			s.learn(variable.text[len(lead.FindString(variable.text)):])
		}
	}
	var err error
	switch {
	case s.err != nil:
		return s.err
	case s.url == "" && s.command == "":
		return errors.New("it has neither a url nor a command")
	case s.url != "" && s.command != "":
		return errors.New("it has both a url and a command; keep one")
	case s.command != "":
		if err = s.unwrap(); err != nil {
			return err
		}
	}
	if s.url != "" {
		err = s.convertRemote()
	} else {
		err = s.convertLocal()
	}
	if err != nil {
		return err
	}
	if s.prefix != "" && !toolPrefix.MatchString(s.prefix) {
		s.prefix = strings.ReplaceAll(shorten(slug(s.prefix), maxServerName), "-", "_") + "_"
		s.note("its prefix is changed to letters, digits and _, ending in _")
	}
	return check(s)
}

var toolPrefix = regexp.MustCompile(`^\w{0,41}_$`)

func (s *server) variables(settings []setting) (variables []spec.Variable) {
	for _, setting := range settings {
		if looksRandom(setting.name) {
			s.note("a setting is left out, as its name looks like a key")
		} else if value, complete := s.value(setting.name, setting.text); complete {
			variables = append(variables, spec.Variable{Name: setting.name, Value: value})
		} else {
			s.note("%s is left out, as it takes its value from this machine; if the server needs it, write it in", quote(setting.name))
		}
	}
	return variables
}

// bind says where the server's keys may go.
func (s *server) bind(destinations ...sealing.Destination) {
	for i := range s.keys {
		s.keys[i].Destinations = destinations
	}
}

// clientHeader matches headers that configs often have, and that the dock sets itself.
var clientHeader = regexp.MustCompile(`(?i)^(accept|content-type|mcp-protocol-version)$`)

func (s *server) convertRemote() error {
	switch slug(s.transport) {
	case "http", "streamable-http", "streamablehttp":
		s.transport = "http"
	case "sse":
	case "", "stdio":
		s.transport = ""
	default:
		return errors.New("its transport is neither streamable HTTP nor SSE")
	}
	address, query, _ := strings.Cut(s.url, "?")
	address = s.fillPlain(address)
	u, err := url.Parse(address)
	switch {
	case placeholder.MatchString(address):
		return errors.New("its url has a placeholder before the query; write the address out, with any key in a header or the query")
	case err != nil || u.Host == "":
		return errors.New("its url is not a whole address, such as https://example.com/mcp")
	case s.isKey("", "a "+u.Path):
		return errors.New("its url's path looks as if it holds a key, which a spec takes only in a header or the query; if it is no secret, add the server by hand")
	}
	if u.User != nil {
		password, _ := u.User.Password()
		s.learn(password)
		s.headers = set(s.headers, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		s.note("the url's user and password become an Authorization header, whose key is USER:PASSWORD in base64")
	}
	s.specHeaders = s.variables(slices.DeleteFunc(slices.Clone(s.headers), func(h setting) bool { return clientHeader.MatchString(h.name) }))
	query, _, _ = strings.Cut(query, "#")
	u.User, u.Fragment = nil, ""
	if u.RawQuery, err = s.convertQuery(query); err != nil {
		return err
	}
	if len(s.env)+len(s.args) > 0 {
		s.note("env and args are left out, as a remote server has none")
	}
	s.url = u.String()
	s.bind(sealing.OriginOf(u))
	return nil
}

// convertQuery moves keys out of a URL's query, and returns the rest as it was written.
func (s *server) convertQuery(query string) (string, error) {
	var kept []string
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		rawName, rawText, _ := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(rawName)
		text, badText := url.QueryUnescape(rawText)
		if badName != nil || badText != nil || looksRandom(name) {
			return "", errors.New("its url's query is not NAME=VALUE pairs")
		}
		if converted := s.variables([]setting{{name, text}}); len(converted) == 1 && converted[0].Value == (spec.Value{Text: text}) {
			kept = append(kept, pair)
		} else {
			s.specQuery = append(s.specQuery, converted...)
		}
	}
	return strings.Join(kept, "&"), nil
}

var (
	flagName = regexp.MustCompile(`^(--?[\w.-]+)(=|$)`)
	webURL   = regexp.MustCompile(`https?://[^/?#\s"']+`)
	loopback = regexp.MustCompile(`\b(localhost|127\.0\.0\.1|host\.docker\.internal)\b`)
)

func (s *server) convertLocal() error {
	command, err := s.parseCommand()
	if err != nil {
		return err
	}
	s.specEnv = s.variables(slices.DeleteFunc(slices.Clone(s.env), func(v setting) bool {
		ofThisMachine := v.name == "PATH" || v.name == "HOME" || v.name == "NODE_PATH"
		if ofThisMachine {
			s.note("%s is left out, as a container has its own", v.name)
		}
		return ofThisMachine
	}))
	s.convertArgs(command.ArgsFrom)
	if len(s.headers) > 0 {
		s.note("headers are left out, as a local server has none")
	}
	texts := slices.Clone(s.args)
	for _, variable := range s.env {
		texts = append(texts, variable.text)
	}
	if slices.ContainsFunc(texts, loopback.MatchString) {
		s.note("in its container this machine is host.dock.internal; use that name, and list it with its port under egress")
	}
	if len(s.keys) == 0 || command.FromWorkspace() {
		return nil
	}
	pkg, err := sealing.ParseDestination(command.Package.Ecosystem + ":" + command.Package.Name)
	s.bind(append([]sealing.Destination{pkg}, s.origins(pkg)...)...)
	return err
}

func (s *server) parseCommand() (packages.Command, error) {
	if s.image != "" {
		s.image = s.fillPlain(s.image)
		command, err := packages.ParseImage(s.image)
		if err != nil || s.holdsKnownKey(s.image) || looksRandom(command.Package.Name) && !strings.Contains(s.image, "/") {
			return command, errors.New("its `docker run` has no image's reference where one belongs")
		}
		return command, nil
	}
	command, err := packages.ParseCommand(s.command, s.args)
	switch {
	case err != nil && !looksRandom(err.Error()) && !s.holdsKnownKey(err.Error()):
		return command, err
	case err != nil || slices.ContainsFunc(s.args[:command.ArgsFrom], looksRandom):
		return command, errors.New("its arguments do not start with a package")
	}
	return command, nil
}

// convertArgs leaves alone the first arguments, which say what to install.
func (s *server) convertArgs(from int) {
	var flag string // the one that the next argument may belong to
	for i, arg := range s.args {
		value, complete := spec.Value{Text: arg}, true
		match := flagName.FindStringSubmatch(arg)
		switch {
		case i < from:
			match = nil
		case match == nil || namesKey(flag) && !strings.HasPrefix(arg, "--") && len(arg) > len("-x"):
			value, complete = s.value(flag, arg)
			match = nil
		case match[2] == "" || looksRandom(match[1]):
			value, complete = s.value("", arg)
		default:
			if value, complete = s.value(match[1], arg[len(match[0]):]); value.SecretRef != "" {
				value.Prefix = match[0] + value.Prefix
			} else {
				value.Text = match[0] + value.Text
			}
		}
		if flag = ""; match != nil && match[2] == "" {
			flag = match[1]
		}
		if !complete {
			s.note("argument %d has a placeholder, which is not expanded; write its value in", i+1)
		}
		s.specArgs = append(s.specArgs, value)
	}
}

// apis are the services behind servers that configs often have.
var apis = map[sealing.Destination]sealing.Destination{
	"image:ghcr.io/github/github-mcp-server":        "https://api.github.com",
	"npm:@modelcontextprotocol/server-github":       "https://api.github.com",
	"npm:@modelcontextprotocol/server-slack":        "https://slack.com",
	"npm:@modelcontextprotocol/server-brave-search": "https://api.search.brave.com",
	"npm:@brave/brave-search-mcp-server":            "https://api.search.brave.com",
	"npm:@notionhq/notion-mcp-server":               "https://api.notion.com",
}

// origins are those that a local server is known to need, or that its plain values name.
func (s *server) origins(pkg sealing.Destination) (origins []sealing.Destination) {
	if api, ok := apis[pkg]; ok {
		origins = append(origins, api)
	}
	values := slices.Clone(s.specArgs)
	for _, variable := range s.specEnv {
		values = append(values, variable.Value)
	}
	for _, value := range values {
		origin, err := sealing.ParseDestination(webURL.FindString(value.Text))
		if err == nil && !loopback.MatchString(string(origin)) && !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	return origins
}
