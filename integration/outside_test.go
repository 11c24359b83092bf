package integration

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/singleflight"
)

// outside stands in for all that lies beyond the machine, for every dock.
var outside *world

// A world has a mirror of the machine's npm registry, so that each file is
// downloaded once, and a dead end for everything else.
type world struct {
	mirror, deadEnd *httptest.Server
	registry        string
	downloads       singleflight.Group
}

func startOutside() (*world, error) {
	ask := exec.Command("npm", "config", "get", "registry")
	ask.Dir = "/"
	registry, err := ask.Output()
	if err != nil {
		return nil, fmt.Errorf("asking npm for its registry: %w", err)
	}
	w := &world{registry: strings.TrimRight(string(registry), "/\n")}
	w.mirror = httptest.NewServer(w)
	w.deadEnd = httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		http.Error(reply, "tests do not leave the machine", http.StatusForbidden)
	}))
	return w, nil
}

func (w *world) close() {
	w.mirror.Close()
	w.deadEnd.Close()
}

// environment points a dock's defaults at loopback; config.yaml overrides them.
// The proxy takes in image registries too: naming images in config.yaml would
// keep the dock from packing the machine's runtimes, as it does for most users.
func (w *world) environment() []string {
	return []string{
		"npm_config_registry=" + w.mirror.URL,
		"UV_DEFAULT_INDEX=" + w.deadEnd.URL,
		"PIP_INDEX_URL=" + w.deadEnd.URL,
		"DOCK_OSV_URL=" + w.deadEnd.URL,
		"HTTPS_PROXY=" + w.deadEnd.URL,
		"HTTP_PROXY=" + w.deadEnd.URL,
		"NO_PROXY=localhost",
		"DOCKER_CONFIG=" + filepath.Join(scratch, "no-credentials"),
	}
}

// ServeHTTP mirrors the npm registry.
func (w *world) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	path, accept := request.URL.EscapedPath(), request.Header.Get("Accept")
	file := filepath.Join(scratch, fmt.Sprintf("npm-%x", sha256.Sum256([]byte(path+accept))))
	status, err, _ := w.downloads.Do(file, func() (any, error) {
		if _, err := os.Stat(file); err == nil {
			return http.StatusOK, nil
		}
		return w.download(path, accept, file)
	})
	switch {
	case err != nil:
		http.Error(reply, err.Error(), http.StatusBadGateway)
	case status != http.StatusOK:
		reply.WriteHeader(status.(int))
	default:
		http.ServeFile(reply, request, file)
	}
}

func (w *world) download(path, accept, file string) (status int, err error) {
	request, err := http.NewRequest(http.MethodGet, w.registry+path, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Accept", cmp.Or(accept, "*/*"))
	request.Header.Set("Accept-Encoding", "identity") // the race detector makes gzip slower than any network
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return response.StatusCode, err
	}
	if !strings.HasSuffix(path, ".tgz") {
		body = bytes.ReplaceAll(body, []byte(w.registry+"/"), []byte(w.mirror.URL+"/"))
	}
	return http.StatusOK, os.WriteFile(file, body, 0o600)
}
