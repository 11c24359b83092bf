package conformance

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/dock/call"
	"sleevedock/internal/testkit/conformancetest"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

func TestEverythingServer(t *testing.T) {
	t.Parallel()
	server := conformancetest.Install(t, "server-everything", "2026.8.31")
	conformancetest.Isolated(t, func(t *testing.T) {
		streamable := listen(t, server, "streamableHttp", "3001") + "/mcp"
		legacy := listen(t, server, "sse", "3002") + "/sse"
		t.Run("stdio", func(t *testing.T) { exercise(t, local(t, server)) })
		for _, transport := range []struct {
			name, address string
			protocol      mcpclient.Protocol
		}{
			{"http_named", streamable, mcpclient.Streamable},
			{"http_detected", streamable, mcpclient.Detect},
			{"sse_named", legacy, mcpclient.LegacySSE},
			{"sse_detected", legacy, mcpclient.Detect},
		} {
			t.Run(transport.name, func(t *testing.T) {
				config, err := remote(transport.address, transport.protocol)
				must(t, err)
				exercise(t, config)
			})
		}
	})
}

// exercise covers each type of content that the server has, which is all but audio.
func exercise(t *testing.T, config mcpclient.Config) {
	must(t, withPath(t.TempDir(), config, func(path *call.Path) error {
		e := everything{path}
		t.Run("tools", e.tools)
		t.Run("text", e.text)
		t.Run("image", e.image)
		t.Run("links", e.links)
		t.Run("text_resource", e.textResource)
		t.Run("blob_resource", e.blobResource)
		t.Run("structured", e.structured)
		t.Run("error", e.toolError)
		t.Run("progress", e.progress)
		t.Run("concurrent", e.concurrent)
		return nil
	}))
}

type everything struct{ path *call.Path }

// call returns a result that is ok, as the SDK reads it.
func (e everything) call(t *testing.T, tool, arguments string) (decoded mcp.CallToolResult) {
	t.Helper()
	result := e.path.Call(t.Context(), call.Request{Tool: tool, Arguments: []byte(arguments)})
	if result.Outcome != observe.OK {
		t.Fatalf("%s ended as %s: %s", tool, result.Outcome, result.Text())
	}
	must(t, json.Unmarshal(result.JSON, &decoded))
	return decoded
}

func block[T mcp.Content](t *testing.T, result mcp.CallToolResult, index int) (content T) {
	t.Helper()
	if index >= len(result.Content) {
		t.Fatalf("the result has only %d blocks", len(result.Content))
	}
	content, ok := result.Content[index].(T)
	if !ok {
		t.Fatalf("block %d is %#v, want a %T", index, result.Content[index], content)
	}
	return content
}

// The server adds tools for a client that offers roots, sampling or elicitation.
func (e everything) tools(t *testing.T) {
	var names []string
	for _, tool := range e.path.Tools() {
		// The server adds this one a moment after the handshake.
		if !tool.Own && tool.Name != "simulate-research-query" {
			names = append(names, tool.Name)
		}
	}
	equal(t, strings.Join(names, " "), "echo get-annotated-message get-env get-resource-links get-resource-reference "+
		"get-structured-content get-sum get-tiny-image gzip-file-as-resource toggle-simulated-logging "+
		"toggle-subscriber-updates trigger-long-running-operation")
	equal(t, strings.Join(e.path.Warnings("server"), "\n"), "")
}

func (e everything) text(t *testing.T) {
	result := e.call(t, "echo", `{"message":"é 船 🚢\r\n\ndata: \"<b>\""}`)
	equal(t, block[*mcp.TextContent](t, result, 0).Text, "Echo: é 船 🚢\r\n\ndata: \"<b>\"")
}

func (e everything) image(t *testing.T) {
	image := block[*mcp.ImageContent](t, e.call(t, "get-annotated-message", `{"messageType":"success","includeImage":true}`), 1)
	// The digest of the PNG in the server's source, which has a bad checksum and so cannot be decoded.
	equal(t, fmt.Sprintf("%x", sha256.Sum256(image.Data)), "4466be3b7a0e51778f8634f5e984197ec35c748caf4c3b32763f89c577d29614")
	equal(t, image.MIMEType, "image/png")
	if image.Annotations == nil || image.Annotations.Priority != 0.5 {
		t.Errorf("the annotations are %+v, want a priority of 0.5", image.Annotations)
	}
}

func (e everything) links(t *testing.T) {
	result := e.call(t, "get-resource-links", `{"count":2}`)
	equal(t, block[*mcp.ResourceLink](t, result, 1).URI, "demo://resource/dynamic/blob/1")
	equal(t, block[*mcp.ResourceLink](t, result, 2).Name, "Text Resource 2")
}

func (e everything) textResource(t *testing.T) {
	result := e.call(t, "get-resource-reference", `{"resourceType":"Text","resourceId":7}`)
	resource := block[*mcp.EmbeddedResource](t, result, 1).Resource
	equal(t, resource.URI, "demo://resource/dynamic/text/7")
	if !strings.HasPrefix(resource.Text, "Resource 7: ") {
		t.Errorf("the resource's text is %q", resource.Text)
	}
}

func (e everything) blobResource(t *testing.T) {
	result := e.call(t, "gzip-file-as-resource", `{"data":"data:text/plain,cargo","outputType":"resource"}`)
	reader, err := gzip.NewReader(bytes.NewReader(block[*mcp.EmbeddedResource](t, result, 0).Resource.Blob))
	must(t, err)
	text, err := io.ReadAll(reader)
	must(t, err)
	equal(t, string(text), "cargo")
}

func (e everything) structured(t *testing.T) {
	weather, err := json.Marshal(e.call(t, "get-structured-content", `{"location":"New York"}`).StructuredContent)
	must(t, err)
	equal(t, string(weather), `{"conditions":"Cloudy","humidity":82,"temperature":33}`)
}

func (e everything) toolError(t *testing.T) {
	result := e.path.Call(t.Context(), call.Request{Tool: "get-resource-reference", Arguments: []byte(`{"resourceId":-1}`)})
	equal(t, result.Outcome, observe.ToolError)
	equal(t, result.Text(), "Invalid resourceId: -1. Must be a finite positive integer.")
}

func (e everything) progress(t *testing.T) {
	reports := make(chan mcpclient.Progress, 16)
	result := e.path.Call(t.Context(), call.Request{
		Tool:       "trigger-long-running-operation",
		Arguments:  []byte(`{"duration":0.3,"steps":3}`),
		OnProgress: func(p mcpclient.Progress) { reports <- p },
	})
	equal(t, result.Outcome, observe.OK)
	close(reports) // a report after the call's end would panic
	var got []mcpclient.Progress
	for report := range reports {
		got = append(got, report)
	}
	if want := []mcpclient.Progress{{Progress: 1, Total: 3}, {Progress: 2, Total: 3}, {Progress: 3, Total: 3}}; !slices.Equal(got, want) {
		t.Errorf("got the progress %v, want %v", got, want)
	}
}

func (e everything) concurrent(t *testing.T) {
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			result := e.path.Call(t.Context(), call.Request{Tool: "echo", Arguments: fmt.Appendf(nil, `{"message":"%d"}`, i)})
			equal(t, result.Text(), fmt.Sprint("Echo: ", i))
		})
	}
	calls.Wait()
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
