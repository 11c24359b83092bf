package packages

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"

	"sleevedock/sandbox/egress"
)

const (
	publicPyPI      = "https://pypi.org/simple"
	publicPyPIFiles = "files.pythonhosted.org:443"
)

// pypiIndexes is how an install finds, reaches and logs in to Python package indexes.
type pypiIndexes struct {
	access
	env []string // for uv; it holds the credentials
}

// An index is an entry of uv's configuration.
type index struct {
	Name, URL         string
	Default, Explicit bool
}

// findIndexes orders the indexes: the main one, the machine's further ones, and the public one last
// of all. uv takes a package from the first that has its name, so no later one can stand in for it.
func findIndexes(configured Registry) (*pypiIndexes, error) {
	listed, err := uvIndexes()
	if err == nil && len(listed) == 0 {
		listed, err = pipIndexes()
	}
	if err != nil {
		return nil, err
	}
	main := index{URL: cmp.Or(configured.URL, publicPyPI)}
	if i := slices.IndexFunc(listed, func(x index) bool { return x.Default }); i >= 0 && configured.URL == "" {
		main = listed[i]
	}
	found := &pypiIndexes{}
	setting, source, err := found.add("main", main, configured)
	if err != nil {
		return nil, err
	}
	var private, public []string
	place := func(x index, setting string, source Source) {
		if x.isPublic() {
			public, found.sources.Main = append(public, setting), append(found.sources.Main, source)
		} else {
			found.sources.Main = slices.Insert(found.sources.Main, len(private), source)
			private = append(private, setting)
		}
	}
	place(main, setting, source)
	for i, x := range slices.DeleteFunc(listed, func(x index) bool { return x.Default || x.Explicit }) {
		setting, source, err := found.add(fmt.Sprint("further", i), x, Registry{})
		if err != nil {
			return nil, err
		}
		place(x, setting, source)
	}
	ordered := slices.Concat(private, public)
	last := len(ordered) - 1 // uv asks its default index after all others
	found.env = append(found.env, "UV_DEFAULT_INDEX="+ordered[last], "UV_INDEX="+strings.Join(ordered[:last], " "))
	return found, nil
}

// isPublic reports whether anyone can publish to the index.
func (x index) isPublic() bool {
	address, err := url.Parse(strings.ToLower(strings.TrimSpace(x.URL)))
	return err == nil && slices.Contains([]string{"pypi.org", "test.pypi.org", "pypi.python.org"}, address.Hostname())
}

// add allows an index and logs in to it under a name. It gives the index as uv's variables take it.
func (p *pypiIndexes) add(name string, x index, configured Registry) (string, Source, error) {
	registry, err := parseEndpoint(x.URL)
	if err != nil {
		return "", Source{}, fmt.Errorf("the Python package index in the dock's, uv's or pip's settings: %w", err)
	}
	p.allow = append(p.allow, registry.rule)
	if registry.url.Hostname() == "pypi.org" {
		files, _ := egress.ParseRule(publicPyPIFiles)
		p.allow = append(p.allow, files)
	}
	login := registry.written.User
	if user, password := os.Getenv(uvLogin(x.Name, "USERNAME")), os.Getenv(uvLogin(x.Name, "PASSWORD")); user+password != "" {
		login = url.UserPassword(user, password)
	}
	if login, err = configured.login(login); err != nil {
		return "", Source{}, err
	}
	source := newSource(registry.written, "", x.isPublic() || configured.Mirror)
	if login != nil {
		user := cmp.Or(login.Username(), "__token__")
		password, _ := login.Password()
		source.Authorization = "Basic " + p.basic(user, password)
		p.env = append(p.env, uvLogin(name, "USERNAME")+"="+user, uvLogin(name, "PASSWORD")+"="+password)
	}
	return name + "=" + registry.url.String(), source, nil
}

var (
	notAlphanumeric = regexp.MustCompile(`[^A-Z0-9]`)
	namedIndex      = regexp.MustCompile(`^(?:([\w.-]+)=)?(.*)$`)
)

// uvLogin names the variable that holds a part of an index's login.
func uvLogin(index, part string) string {
	return "UV_INDEX_" + notAlphanumeric.ReplaceAllString(strings.ToUpper(index), "_") + "_" + part
}

// indexesOf reads settings that each hold URLs, between spaces and with an optional "name=".
func indexesOf(isDefault bool, settings ...string) []index {
	var indexes []index
	for word := range strings.FieldsSeq(strings.Join(settings, " ")) {
		parts := namedIndex.FindStringSubmatch(word)
		indexes = append(indexes, index{Name: parts[1], URL: parts[2], Default: isDefault})
	}
	return indexes
}

func configHome() string { return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.ExpandEnv("$HOME/.config")) }

// uvIndexes lists the indexes in uv's variables and files, by priority.
func uvIndexes() ([]index, error) {
	indexes := slices.Concat(
		indexesOf(true, os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL")),
		indexesOf(false, os.Getenv("UV_INDEX"), os.Getenv("UV_EXTRA_INDEX_URL")))
	paths := []string{configHome() + "/uv/uv.toml", "/etc/xdg/uv/uv.toml", "/etc/uv/uv.toml"}
	if only := os.Getenv("UV_CONFIG_FILE"); only != "" {
		paths = []string{only}
	}
	for _, path := range paths {
		var file struct {
			Index    []index
			IndexURL string   `toml:"index-url"`
			Extra    []string `toml:"extra-index-url"`
		}
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if toml.Unmarshal(text, &file) != nil { // its error may quote a credential
			return nil, fmt.Errorf("%s cannot be read: check its syntax", path)
		}
		indexes = slices.Concat(indexes, file.Index, indexesOf(true, file.IndexURL), indexesOf(false, file.Extra...))
	}
	return indexes, nil
}

// pipIndexes lists the indexes in pip's variables and files.
func pipIndexes() ([]index, error) {
	files, err := readINI(ini.LoadOptions{AllowPythonMultilineValues: true, IgnoreInlineComment: true},
		"/etc/xdg/pip/pip.conf", "/etc/pip.conf", os.ExpandEnv("$HOME/.pip/pip.conf"), configHome()+"/pip/pip.conf", os.Getenv("PIP_CONFIG_FILE"))
	if err != nil {
		return nil, err
	}
	setting := func(name string) string {
		underscored := strings.ReplaceAll(name, "-", "_")
		value := os.Getenv("PIP_" + strings.ToUpper(underscored))
		for _, section := range []string{"install", "global"} {
			value = cmp.Or(value, files.Section(section).Key(name).Value(), files.Section(section).Key(underscored).Value())
		}
		return value
	}
	return slices.Concat(indexesOf(true, setting("index-url")), indexesOf(false, setting("extra-index-url"))), nil
}
