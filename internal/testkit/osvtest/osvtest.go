// Package osvtest is a loopback service with OSV's API: POST /v1/querybatch and GET /v1/vulns/ID.
//
//	osv := osvtest.New(t)
//	osv.Publish(osvtest.Advisory{ID: "GHSA-1", Name: "notes", Versions: []string{"1.0.0"}, Label: "HIGH"})
//
// Give [Service.Env] to the program under test.
package osvtest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	pageSize   = 2 // so that three advisories on a release take two pages
	maxQueries = 1000
	modified   = "2026-01-02T03:04:05.678Z"
)

// An Advisory is on the listed versions of one package.
type Advisory struct {
	ID, Summary string
	Aliases     []string
	Ecosystem   string // "PyPI"; default: "npm"
	Name        string
	Versions    []string
	Fixed       []string

	Vector        string   // CVSS 3 or 4
	PackageVector string   // the same, on the affected package
	Label         string   // the database's own severity, such as MODERATE
	Weaknesses    []string // CWE ids
	Withdrawn     bool     // it stays listed, as when that happens between two requests
	NoDetails     bool     // it is listed, but asking for it fails
}

// A Service serves what was published to it until its test ends.
type Service struct {
	*httptest.Server

	mu         sync.Mutex
	advisories []Advisory
	asked      []string
	down       bool
}

// New starts a service that knows no advisory.
func New(t testing.TB) *Service {
	s, routes := &Service{}, http.NewServeMux()
	routes.HandleFunc("POST /v1/querybatch", s.queryBatch)
	routes.HandleFunc("GET /v1/vulns/{id}", s.describe)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.down {
			refuse(w, http.StatusServiceUnavailable, 14, "unavailable")
			return
		}
		routes.ServeHTTP(w, request)
	}))
	t.Cleanup(s.Close)
	return s
}

// Env gives the variable that makes this a dock's advisory service.
func (s *Service) Env() []string { return []string{"DOCK_OSV_URL=" + s.URL} }

// Publish adds advisories.
func (s *Service) Publish(advisories ...Advisory) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, advisory := range advisories {
		advisory.Ecosystem = cmp.Or(advisory.Ecosystem, "npm")
		s.advisories = append(s.advisories, advisory)
	}
}

// SetDown makes every request fail, or work again.
func (s *Service) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// Asked lists each query so far as NAME@VERSION, leaving out those for further pages.
func (s *Service) Asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

type object = map[string]any

func refuse(w http.ResponseWriter, status, code int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"code": code, "message": message})
}

func (s *Service) queryBatch(w http.ResponseWriter, request *http.Request) {
	var batch struct {
		Queries []struct {
			Package   struct{ Ecosystem, Name string }
			Version   string
			PageToken string `json:"page_token"`
		}
	}
	decoder := json.NewDecoder(request.Body)
	decoder.DisallowUnknownFields()
	if decoder.Decode(&batch) != nil || len(batch.Queries) > maxQueries {
		refuse(w, http.StatusBadRequest, 3, "a malformed batch, or too many queries")
		return
	}
	var results []object
	for _, query := range batch.Queries {
		if query.Package.Ecosystem != "npm" && query.Package.Ecosystem != "PyPI" {
			refuse(w, http.StatusBadRequest, 3, "no such ecosystem")
			return
		}
		if query.PageToken == "" {
			s.asked = append(s.asked, query.Package.Name+"@"+query.Version)
		}
		var listed []object
		for _, a := range s.advisories {
			if a.Ecosystem == query.Package.Ecosystem && a.Name == query.Package.Name && slices.Contains(a.Versions, query.Version) {
				listed = append(listed, object{"id": a.ID, "modified": modified})
			}
		}
		from, _ := strconv.Atoi(query.PageToken)
		results = append(results, page(listed, from))
	}
	_ = json.NewEncoder(w).Encode(object{"results": results})
}

func page(listed []object, from int) object {
	result, to := object{}, min(from+pageSize, len(listed))
	if from < to {
		result["vulns"] = listed[from:to]
	}
	if to < len(listed) {
		result["next_page_token"] = strconv.Itoa(to)
	}
	return result
}

func (s *Service) describe(w http.ResponseWriter, request *http.Request) {
	i := slices.IndexFunc(s.advisories, func(a Advisory) bool { return a.ID == request.PathValue("id") })
	if i < 0 || s.advisories[i].NoDetails {
		refuse(w, http.StatusNotFound, 5, "no such advisory")
		return
	}
	a := s.advisories[i]
	ranges := []object{{"type": "GIT", "repo": "https://git.example/repo", "events": []object{{"introduced": "0"}, {"fixed": strings.Repeat("a", 40)}}}}
	for _, fixed := range a.Fixed {
		ranges = append(ranges, object{"type": "ECOSYSTEM", "events": []object{{"introduced": "0"}, {"fixed": fixed}}})
	}
	entry := object{
		"id": a.ID, "modified": modified, "summary": a.Summary, "aliases": a.Aliases, "severity": severity(a.Vector),
		"database_specific": object{"severity": a.Label, "cwe_ids": a.Weaknesses},
		"affected": []object{{
			"package":  object{"ecosystem": a.Ecosystem, "name": a.Name},
			"versions": a.Versions, "ranges": ranges, "severity": severity(a.PackageVector),
		}},
	}
	if a.Withdrawn {
		entry["withdrawn"] = modified
	}
	_ = json.NewEncoder(w).Encode(entry)
}

func severity(vector string) []object {
	switch {
	case vector == "":
		return nil
	case strings.HasPrefix(vector, "CVSS:4"):
		return []object{{"type": "CVSS_V4", "score": vector}}
	}
	return []object{{"type": "CVSS_V3", "score": vector}}
}
