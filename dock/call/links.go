package call

import (
	"bytes"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// maxLinks bounds the links that a stack remembers. Past it the oldest is forgotten.
const maxLinks = 4096

// links remembers which server gave a caller each resource link, since such a URI need not be listed.
type links struct {
	mu     sync.Mutex
	owners map[link]owned
	queue  []link // oldest first
}

type link struct{ caller, uri string }

// note takes the links of a CallToolResult that has been shaped. tool is empty for a prompt's.
func (l *links) note(caller, server, tool string, result []byte) {
	if !bytes.Contains(result, []byte(`_link"`)) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, block := range gjson.GetBytes(result, "content").ForEach {
		uri := block.Get("uri").Str
		if block.Get("type").Str != "resource_link" || len(uri) > maxURI {
			continue
		}
		key := link{caller, strings.Clone(uri)}
		if l.owners[key].server == "" {
			l.queue = append(l.queue, key)
		}
		if l.owners[key] = (owned{server: server, key: key.uri, linkedBy: tool}); len(l.queue) > maxLinks {
			delete(l.owners, l.queue[0])
			l.queue = l.queue[1:]
		}
	}
}

func (l *links) owner(caller, uri string) owned {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owners[link{caller, uri}]
}
