package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readInput reads standard input as text, up to one byte past limit.
func readInput(ctx context.Context, limit int64) ([]byte, error) {
	text := transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop))
	return interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(text, limit+1)) })
}

// interruptibly gives up on a blocked read at Ctrl-C; the process ends soon after.
func interruptibly(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("reading standard input: %w", err)
		}
		return data, nil
	}
}

// argumentOrInput returns arg or, when that is "-", standard input.
func argumentOrInput(ctx context.Context, arg string, limit int64) ([]byte, error) {
	if arg != "-" {
		return []byte(arg), nil
	}
	data, err := readInput(ctx, limit)
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("standard input is over the limit of %d MiB", limit>>20)
	}
	return data, err
}
