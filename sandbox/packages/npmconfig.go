package packages

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/ini.v1"
)

// npmRegistries is how an install finds, reaches and logs in to npm registries.
type npmRegistries struct {
	access
	flags []string
	npmrc string // the credentials, and nothing else
}

// findNpmRegistries takes the main registry, and those of scopes: without them a private package's
// name would be looked up in the public registry. It takes no other setting but their credentials.
// public is npm's default registry, or nothing if that is not known.
func findNpmRegistries(ctx context.Context, configured Registry, public string) (*npmRegistries, error) {
	settings, err := npmSettings(ctx)
	if err != nil {
		return nil, err
	}
	if settings["registry"] = cmp.Or(configured.URL, settings["registry"], public); settings["registry"] == "" {
		return nil, errors.New("no npm registry is known: install npm, or set npm.registry in the dock's config")
	}
	open, _ := parseEndpoint(public) // if unknown, it has no host and matches none
	r := &npmRegistries{access: access{sources: Sources{Scopes: map[string]Source{}}}}
	var loopback []string
	// Backwards, the main registry is first, so that its login stands where a scope shares its URL.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(settings))) {
		if name != "registry" && (!strings.HasPrefix(name, "@") || !strings.HasSuffix(name, ":registry")) {
			continue
		}
		registry, err := parseEndpoint(settings[name])
		if err != nil {
			return nil, fmt.Errorf("the npm setting %s: %w", name, err)
		}
		login := registry.written.User
		if name == "registry" {
			if login, err = configured.login(login); err != nil {
				return nil, err
			}
		}
		source := newSource(registry.written, r.logIn(registry, login, settings), strings.EqualFold(registry.written.Host, open.written.Host))
		switch scope, scoped := strings.CutSuffix(name, ":registry"); {
		case !scoped:
			source.Public = source.Public || configured.Mirror
			r.sources.Main = []Source{source}
		case source.URL != r.sources.Main[0].URL:
			r.sources.Scopes[scope] = source
		}
		r.flags, r.allow = append(r.flags, "--"+name+"="+registry.url.String()), append(r.allow, registry.rule)
		if registry.onLoopback() {
			loopback = append(loopback, name)
		}
	}
	// A registry on loopback may name its tarballs by an address that in a sandbox is the sandbox's
	// own. npm can redirect those, but only ever to the main registry, so it is not asked to where
	// that could take one registry's package from another.
	if slices.Equal(loopback, []string{"registry"}) {
		main, _ := parseEndpoint(settings["registry"])
		r.flags = append(r.flags, "--replace-registry-host="+main.written.Hostname())
	}
	return r, nil
}

// logIn adds a registry's credential: login, or else the machine's for the nearest folder of its URL.
// It returns that as an Authorization header.
func (r *npmRegistries) logIn(registry endpoint, login *url.Userinfo, settings map[string]string) (header string) {
	folder := strings.TrimSuffix(registry.url.Path, "/") + "/"
	prefix := "//" + registry.url.Host + folder + ":"
	for ; login == nil && folder != ""; folder = folder[:len(folder)-1] {
		if strings.HasSuffix(folder, "/") {
			key := "//" + registry.written.Host + folder
			login = cmp.Or(npmLogin(settings, key+":"), npmLogin(settings, strings.TrimSuffix(key, "/")+":"))
		}
	}
	if login == nil {
		return ""
	}
	name, scheme := "_authToken", "Bearer "
	value, _ := login.Password()
	if basic := r.basic(login.Username(), value); login.Username() != "" {
		name, scheme, value = "_auth", "Basic ", basic
	}
	if !strings.Contains(r.npmrc, prefix) {
		r.npmrc += fmt.Sprintf("%s%s=%q\n", prefix, name, value)
	}
	return scheme + value
}

// npmLogin reads any of the three ways in which npm's settings hold a credential.
func npmLogin(settings map[string]string, prefix string) *url.Userinfo {
	decoded := func(name string) string {
		text, _ := base64.StdEncoding.DecodeString(settings[prefix+name]) // the registry will refuse a bad one
		return string(text)
	}
	if token := settings[prefix+"_authToken"]; token != "" {
		return url.UserPassword("", token)
	}
	if user, password, ok := strings.Cut(decoded("_auth"), ":"); ok {
		return url.UserPassword(user, password)
	}
	if user := settings[prefix+"username"]; user != "" {
		return url.UserPassword(user, decoded("_password"))
	}
	return nil
}

var npmrcVariable = regexp.MustCompile(`\$\{(\w+)\??\}`)

// npmSettings gives the machine's npm configuration. npm lists none that holds a credential, so
// those are read from its files and variables.
func npmSettings(ctx context.Context) (map[string]string, error) {
	listed, err := listNpmSettings(ctx)
	if err != nil {
		return nil, err
	}
	files, err := readINI(ini.LoadOptions{KeyValueDelimiters: "="},
		listed["globalconfig"], cmp.Or(listed["userconfig"], os.Getenv("NPM_CONFIG_USERCONFIG"), os.ExpandEnv("$HOME/.npmrc")))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, key := range files.Section("").Keys() {
		settings[key.Name()] = npmrcVariable.ReplaceAllStringFunc(key.Value(), func(reference string) string {
			return os.Getenv(strings.Trim(reference, "${?}"))
		})
	}
	const prefix = "npm_config_"
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value != "" && strings.HasPrefix(strings.ToLower(name), prefix) {
			if name = name[len(prefix):]; !strings.HasPrefix(name, "//") {
				name = strings.ToLower(name)
			}
			settings[name] = value
		}
	}
	maps.Copy(listed, settings)
	return listed, nil
}

// listNpmSettings asks the machine's npm, if it has one, for its settings that are text.
func listNpmSettings(ctx context.Context) (map[string]string, error) {
	command := exec.CommandContext(ctx, "npm", "config", "list", "--json", "--logs-max=0", "--no-update-notifier")
	command.Dir = "/" // outside any project, whose .npmrc npm would read too
	output, err := command.Output()
	var all map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(output, &all)
	}
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("read npm's configuration: %w; run `npm config list` to see why", err)
	}
	settings := map[string]string{}
	for name, value := range all {
		if text := ""; json.Unmarshal(value, &text) == nil {
			settings[name] = text
		}
	}
	return settings, nil
}
