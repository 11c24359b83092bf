package mcpclient

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tidwall/gjson"
)

// maxLogEntry bounds a log message that goes to a caller. A longer one is dropped, since a cut could split a key.
const maxLogEntry = 16 << 10

// log writes a server's log message to its output, and to the caller whose call it belongs to.
func (s *session) log(params []byte, via int64) {
	entry := gjson.ParseBytes(params)
	s.output.line(fmt.Appendf(nil, "%s: %s", entry.Get("level"), entry.Get("data")))
	s.flights.with(via, func(f *flight) {
		if f.OnLog != nil && entry.IsObject() && len(params) <= maxLogEntry {
			params := bytes.Clone(params)
			f.report(func() { f.OnLog(params) })
		}
	})
}

// askForLogs sets a level once in a session, since some servers log nothing until then.
func (s *session) askForLogs() {
	s.logging.Do(func() {
		if !s.revision.Load().stateless() && s.capabilities().Logging != nil { //nolint:staticcheck // deprecated, but servers and clients still use it
			ctx, cancel := context.WithTimeout(s.ctx, noticeTimeout)
			defer cancel()
			_, _ = s.request(ctx, "logging/setLevel", []byte(`{"level":"debug"}`)) // the call does not depend on it
		}
	})
}
