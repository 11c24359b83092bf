// Package npmtest is an npm registry on loopback.
//
//	registry := npmtest.New(t)
//	registry.Publish(npmtest.MCPServer("notes", "1.0.0"))
//	// Start a dock with registry.Env() in its environment.
package npmtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Release is one version of a package: a package.json, and Code in cli.js.
type Release struct {
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Bin          string            `json:"bin,omitempty"`
	Main         string            `json:"main,omitempty"`
	Dependencies map[string]string `json:"dependencies,omitempty"`
	Scripts      map[string]string `json:"scripts,omitempty"`
	Engines      map[string]string `json:"engines,omitempty"`
	Code         string            `json:"-"`

	Fields    map[string]any `json:"-"` // any others of package.json; they replace those above
	Published time.Time      `json:"-"` // zero: the registry gives no date
}

// manifest gives the fields of the release's package.json.
func (r Release) manifest() map[string]any {
	var fields map[string]any
	text, _ := json.Marshal(r)
	_ = json.Unmarshal(text, &fields)
	maps.Copy(fields, r.Fields)
	return fields
}

// Program is a release whose bin runs the JavaScript in code.
func Program(name, version, code string) Release {
	return Release{Name: name, Version: version, Bin: "cli.js", Code: "#!/usr/bin/env node\n" + code}
}

// MCPServer is a stdio MCP server whose one tool, "version", answers with the release's version.
func MCPServer(name, version string) Release {
	return Program(name, version, `
const { name, version } = require("./package.json");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name, version } },
    "tools/list": { tools: [{ name: "version", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: version }] },
  }[method] ?? {};
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});`)
}

// Broken is a release that installs, then prints "this release is broken" and exits when started.
func Broken(name, version string) Release {
	return Program(name, version, `console.error("this release is broken"); process.exit(1)`)
}

func (r Release) tarball() []byte {
	var packed bytes.Buffer // so no write fails
	manifest, _ := json.Marshal(r.manifest())
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, file := range [][2]string{{"package.json", string(manifest)}, {"cli.js", r.Code}} {
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + file[0], Mode: 0o644, Size: int64(len(file[1]))})
		_, _ = archive.Write([]byte(file[1]))
	}
	archive.Close()
	compressed.Close()
	return packed.Bytes()
}

func (r Release) file() string { return path.Base(r.Name) + "-" + r.Version + ".tgz" }

// A Registry serves what was published to it until its test ends.
type Registry struct {
	*httptest.Server
	// Stalled is told of each request for the package "stalls", which gets no answer.
	Stalled chan struct{}

	mu            sync.Mutex
	releases      map[string][]Release
	downloads     map[string]int
	followsHost   bool
	authorization string
}

// New starts an empty registry.
func New(t testing.TB) *Registry {
	r := &Registry{releases: map[string][]Release{}, downloads: map[string]int{}, Stalled: make(chan struct{}, 10)}
	r.Server = httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(r.Close)
	return r
}

// Env gives the variables that make this the registry of the machine's npm.
func (r *Registry) Env() []string {
	return []string{"npm_config_registry=" + r.URL, "NPM_CONFIG_REGISTRY=" + r.URL}
}

// Publish adds releases. A package's last one is its "latest".
func (r *Registry) Publish(releases ...Release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, release := range releases {
		r.releases[release.Name] = append(r.releases[release.Name], release)
	}
}

// Require refuses every request that lacks this Authorization header.
func (r *Registry) Require(authorization string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.authorization = authorization
}

// FollowHost names tarballs by each request's Host, and not by the registry's own address.
func (r *Registry) FollowHost() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.followsHost = true
}

// Downloads counts the tarballs of a package that were fetched.
func (r *Registry) Downloads(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[name]
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	name, file, _ := strings.Cut(request.URL.Path[1:], "/-/")
	if name == "stalls" {
		r.Stalled <- struct{}{}
		<-request.Context().Done()
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	releases := r.releases[name]
	wanted := slices.IndexFunc(releases, func(release Release) bool { return release.file() == file })
	w.Header().Set("Vary", "Authorization") // which makes npm keep that header in its cache
	switch got := request.Header.Get("Authorization"); {
	case r.authorization != "" && got != r.authorization:
		w.WriteHeader(http.StatusForbidden)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": "no access for [" + got + "]"})
	case wanted >= 0:
		r.downloads[name]++
		_, _ = w.Write(releases[wanted].tarball())
	case file != "" || len(releases) == 0:
		http.NotFound(w, request)
	case r.followsHost:
		describe(w, "http://"+request.Host, releases)
	default:
		describe(w, r.URL, releases)
	}
}

func describe(w http.ResponseWriter, origin string, releases []Release) {
	versions, dates := map[string]map[string]any{}, map[string]time.Time{}
	for _, release := range releases {
		digest := sha512.Sum512(release.tarball())
		versions[release.Version] = release.manifest()
		versions[release.Version]["dist"] = map[string]string{
			"tarball":   origin + "/" + release.Name + "/-/" + release.file(),
			"integrity": "sha512-" + base64.StdEncoding.EncodeToString(digest[:]),
		}
		if !release.Published.IsZero() {
			dates[release.Version] = release.Published
		}
	}
	latest := releases[len(releases)-1]
	_ = json.NewEncoder(w).Encode(map[string]any{
		"name": latest.Name, "dist-tags": map[string]string{"latest": latest.Version}, "versions": versions, "time": dates,
	})
}
