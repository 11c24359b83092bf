// Package config reads a dock's own settings: config.yaml in its home. Every
// setting is optional, and one that is left out takes the machine's.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v3"

	"sleevedock/dock/api"
	"sleevedock/sandbox/egress"
)

const (
	fileName       = "config.yaml"
	largestFile    = 1 << 20
	defaultReserve = 1 << 30
)

// Config holds the settings of one dock.
type Config struct {
	Engine      string  `yaml:"engine"`
	CAFile      string  `yaml:"caFile"`
	Proxy       string  `yaml:"proxy"`
	NoProxy     string  `yaml:"noProxy"`
	NPM         NPM     `yaml:"npm"`
	PyPI        PyPI    `yaml:"pypi"`
	Images      Images  `yaml:"images"`
	Console     Console `yaml:"console"`
	DiskReserve Size    `yaml:"diskReserve"`
	Policy      Policy  `yaml:"policy"`

	Listener Listener `yaml:",inline"`
}

// Listener is where clients on the network reach the dock. With no Listen, they do not.
type Listener struct {
	Listen   string `yaml:"listen"`
	URL      string `yaml:"url"` // what clients open; by default made from Listen
	CertFile string `yaml:"tlsCert"`
	KeyFile  string `yaml:"tlsKey"`
}

// NPM is where npx packages come from.
type NPM struct {
	Registry URL  `yaml:"registry"`
	Key      Key  `yaml:"key"`
	Mirror   bool `yaml:"mirror"` // it mirrors the public registry, so its packages may be looked up in OSV
}

// PyPI is where uvx packages come from.
type PyPI struct {
	Index  URL  `yaml:"index"`
	Key    Key  `yaml:"key"`
	Mirror bool `yaml:"mirror"` // as for NPM
}

// Images names runtime images to pull, in place of those packed from the machine.
type Images struct {
	Sleeve string `yaml:"sleeve"`
	Node   string `yaml:"node"`
	Python string `yaml:"python"`
}

// Console is how far the machine's owner trusts the console that the dock is paired with.
type Console struct {
	AllowPrivate Rules `yaml:"allowPrivate"`
	ControlLocal bool  `yaml:"controlLocal"`
}

// Read returns the settings in home, with their defaults.
func Read(home string) (Config, error) {
	path := filepath.Join(home, fileName)
	config := Config{DiskReserve: defaultReserve}
	err := decode(path, &config)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
	case config.NPM.Key != "" && config.NPM.Registry.URL == nil:
		err = errors.New("npm.key needs npm.registry, which is where it is sent")
	case config.PyPI.Key != "" && config.PyPI.Index.URL == nil:
		err = errors.New("pypi.key needs pypi.index, which is where it is sent")
	default:
		for _, file := range []*string{&config.CAFile, &config.Listener.CertFile, &config.Listener.KeyFile} {
			if *file != "" && !filepath.IsAbs(*file) {
				*file = filepath.Join(home, *file)
			}
		}
		return config, nil
	}
	return Config{}, &api.Error{Message: fmt.Sprintf("%s: %v", path, err), Remedy: "correct it; docs/config.md lists the settings"}
}

func decode(path string, config *Config) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if err != nil {
		return err
	}
	if len(source) > largestFile {
		return errors.New("it is over the limit of 1 MiB")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	decoder.KnownFields(true)
	if err := decoder.Decode(config); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return errors.New("it holds more than one YAML document")
	}
	return nil
}

func refuse(node *yaml.Node, advice string) error {
	return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: %s", node.Line, advice)}}
}

// A Key is the name of a stored key, written { secretRef: NAME }.
type Key string

// UnmarshalYAML refuses anything else without quoting it, as it may be the key itself.
func (k *Key) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode || len(node.Content) != 2 || node.Content[0].Value != "secretRef" || node.Content[1].Value == "" {
		return refuse(node, "store the key with `dock key set NAME`, and write { secretRef: NAME } here")
	}
	*k = Key(node.Content[1].Value)
	return nil
}

// A URL is a registry's address; nil when it is not set.
type URL struct{ *url.URL }

// UnmarshalYAML takes an HTTP or HTTPS address with no password in it.
func (u *URL) UnmarshalYAML(node *yaml.Node) (err error) {
	u.URL, err = url.Parse(node.Value)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil {
		return refuse(node, "write an address such as https://packages.example.com/, and give its credentials as `key`")
	}
	return nil
}

// Rules are egress lines.
type Rules egress.Allowlist

// UnmarshalYAML takes a list of them.
func (r *Rules) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return refuse(node, `write a list, such as ["db.internal:5432"]`)
	}
	for _, item := range node.Content {
		rule, err := egress.ParseRule(item.Value)
		if err != nil {
			return refuse(item, err.Error())
		}
		*r = append(*r, rule)
	}
	return nil
}

// A Size is a number of bytes.
type Size int64

// UnmarshalYAML takes a size with its unit.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	size, err := units.RAMInBytes(node.Value)
	if err != nil || size < 64<<20 {
		return refuse(node, "write a size of at least 64MiB, with its unit")
	}
	*s = Size(size)
	return nil
}
