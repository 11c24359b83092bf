package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/sandbox/guest/transfer"
)

func cpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cp SOURCE TARGET",
		Short: "Copy files into or out of a workspace",
		Long:  "Copy a file or folder into or out of a stack's workspace, keeping the run bit.\nOne side is STACK:PATH, where PATH is relative to /workspace.",
		Example: `  dock cp notes.md quickstart:
  dock cp quickstart:reports ./reports`,
		Args: arguments(2, 2),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			fromStack, source := splitLocation(args[0])
			toStack, target := splitLocation(args[1])
			switch {
			case (fromStack == "") == (toStack == ""):
				return usagef("exactly one side must be STACK:PATH; write a local name that has a colon as ./NAME")
			case source == "-" || target == "-" || toStack == "" && namesADescriptor(target):
				return usagef("dock cp copies files, not streams; to print a file, use `dock call STACK read_file --full`")
			case toStack != "":
				return copyIn(ctx, client, source, toStack, target)
			}
			archive, err := client.CopyOut(ctx, fromStack, source)
			if err != nil {
				return err
			}
			defer archive.Close()
			if err := transfer.Unpack(archive, target, source); err != nil {
				return err
			}
			// The guest's own verdict follows the archive.
			_, err = io.Copy(io.Discard, archive)
			return err
		}),
	}
}

// namesADescriptor spots a path such as /dev/stdout. Copying to it would replace
// the file that the shell has open there.
func namesADescriptor(path string) bool {
	path = filepath.Clean(path)
	return strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

func splitLocation(arg string) (stack, path string) {
	stack, path, found := strings.Cut(arg, ":")
	if !found || stack == "" || strings.Contains(stack, "/") {
		return "", arg
	}
	if path == "" {
		path = "."
	}
	return stack, path
}

func copyIn(ctx context.Context, client *api.Client, source, stack, target string) error {
	if _, err := os.Stat(source); err != nil {
		return err
	}
	archive, packer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := transfer.Pack(packer, source)
		packer.Close()
		packed <- err
	}()
	err := client.CopyIn(ctx, stack, target, archive)
	archive.Close()
	if packing := <-packed; packing != nil && !errors.Is(packing, io.ErrClosedPipe) {
		return packing
	}
	return err
}
