package mcpclient

import (
	"errors"
	"runtime"
	"strings"
	"testing"
)

func TestPageOfTinyToolsIsRefusedInLittleMemory(t *testing.T) {
	page := `{"tools":[` + strings.Repeat("0,", 500_000) + `0]}`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c := start(t, script{"tools/list": func(e exchange) { e.reply(page) }}.config())
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 25*uint64(len(page)) || !errors.Is(c.Status().Err, errLongList) {
		t.Errorf("a page of %d bytes took %d, error %v", len(page), used, c.Status().Err)
	}
}
