package call

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // The formats that models take.
	_ "image/jpeg"
	_ "image/png"
	"net/http"
)

// Past the limits on images, a model API refuses the whole request. Sizes are before base64.
const (
	maxMediaBytes = 15 << 20
	maxImageBytes = 3_750_000
	maxImageSide  = 8000
	maxImages     = 20
)

// A mediaBudget admits the images, sounds and blobs of one result, each whole or not at all.
type mediaBudget struct {
	bytes, images int
	decoded       []byte
}

// admit says why encoded cannot pass. For an image it returns the type of its bytes, since servers mislabel them.
func (m *mediaBudget) admit(encoded []byte, isImage bool) (imageType string, err error) {
	if m.bytes+len(bytes.TrimRight(encoded, "="))*3/4 > maxMediaBytes {
		return "", fmt.Errorf("a result may hold %d MiB of images, audio and binary data", maxMediaBytes>>20)
	}
	if m.decoded, err = base64.StdEncoding.AppendDecode(m.decoded[:0], encoded); err != nil {
		return "", errors.New("it is not valid base64")
	}
	if isImage {
		if m.images == maxImages {
			return "", fmt.Errorf("a result may hold %d images", maxImages)
		}
		if imageType, err = checkImage(m.decoded); err != nil {
			return "", err
		}
		m.images++
	}
	m.bytes += len(m.decoded)
	return imageType, nil
}

func checkImage(data []byte) (imageType string, err error) {
	if len(data) > maxImageBytes {
		return "", fmt.Errorf("it is over %d bytes", maxImageBytes)
	}
	if imageType = http.DetectContentType(data); imageType == "image/webp" {
		return imageType, nil // The standard library cannot measure it.
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return "", errors.New("it is not a PNG, JPEG, GIF or WebP")
	}
	if max(size.Width, size.Height) > maxImageSide {
		return "", fmt.Errorf("a side is over %d pixels", maxImageSide)
	}
	return imageType, nil
}
