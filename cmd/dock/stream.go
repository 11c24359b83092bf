package main

import (
	"context"
	"io"
	"iter"

	"sleevedock/dock/api"
	"sleevedock/internal/burst"
)

// printEach prints a stream as it arrives. Ctrl-C is how one that follows ends.
func printEach[T any](ctx context.Context, items iter.Seq2[T, error], asJSON bool, describe func(T) string) error {
	out := burst.NewWriter(stdout, nil)
	encoder := api.NewEncoder(out)
	for item, err := range items {
		if ctx.Err() != nil {
			break
		}
		if err == nil && asJSON {
			err = encoder.Encode(item)
		} else if err == nil {
			_, err = io.WriteString(out, describe(item))
		}
		if err != nil {
			out.Close()
			return err
		}
	}
	return out.Close()
}
