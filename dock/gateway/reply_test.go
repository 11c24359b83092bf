package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestHurryFreesAWriteToAClientThatDoesNotRead(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP2=", http2), func(t *testing.T) {
			t.Parallel()
			replies, written, hurried := make(chan *reply, 1), make(chan error, 1), make(chan struct{})
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				r := &reply{w: w}
				replies <- r
				written <- r.finish(http.StatusOK, make([]byte, 64<<20))
				<-hurried
			}))
			server.EnableHTTP2 = http2
			server.StartTLS()
			defer server.Close()
			defer close(hurried)
			response, err := server.Client().Get(server.URL)
			check(t, err)
			defer response.Body.Close()

			receive(t, replies).hurry()
			if receive(t, written) == nil {
				t.Error("the write claims that the answer got out")
			}
		})
	}
}
