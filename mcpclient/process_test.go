package mcpclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/internal/testkit/mcptest"
)

var errCrash = errors.New("exit status 3")

// A pipeProcess is a goroutine behind a pipe with no buffer, so that it runs on synctest's clock.
type pipeProcess struct {
	net.Conn
	exited chan struct{}
}

func (p *pipeProcess) Wait() error {
	<-p.exited
	return errCrash
}

func localConfig(launches *atomic.Int32, main func(stdio net.Conn)) Config {
	return Config{AutoReconnect: true, Launch: func(context.Context) (Process, error) {
		launches.Add(1)
		ours, theirs := net.Pipe()
		p := &pipeProcess{Conn: ours, exited: make(chan struct{})}
		go func() {
			defer close(p.exited)
			defer theirs.Close()
			main(theirs)
		}()
		return p, nil
	}}
}

// sdkServer runs the SDK's own server, which dies in the tool "drop".
func sdkServer(launches *atomic.Int32) (*mcptest.Tools, Config) {
	var current atomic.Value
	tools := mcptest.NewTools(func(http.Header) { current.Load().(net.Conn).Close() })
	return tools, localConfig(launches, func(stdio net.Conn) {
		current.Store(stdio)
		_ = tools.MCP.Run(context.Background(), &mcp.IOTransport{Reader: stdio, Writer: stdio})
	})
}

// An exchange is one message to a scripted server.
type exchange struct {
	gjson.Result
	stdout io.Writer
}

func (e exchange) say(line string) { fmt.Fprintln(e.stdout, line) }

// reply puts the id last, as the TypeScript SDK does.
func (e exchange) reply(result string) {
	e.say(`{"result":` + result + `,"jsonrpc":"2.0","id":` + e.Get("id").Raw + `}`)
}

func (e exchange) replyText(text string) {
	e.reply(`{"content":[{"type":"text","text":"` + text + `"}]}`)
}

// A script handles messages by method, one at a time. Responses go to the entry "".
type script map[string]func(exchange)

func (s script) serve(stdio net.Conn) {
	for stdin := bufio.NewReader(stdio); ; {
		line, err := stdin.ReadString('\n')
		if err != nil {
			return
		}
		e := exchange{gjson.Parse(line), stdio}
		switch method := e.Get("method").Str; {
		case !gjson.Valid(line):
			return
		case s[method] != nil:
			s[method](e)
		case method == "initialize":
			e.reply(`{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"script","version":"1"}}`)
		case method == "tools/list":
			e.reply(`{"tools":[{"name":"work"}]}`)
		case method == "ping":
			e.reply(`{}`)
		case method == methodCall:
			e.replyText("done")
		case method == "server/discover":
			return
		}
	}
}

func (s script) config() Config { return localConfig(new(atomic.Int32), s.serve) }
