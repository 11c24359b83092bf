// Package bridge serves a stack as a stdio MCP server, by carrying each message
// to the stack's HTTP endpoint:
//
//	err := bridge.Serve(ctx, client.MCP("triage"), os.Stdin, os.Stdout, bridge.Usual, log)
//
// It outlives the dock. While that is away requests wait, and when it is back the
// bridge repeats the handshake and says that the lists may have changed. A call is
// sent again only on proof that the dock did not act on it.
package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"sleevedock/dock/api"
)

const (
	largestMessage = 16 << 20 // the gateway's own limit
	// mostRequests are with the dock at once; the others wait their turn.
	mostRequests = 256
	// lastAnswers is how long requests under way may take once the input has ended.
	lastAnswers = 30 * time.Second
	goodbyeTime = time.Second
	firstKnock  = 2 * time.Second
)

// Patience is how long a request waits for a dock that is away: the client's First, and each Later one.
type Patience struct{ First, Later time.Duration }

// Usual has the first request fail, with the cause, before clients give up on a server's start.
var Usual = Patience{First: 8 * time.Second, Later: 2 * time.Minute}

type bridge struct {
	dock     api.Endpoint
	patience Patience
	log      *slog.Logger
	reading  context.Context // ends with the input
	work     sync.WaitGroup  // messages under way
	streams  sync.WaitGroup
	turns    chan struct{}

	writing sync.Mutex
	out     *bufio.Writer

	greeted chan struct{} // closed while no initialize awaits its answer; the reader's alone
	hello   atomic.Pointer[message]
	opening sync.Mutex
	session atomic.Pointer[session]

	mu       sync.Mutex
	flights  map[string]*flight // by id
	settings map[string]message // subscriptions by URI, and the log level under ""
}

// A flight is a request that has no answer yet.
type flight struct {
	stop      context.CancelFunc
	cancelled atomic.Bool
}

// Serve answers until in or ctx ends. It writes nothing but protocol to out. It fails at
// once if the dock refuses the endpoint, but not if the dock is away.
func Serve(ctx context.Context, dock api.Endpoint, in io.Reader, out io.Writer, patience Patience, log *slog.Logger) error {
	if err := knock(ctx, dock, firstKnock); errors.Is(err, api.ErrNotRunning) {
		log.Warn("waiting for the dock", "cause", explain(err))
	} else if err != nil && !errors.Is(err, errNoAnswer) {
		return err
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	reading, endReading := context.WithCancel(ctx)
	b := &bridge{
		dock: dock, patience: patience, log: log, reading: reading, out: bufio.NewWriterSize(out, 64<<10),
		turns: make(chan struct{}, mostRequests), greeted: make(chan struct{}),
		flights: map[string]*flight{}, settings: map[string]message{},
	}
	close(b.greeted)
	err := b.read(ctx, in)
	endReading()
	defer time.AfterFunc(lastAnswers, abort).Stop()
	b.work.Wait()
	b.streams.Wait()
	if s := b.session.Load(); s != nil {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), goodbyeTime)
		defer cancel()
		_ = b.exchange(leaving, http.MethodDelete, s.header(), nil, nil, func(message) {}) // else it expires
	}
	return err
}

func (b *bridge) read(ctx context.Context, in io.Reader) error {
	var taking sync.Mutex
	ended := make(chan error, 1)
	// A read of stdin cannot be interrupted, so this is left behind if ctx ends first.
	go func() {
		input := bufio.NewReaderSize(in, 64<<10)
		var err error
		for err == nil {
			var line []byte
			line, err = readLine(input)
			taking.Lock()
			if ctx.Err() == nil {
				b.takeLine(ctx, line)
			}
			taking.Unlock()
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		if !errors.Is(err, io.EOF) {
			return fmt.Errorf("reading standard input: %w", err)
		}
	case <-ctx.Done():
		taking.Lock()
		defer taking.Unlock()
	}
	return nil
}

// readLine keeps little more than largestMessage of a longer line.
func readLine(input *bufio.Reader) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		if part, err = input.ReadSlice('\n'); len(line) <= largestMessage {
			line = append(line, part...)
		}
	}
	return line, err
}

