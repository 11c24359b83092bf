// Package pypitest is a Python package index on loopback.
//
//	index := pypitest.New(t)
//	index.PublishFetch(t)
//	// Start a dock with index.Env() in its environment, and the conda environment's bin on its PATH.
package pypitest

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Release is one version of a package with one module, named after it.
type Release struct {
	Name, Version  string
	RequiresPython string
	Requires       []string // as in `helper>=1; extra == "more"`
	Extras         []string
	Scripts        []string // each calls the module's main()
	Code           string
	Tag            string    // of its wheel; py3-none-any if empty
	SourceOnly     bool      // listed as a source archive, with no wheel
	Yanked         string    // the reason
	Uploaded       time.Time // only the JSON form shows it
}

func (r Release) tag() string { return cmp.Or(r.Tag, "py3-none-any") }

// Program is a release with a console script of its own name, which runs one line of Python.
func Program(name, version, line string) Release {
	return Release{Name: name, Version: version, Scripts: []string{name}, Code: "def main():\n    " + line + "\n"}
}

// A download is one file that the index lists.
type download struct {
	name, requiresPython string
	content              func() ([]byte, error)
	yanked               string
	uploaded             time.Time
	metadata             []byte // nil: only inside the file
}

// An Index serves what was published to it until its test ends.
type Index struct {
	*httptest.Server

	mu        sync.Mutex
	downloads map[string][]download // by project, spelled as a module
	login     string
	modern    bool
}

// New starts an empty index.
func New(t testing.TB) *Index {
	x := &Index{downloads: map[string][]download{}}
	x.Server = httptest.NewServer(http.HandlerFunc(x.serve))
	t.Cleanup(x.Close)
	return x
}

// Simple gives the URL that installers take.
func (x *Index) Simple() string { return x.URL + "/simple" }

// Env gives the variables that make this the machine's index.
func (x *Index) Env() []string { return []string{"UV_DEFAULT_INDEX=" + x.Simple()} }

// Require refuses every request that does not log in as "user:password".
func (x *Index) Require(login string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.login = login
}

// LikePyPI has the index answer in the simple API's JSON form, and serve core metadata beside each file.
func (x *Index) LikePyPI() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.modern = true
}

// Publish adds releases.
func (x *Index) Publish(releases ...Release) {
	for _, r := range releases {
		name := module(r.Name) + "-" + r.Version + "-" + r.tag() + ".whl"
		if r.SourceOnly {
			name = module(r.Name) + "-" + r.Version + ".tar.gz"
		}
		x.add(r.Name, download{name, r.RequiresPython, r.wheel, r.Yanked, r.Uploaded, r.metadata()})
	}
}

func (x *Index) add(project string, d download) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.downloads[module(project)] = append(x.downloads[module(project)], d)
}

var separators = regexp.MustCompile(`[-_.]+`)

func module(project string) string { return separators.ReplaceAllString(strings.ToLower(project), "_") }

func (x *Index) serve(w http.ResponseWriter, request *http.Request) {
	project, file, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/simple/"), "/")
	x.mu.Lock()
	downloads, login, modern := x.downloads[module(project)], x.login, x.modern
	x.mu.Unlock()
	file, beside := strings.CutSuffix(file, ".metadata")
	wanted := slices.IndexFunc(downloads, func(d download) bool { return d.name == file })
	switch user, password, _ := request.BasicAuth(); {
	case login != "" && user+":"+password != login:
		http.Error(w, "log in", http.StatusUnauthorized)
	case wanted >= 0 && beside && modern:
		_, _ = w.Write(downloads[wanted].metadata)
	case wanted >= 0 && !beside:
		content, err := downloads[wanted].content()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		http.ServeContent(w, request, file, time.Time{}, bytes.NewReader(content))
	case file != "" || len(downloads) == 0:
		http.NotFound(w, request)
	case modern:
		listAsJSON(w, project, downloads)
	default:
		w.Header().Set("Content-Type", "text/html")
		for _, d := range downloads {
			yanked := ""
			if d.yanked != "" {
				yanked = ` data-yanked="` + html.EscapeString(d.yanked) + `"`
			}
			fmt.Fprintf(w, "<a href=\"%s\" data-requires-python=\"%s\"%s>%[1]s</a>\n", d.name, html.EscapeString(d.requiresPython), yanked)
		}
	}
}

func listAsJSON(w http.ResponseWriter, project string, downloads []download) {
	var files []map[string]any
	for _, d := range downloads {
		file := map[string]any{
			"filename": d.name, "url": d.name, "hashes": struct{}{}, "requires-python": d.requiresPython,
			"core-metadata": d.metadata != nil, "yanked": false,
		}
		if d.yanked != "" {
			file["yanked"] = d.yanked
		}
		if !d.uploaded.IsZero() {
			file["upload-time"] = d.uploaded
		}
		files = append(files, file)
	}
	w.Header().Set("Content-Type", "application/vnd.pypi.simple.v1+json")
	_ = json.NewEncoder(w).Encode(map[string]any{"meta": map[string]string{"api-version": "1.0"}, "name": project, "files": files})
}

func (r Release) metadata() []byte {
	metadata := fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", r.Name, r.Version)
	if r.RequiresPython != "" {
		metadata = fmt.Appendf(metadata, "Requires-Python: %s\n", r.RequiresPython)
	}
	for _, extra := range r.Extras {
		metadata = fmt.Appendf(metadata, "Provides-Extra: %s\n", extra)
	}
	for _, requirement := range r.Requires {
		metadata = fmt.Appendf(metadata, "Requires-Dist: %s\n", requirement)
	}
	return metadata
}

func (r Release) wheel() ([]byte, error) {
	scripts := []byte("[console_scripts]\n")
	for _, script := range r.Scripts {
		scripts = fmt.Appendf(scripts, "%s = %s:main\n", script, module(r.Name))
	}
	info := module(r.Name) + "-" + r.Version + ".dist-info"
	return pack(info, map[string][]byte{
		module(r.Name) + ".py":     []byte(r.Code),
		info + "/METADATA":         r.metadata(),
		info + "/entry_points.txt": scripts,
		info + "/WHEEL":            []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: " + r.tag() + "\n"),
	})
}

// pack makes a wheel of files, adding their RECORD to the folder info.
func pack(info string, files map[string][]byte) ([]byte, error) {
	rows := [][]string{{info + "/RECORD", "", ""}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		digest := sha256.Sum256(files[name])
		rows = append(rows, []string{name, "sha256=" + base64.RawURLEncoding.EncodeToString(digest[:]), fmt.Sprint(len(files[name]))})
	}
	var record, wheel bytes.Buffer
	if err := csv.NewWriter(&record).WriteAll(rows); err != nil {
		return nil, err
	}
	files[info+"/RECORD"] = record.Bytes()
	archive := zip.NewWriter(&wheel)
	// uv reads a wheel as a stream, which needs deflate's framing. Compressing would only cost time.
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.NoCompression) })
	for _, row := range rows {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: row[0], Method: zip.Deflate})
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(files[row[0]]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return wheel.Bytes(), err
}
