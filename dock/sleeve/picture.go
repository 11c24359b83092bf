package sleeve

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // The formats that models take.
	_ "image/jpeg"
	_ "image/png"
	"net/http"

	"github.com/tidwall/gjson"
)

// Past these a model API refuses the whole request. Sizes are before base64.
const (
	maxImageSize  = 3_750_000
	maxImageSide  = 8000
	maxImages     = 20
	maxImagesSize = 15 << 20
)

type picture struct {
	MediaType string
	Data      []byte
}

// picturesIn returns the images of a CallToolResult that a model can take, and
// a note for each of the others.
func picturesIn(callResult json.RawMessage) (pictures []picture, notes string) {
	for _, item := range gjson.GetBytes(callResult, `content.#(type=="image")#.data`).Array() {
		p, err := decodePicture(item.Str)
		if err != nil {
			notes += fmt.Sprintf("\n[An image is not shown: %v.]", err)
			continue
		}
		pictures = append(pictures, p)
	}
	return pictures, notes
}

// decodePicture goes by the bytes, since servers mislabel images.
func decodePicture(encoded string) (picture, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return picture{}, errors.New("it is not valid base64")
	}
	if len(data) > maxImageSize {
		return picture{}, fmt.Errorf("it is over %d bytes", maxImageSize)
	}
	p := picture{MediaType: http.DetectContentType(data), Data: data}
	if p.MediaType == "image/webp" {
		return p, nil // The standard library cannot measure it.
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return picture{}, errors.New("it is not a PNG, JPEG, GIF or WebP")
	}
	if max(size.Width, size.Height) > maxImageSide {
		return picture{}, fmt.Errorf("a side is over %d pixels", maxImageSide)
	}
	return p, nil
}
