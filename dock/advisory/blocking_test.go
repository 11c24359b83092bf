package advisory

import (
	"errors"
	"testing"
	"time"
)

func TestAnAdvisoryWhoseSeverityDidNotArriveBlocksUntilItDoes(t *testing.T) {
	server := Package{Ecosystem: "npm", Name: "server", Version: "1.0.0"}
	report := Report{Own: []Package{server}}
	found := []Finding{{ID: "GHSA-1", Package: server, Severity: Unrated}}

	report.Record(found, errors.New("no details"), time.Now())
	if len(report.Blocking(nil)) != 1 || len(report.Blocking([]string{"GHSA-1"})) != 0 {
		t.Errorf("without its details: %v", report.Blocking(nil))
	}
	report.Record(found, nil, time.Now())
	if blocking := report.Blocking(nil); len(blocking) != 0 {
		t.Errorf("one that OSV does not rate: %v", blocking)
	}
}
