package gateway

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const maxBatch = 100

// serveBatch serves the messages of a batch in order, each as if it had come alone.
// The answers go out one by one, as events, so each call learns whether its own did.
func (x *exchange) serveBatch() {
	var bodies []jsontext.Value
	switch err := json.Unmarshal(x.body, &bodies, lenient); {
	case err != nil:
		x.refuse(badRequest(jsonrpc.CodeParseError, "the body is not JSON: %.300v", err))
	case x.request.Header.Get(versionHeader) >= firstUnbatched:
		x.refuse(refusal(http.StatusBadRequest, "there are no batches since protocol version %s; send one message at a time", firstUnbatched))
	case len(bodies) == 0 || len(bodies) > maxBatch:
		x.refuse(refusal(http.StatusBadRequest, "a batch holds from 1 to %d messages", maxBatch))
	case !x.reply.canStream:
		x.refuse(errAccept)
	default:
		request := x.request.WithContext(x.ctx)
		for _, body := range bodies {
			if x.ctx.Err() == nil {
				part := &exchange{request: request, tenant: x.tenant, reply: reply{w: batchWriter{}, batch: &x.reply, canStream: true}}
				part.receive(body)
			}
		}
		if !x.reply.isStreaming() {
			x.reply.w.WriteHeader(http.StatusAccepted)
		}
	}
}

// A batchWriter stands for the HTTP response of a message that has none of its own.
type batchWriter struct{}

func (batchWriter) Header() http.Header            { return http.Header{} }
func (batchWriter) WriteHeader(int)                {}
func (batchWriter) Write(data []byte) (int, error) { return len(data), nil }
