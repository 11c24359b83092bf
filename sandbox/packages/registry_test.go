package packages

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
)

// A release is one version of a package in the test registry: a package.json and a cli.js.
type release struct {
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Bin          string            `json:"bin,omitempty"`
	Main         string            `json:"main,omitempty"`
	Dependencies map[string]string `json:"dependencies,omitempty"`
	Scripts      map[string]string `json:"scripts,omitempty"`
	Dist         map[string]string `json:"dist,omitempty"`
	code         string
}

func server(name, version, code string) release {
	return release{Name: name, Version: version, Bin: "cli.js", code: "#!/usr/bin/env node\n" + code}
}

// A testRegistry is an npm registry on loopback.
type testRegistry struct {
	*httptest.Server
	followsHost bool // names tarballs by the request's Host, not by its own address

	mu        sync.Mutex
	releases  map[string]release
	downloads map[string]int
	stalled   chan struct{} // told of each request for the package "stalls", which gets no answer
}

func newRegistry(t *testing.T) *testRegistry {
	r := &testRegistry{releases: map[string]release{}, downloads: map[string]int{}, stalled: make(chan struct{}, 10)}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	r.configure(t)
	return r
}

// configure names the registry in the configuration of the machine's npm.
func (r *testRegistry) configure(t *testing.T) {
	t.Setenv("npm_config_registry", r.URL)
	t.Setenv("NPM_CONFIG_REGISTRY", r.URL)
}

// publish makes each release the only version of its package.
func (r *testRegistry) publish(releases ...release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rel := range releases {
		r.releases[rel.Name] = rel
	}
}

func (r *testRegistry) downloadsOf(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[name]
}

func (r *testRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	name, _, tarball := strings.Cut(request.URL.Path[1:], "/-/")
	if name == "stalls" {
		r.stalled <- struct{}{}
		<-request.Context().Done()
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	rel, ok := r.releases[name]
	switch {
	case !ok:
		http.NotFound(w, request)
	case tarball:
		r.downloads[name]++
		manifest, _ := json.Marshal(rel)
		compressed := gzip.NewWriter(w)
		archive := tar.NewWriter(compressed)
		for file, content := range map[string]string{"package.json": string(manifest), "cli.js": rel.code} {
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(content))})
			_, _ = archive.Write([]byte(content))
		}
		archive.Close()
		compressed.Close()
	default:
		origin := r.URL
		if r.followsHost {
			origin = "http://" + request.Host
		}
		rel.Dist = map[string]string{"tarball": origin + "/" + name + "/-/" + path.Base(name) + "-" + rel.Version + ".tgz"}
		_ = json.NewEncoder(w).Encode(map[string]any{
			"name": name, "dist-tags": map[string]string{"latest": rel.Version}, "versions": map[string]release{rel.Version: rel},
		})
	}
}
