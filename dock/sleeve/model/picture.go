package model

import (
	"encoding/base64"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// A Picture is an image of a type and size that models take.
type Picture struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// PicturesIn returns the images of a CallToolResult that has passed the call
// path, which checks and labels them.
func PicturesIn(callResult json.RawMessage) (pictures []Picture) {
	for _, item := range gjson.GetBytes(callResult, `content.#(type=="image")#`).Array() {
		if data, err := base64.StdEncoding.DecodeString(item.Get("data").Str); err == nil {
			pictures = append(pictures, Picture{MediaType: item.Get("mimeType").Str, Data: data})
		}
	}
	return pictures
}
