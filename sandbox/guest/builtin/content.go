package builtin

import (
	"fmt"
	"net/http"
)

const (
	// maxText bounds memory only. The dock masks a result and then cuts it far shorter.
	maxText = 1 << 20
	// maxImage is 5 MB once in base64, the most that a model takes.
	maxImage = 3_750_000
)

type result struct {
	Content []content `json:"content"`
	IsError bool      `json:"isError,omitempty"`
}

type content struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"` // present even when empty
	Data     []byte  `json:"data,omitempty"`
	MIMEType string  `json:"mimeType,omitempty"`
}

func text(s string) content {
	return content{Type: "text", Text: &s}
}

func failure(err error) result {
	return result{Content: []content{text(err.Error())}, IsError: true}
}

// isImage reports whether data starts like an image that a model can see.
func isImage(data []byte) bool {
	switch http.DetectContentType(data) {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

func image(data []byte) (content, error) {
	if len(data) > maxImage {
		return content{}, fmt.Errorf("the image is over %d bytes, more than a model takes: scale it down first", maxImage)
	}
	return content{Type: "image", Data: data, MIMEType: http.DetectContentType(data)}, nil
}

// ends is a writer that keeps the start and the end of its input, maxText in all.
type ends struct {
	start, end []byte
	total      int64
}

const halfText = maxText / 2

func (e *ends) Write(p []byte) (int, error) {
	e.total += int64(len(p))
	n := min(len(p), halfText-len(e.start))
	e.start = append(e.start, p[:n]...)
	e.end = append(e.end, p[n:]...)
	if len(e.end) > 2*halfText {
		e.end = append(e.end[:0], e.end[len(e.end)-halfText:]...)
	}
	return len(p), nil
}

func (e *ends) String() string {
	if e.total <= maxText {
		return string(e.start) + string(e.end)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.start, e.total-maxText, e.end[len(e.end)-halfText:])
}
