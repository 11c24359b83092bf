package pypitest

import (
	"bytes"
	"debug/elf"
	"encoding/csv"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"sleevedock/internal/testkit/machine"
)

var wheelTag = regexp.MustCompile(`(?m)^Tag: ((?:py3|cp3)\S+)`)

// PublishFetch adds the real mcp-server-fetch and all that it needs, repacked as wheels from the
// tests' conda environment, and returns its version. Some of the wheels are for Python 3.12 only.
func (x *Index) PublishFetch(t testing.TB) (version string) {
	t.Helper()
	prefix := machine.Conda(t)
	infos, _ := filepath.Glob(prefix + "/lib/python3.12/site-packages/*.dist-info")
	for _, info := range infos {
		description, _ := os.ReadFile(info + "/WHEEL")
		tag := wheelTag.FindSubmatch(description)
		if tag == nil {
			continue
		}
		release := strings.TrimSuffix(filepath.Base(info), ".dist-info")
		project, number, _ := strings.Cut(release, "-")
		x.add(project, download{
			name:    release + "-" + string(tag[1]) + ".whl",
			content: sync.OnceValues(func() ([]byte, error) { return repack(prefix, info) }),
		})
		if project == "mcp_server_fetch" {
			version = number
		}
	}
	if version == "" {
		t.Fatalf("%s has no mcp-server-fetch: run `scripts/setup test`", prefix)
	}
	return version
}

// repack makes a wheel of the installed package whose dist-info folder is at infoPath.
func repack(prefix, infoPath string) ([]byte, error) {
	site, info := filepath.Split(infoPath)
	record, err := os.ReadFile(infoPath + "/RECORD")
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(record)).ReadAll()
	if err != nil {
		return nil, err
	}
	files, libraries := map[string][]byte{}, map[string][]byte{}
	for _, row := range rows {
		name := row[0]
		if !filepath.IsLocal(name) || path.Ext(name) == ".pyc" || installersOwn.MatchString(name) {
			continue
		}
		content, err := os.ReadFile(site + name)
		if errors.Is(err, fs.ErrNotExist) { // conda leaves some files out
			continue
		}
		if err == nil && path.Ext(name) == ".so" {
			err = addLibraries(libraries, prefix, content)
		}
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	// conda installs mcp without this extra, which only its OAuth needs.
	files[info+"/METADATA"] = bytes.ReplaceAll(files[info+"/METADATA"], []byte("pyjwt[crypto]"), []byte("pyjwt"))
	// conda's extensions look for libraries in their environment's lib, which a wheel's data reaches.
	for name, content := range libraries {
		files[strings.TrimSuffix(info, "dist-info")+"data/data/lib/"+name] = content
	}
	return pack(info, files)
}

var installersOwn = regexp.MustCompile(`\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json)$`)

// addLibraries adds those of the environment's shared libraries that a binary loads.
func addLibraries(libraries map[string][]byte, prefix string, binary []byte) error {
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return err
	}
	needed, err := file.ImportedLibraries()
	if err != nil {
		return err
	}
	for _, name := range needed {
		if libraries[name] != nil {
			continue
		}
		content, err := os.ReadFile(filepath.Join(prefix, "lib", name))
		if errors.Is(err, fs.ErrNotExist) { // the C library's, which every image has
			continue
		}
		if err != nil {
			return err
		}
		libraries[name] = content
		if err := addLibraries(libraries, prefix, content); err != nil {
			return err
		}
	}
	return nil
}