func (b *bridge) takeLine(ctx context.Context, line []byte) {
	tooLong := len(line) > largestMessage
	switch line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); {
	case len(line) == 0:
	case tooLong:
		id := parse(line).id
		if !json.Valid([]byte(id)) {
			id = "null"
		}
		b.write(errorAnswer(id, jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is over %d MiB, and was not sent", largestMessage>>20)))
	case !json.Valid(line):
		b.write(errorAnswer("null", jsonrpc.CodeParseError, "the line is not JSON; write one message on each"))
	case line[0] == '[' && gjson.GetBytes(line, "0").Exists():
		b.takeBatch(ctx, gjson.ParseBytes(line).Array())
	default:
		b.take(ctx, parse(line), b.write)
	}
}

// takeBatch sends each member on its own, so that each has its own outcome.
func (b *bridge) takeBatch(ctx context.Context, members []gjson.Result) {
	replies := make(chan []byte, len(members))
	for _, member := range members {
		b.take(ctx, parse([]byte(member.Raw)), func(answer []byte) { replies <- answer })
	}
	b.work.Go(func() {
		var answers [][]byte
		for range members {
			if answer := <-replies; answer != nil {
				answers = append(answers, answer)
			}
		}
		if answers != nil {
			b.write(fmt.Appendf(nil, "[%s]", bytes.Join(answers, []byte(","))))
		}
	})
}

// take starts on a message. It leads to one call of reply, with nil where there is no answer.
func (b *bridge) take(ctx context.Context, m message, reply func([]byte)) {
	switch {
	case m.id == "" && m.method == "":
		reply(errorAnswer("null", jsonrpc.CodeInvalidRequest, "a message is an object with a method or an id"))
	case m.id == "" && m.method == cancelled:
		b.cancel(ctx, m)
		reply(nil)
	case m.id == "" || m.method == "":
		b.work.Go(func() { b.passBack(ctx, m) })
		reply(nil)
	case m.method == "initialize":
		b.initialize(ctx, m, reply)
	default:
		b.launch(ctx, m, reply)
	}
}

func (b *bridge) launch(ctx context.Context, request message, reply func([]byte)) {
	listens := request.method == "subscriptions/listen" && request.revision() != ""
	if listens {
		ctx = b.reading
	}
	ctx, stop := context.WithCancel(ctx)
	f, greeted := &flight{stop: stop}, b.greeted
	b.mu.Lock()
	b.flights[request.id] = f
	b.mu.Unlock()
	b.work.Go(func() {
		landed := false
		land := func(answer []byte) {
			if landed {
				return
			}
			landed = true
			b.mu.Lock()
			delete(b.flights, request.id)
			b.mu.Unlock()
			if f.cancelled.Load() {
				answer = nil
			}
			reply(answer)
		}
		defer stop()
		defer land(nil)
		if <-greeted; listens {
			b.listen(ctx, request, land)
		} else if err := b.deliver(ctx, f, request, land); err != nil && ctx.Err() == nil {
			land(request.failure(err))
		}
	})
}

// deliver takes a request to the dock, at most once unless it is harmless to repeat.
func (b *bridge) deliver(ctx context.Context, f *flight, request message, reply func([]byte)) error {
	b.turns <- struct{}{}
	defer func() { <-b.turns }()
	answer := func(m message) {
		b.remember(request, m)
		reply(m.raw)
	}
	patience := b.patience.Later
	if request.method == "server/discover" {
		patience = b.patience.First
	}
	return b.persist(ctx, patience, request.repeatable(), func() error {
		if revision := request.revision(); revision != "" {
			return b.ask(ctx, nil, request.mirror(revision), request, nil, answer)
		}
		s, err := b.open(ctx)
		switch {
		case errors.Is(err, api.ErrInterrupted): // the handshake was, so this request has not left
			return errNoAnswer
		case err != nil || f.cancelled.Load():
			return err
		}
		if err = b.ask(ctx, s, s.header(), request, nil, answer); errors.Is(err, errSessionLost) {
			b.session.CompareAndSwap(s, nil)
		}
		return err
	})
}

// cancel tells the session, if there is one, and closes the request, which is how a client without one cancels.
func (b *bridge) cancel(ctx context.Context, notice message) {
	b.mu.Lock()
	f := b.flights[notice.get("params.requestId").Raw]
	b.mu.Unlock()
	if f != nil && !f.cancelled.Swap(true) {
		b.work.Go(func() {
			defer f.stop()
			b.passBack(ctx, notice)
		})
	}
}

// write puts a message on one line. If that fails the client has gone, and its input ends too.
func (b *bridge) write(raw []byte) {
	if raw == nil {
		return
	}
	if bytes.IndexByte(raw, '\n') >= 0 { // only ever between tokens
		raw = bytes.ReplaceAll(raw, []byte("\n"), nil)
	}
	b.writing.Lock()
	defer b.writing.Unlock()
	_, _ = b.out.Write(raw)
	_ = b.out.WriteByte('\n')
	_ = b.out.Flush()
}
