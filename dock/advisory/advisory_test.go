package advisory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sleevedock/internal/testkit/osvtest"
	"sleevedock/sandbox/egress"
)

var notes = Package{"npm", "notes", "1.2.0"}

func clientOf(t *testing.T, address string) Client {
	t.Helper()
	t.Setenv("DOCK_OSV_URL", address)
	dialer, err := egress.NewDialer(egress.Config{})
	if err != nil {
		t.Fatal(err)
	}
	client, err := NewClient(dialer)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// checkNotes publishes advisories on notes, and checks it.
func checkNotes(t *testing.T, advisories ...osvtest.Advisory) ([]Finding, error) {
	osv := osvtest.New(t)
	for _, a := range advisories {
		a.Name, a.Versions = notes.Name, []string{notes.Version}
		osv.Publish(a)
	}
	return clientOf(t, osv.URL).Check(t.Context(), []Package{notes})
}

func TestEachFormOfAnAdvisoryIsRead(t *testing.T) {
	const (
		critical31 = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"                    // 9.8
		high30     = "CVSS:3.0/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"                    // 7.5
		medium31   = "CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N"                    // 6.1
		high40     = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:H/SC:N/SI:N/SA:N" // 8.7
	)
	for _, test := range []struct {
		published osvtest.Advisory
		want      string
	}{
		{osvtest.Advisory{ID: "A", Vector: critical31}, "A in notes 1.2.0 (critical)"},
		{osvtest.Advisory{ID: "A", Vector: high30}, "A in notes 1.2.0 (high)"},
		{osvtest.Advisory{ID: "A", Vector: high40}, "A in notes 1.2.0 (high)"},
		{osvtest.Advisory{ID: "A", PackageVector: medium31}, "A in notes 1.2.0 (medium)"},
		{osvtest.Advisory{ID: "A", Label: "MODERATE"}, "A in notes 1.2.0 (medium)"},
		{osvtest.Advisory{ID: "A", Label: "HIGH", Vector: medium31}, "A in notes 1.2.0 (high)"},
		{osvtest.Advisory{ID: "A", Label: "LOW", Vector: "CVSS:3.1/odd"}, "A in notes 1.2.0 (low)"},
		{osvtest.Advisory{ID: "A", Summary: "two\nlines"}, "A in notes 1.2.0 (unrated): two lines"},
		{osvtest.Advisory{ID: "MAL-2026-1"}, "MAL-2026-1 in notes 1.2.0 (malicious)"},
		{osvtest.Advisory{ID: "A", Aliases: []string{"MAL-2026-1"}}, "A in notes 1.2.0 (malicious)"},
		{osvtest.Advisory{ID: "A", Weaknesses: []string{"CWE-506"}}, "A in notes 1.2.0 (malicious)"},
		{osvtest.Advisory{ID: "A", Fixed: []string{"2.0.1", "0.9.1", "1.10.0"}}, "A in notes 1.2.0 (unrated, fixed in 1.10.0)"},
		{osvtest.Advisory{ID: "A", Fixed: []string{"1.3rc1", "2.0"}}, "A in notes 1.2.0 (unrated, fixed in 1.3rc1 or 2.0)"},
		{osvtest.Advisory{ID: "MAL-2026-1", Withdrawn: true}, ""},
	} {
		findings, err := checkNotes(t, test.published)
		if got := fmt.Sprint(findings); err != nil || got != "["+test.want+"]" {
			t.Errorf("%+v gave %s, %v; want %s", test.published, got, err, test.want)
		}
	}
}

func TestAliasesAreOneFinding(t *testing.T) {
	findings, err := checkNotes(t,
		osvtest.Advisory{ID: "PYSEC-1", Aliases: []string{"CVE-1"}, Fixed: []string{"1.3.0"}},
		osvtest.Advisory{ID: "GHSA-1", Aliases: []string{"CVE-1"}, Label: "HIGH"})
	want := []Finding{{ID: "GHSA-1", Aliases: []string{"CVE-1", "PYSEC-1"}, Package: notes, Severity: High, Fixed: "1.3.0"}}
	if err != nil || !reflect.DeepEqual(findings, want) {
		t.Errorf("got %#v, %v", findings, err)
	}
}

func TestALargeTreeIsBatchedAndPaged(t *testing.T) {
	osv := osvtest.New(t)
	var tree []Package
	for i := range 2100 {
		tree = append(tree, Package{"pypi", fmt.Sprint("p", i), "1.0"})
	}
	var want []string
	for _, name := range []string{"p1500", "p2099", "p3"} {
		for i := range 5 {
			id := fmt.Sprint(name, "-", i)
			osv.Publish(osvtest.Advisory{ID: id, Ecosystem: "PyPI", Name: name, Versions: []string{"1.0"}})
			want = append(want, id+" in "+name+" 1.0 (unrated)")
		}
	}
	findings, err := clientOf(t, osv.URL).Check(t.Context(), tree)
	if err != nil || fmt.Sprint(findings) != fmt.Sprint(want) || len(osv.Asked()) != len(tree) {
		t.Errorf("after %d queries, got %v, %v", len(osv.Asked()), findings, err)
	}
}

func TestMalwareIsFoundWithoutItsDetails(t *testing.T) {
	findings, err := checkNotes(t, osvtest.Advisory{ID: "MAL-2026-1", NoDetails: true})
	if err == nil || len(findings) != 1 || !findings[0].Malicious {
		t.Errorf("got %v, %v", findings, err)
	}
}

func TestAnOddAnswerIsNeverClean(t *testing.T) {
	for answer, want := range map[string]string{
		`<html>Sign in to the network`: "not in OSV's format",
		`{}`:                           "answered for 0 of 1",
		`{"results": [{"next_page_token": "x"}]}`:  "over 50 pages",
		`{"results": [{"vulns": [{"id": "A"}]}]} `: "not in OSV's format",
	} {
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
		if _, err := clientOf(t, service.URL).Check(t.Context(), []Package{notes}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", answer, err, want)
		}
		service.Close()
	}
}

func TestAServiceOutOfReachIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dropped := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			<-t.Context().Done()
			return nil, t.Context().Err()
		}}
		began := time.Now()
		_, err := Client{URL: &url.URL{Scheme: "http", Host: "127.0.0.1"}, Transport: dropped}.Check(t.Context(), []Package{notes})
		if err == nil || !strings.Contains(err.Error(), "no connection") || time.Since(began) != connectTime {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestAReportIsDueDailyAndSoonerAfterAFailure(t *testing.T) {
	var report Report
	now := time.Now()
	due := func(after time.Duration, want bool) {
		t.Helper()
		if report.Due(now, now.Add(after)) != want {
			t.Errorf("%+v: due after %v should be %t", report, after, want)
		}
	}
	report.Record([]Finding{{ID: "A", Package: notes}}, nil, now)
	due(23*time.Hour, false)
	due(24*time.Hour, true)
	report.Record(nil, errors.New("down"), now)
	due(time.Minute, false)
	due(5*time.Minute, true)
	if len(report.Findings) != 1 {
		t.Errorf("a failed check left %v", report.Findings)
	}
	if report.Record(nil, nil, now); report.Failure != "" || report.Findings != nil {
		t.Errorf("a clean check left %+v", report)
	}
}

func TestWhatBlocksAFirstStart(t *testing.T) {
	dependency := Package{"npm", "pad", "1.0.0"}
	report := Report{Own: []Package{notes}, Findings: []Finding{
		{ID: "own-high", Package: notes, Severity: High},
		{ID: "own-medium", Package: notes, Severity: Medium},
		{ID: "accepted", Aliases: []string{"CVE-1"}, Package: notes, Severity: Critical},
		{ID: "deep-critical", Package: dependency, Severity: Critical},
		{ID: "deep-malicious", Package: dependency, Malicious: true},
	}}
	var ids []string
	for _, found := range report.Blocking([]string{"cve-1"}) {
		ids = append(ids, found.ID)
	}
	if !slices.Equal(ids, []string{"own-high", "deep-malicious"}) {
		t.Errorf("got %v", ids)
	}
}
