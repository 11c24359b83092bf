package check

import (
	"strings"
	"testing"
)

func TestEachKnownServerHasAWholeRow(t *testing.T) {
	for line := range strings.Lines(notRunning) {
		row := strings.Split(strings.TrimSpace(line), "\t")
		if !strings.HasPrefix(line, "#") && (len(row) != 5 || Level(row[2]) != Error && Level(row[2]) != Warning) {
			t.Errorf("bad row: %q", line)
		}
	}
}
