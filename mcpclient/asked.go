package mcpclient

import (
	"context"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// maxOwed bounds the bytes of answers that wait for the server to take them.
	maxOwed = 8 << 20
	// answerers is how many answers may be on their way at once.
	answerers = 4
)

var errFlood = fmt.Errorf("the server sends requests faster than it takes their answers, of which %d MiB wait", maxOwed>>20)

// owed holds the answers to a server's requests. The reader cannot send them
// itself: a server that is writing may not be reading.
type owed struct {
	mu    sync.Mutex
	lines [][]byte
	size  int
	more  signal
}

// answer accepts a ping, relays an elicitation and declines all else.
func (s *session) answer(request *incoming, via int64) {
	if request.method == "ping" {
		s.owe(request.id, `"result":{}`)
	} else if !s.relay(request, via) {
		s.owe(request.id, fmt.Sprintf(`"error":{"code":%d,"message":"the dock does not offer this method"}`, jsonrpc.CodeMethodNotFound))
	}
}

// owe queues an answer, given its result or error member.
func (s *session) owe(id []byte, member string) {
	if !s.owed.push(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", id, member)) {
		s.lose(errFlood)
	}
}

// sendAnswers runs until the session is closed, since a call that outlives its loss may wait for one.
func (s *session) sendAnswers(open context.Context) {
	for open.Err() == nil {
		if line := s.owed.pop(); line != nil {
			s.sendAnswer(open, line)
			continue
		}
		select {
		case <-s.owed.more:
		case <-open.Done():
		}
	}
}

func (s *session) sendAnswer(ctx context.Context, line []byte) {
	if !s.local() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, probeTimeout)
		defer cancel()
	}
	if _, err := s.link.send(ctx, &outgoing{revision: s.revision.Load(), line: line}); err != nil {
		s.doubt.raise()
	}
}

func (o *owed) push(line []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size+len(line) > maxOwed {
		return false
	}
	o.lines, o.size = append(o.lines, line), o.size+len(line)
	o.more.raise()
	return true
}

func (o *owed) pop() (line []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.lines) == 0 {
		return nil
	}
	line, o.lines[0] = o.lines[0], nil
	if o.lines, o.size = o.lines[1:], o.size-len(line); len(o.lines) > 0 {
		o.more.raise()
	}
	return line
}
