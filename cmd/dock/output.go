package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

// Data goes to stdout; progress, logs and errors to stderr.
var stdout, stderr = newOutput(os.Stdout), newOutput(os.Stderr)

type output struct {
	io.Writer
	terminal, colour bool
}

func newOutput(file *os.File) output {
	terminal := term.IsTerminal(int(file.Fd()))
	return output{file, terminal, terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Every colour's code has the same length, so painted columns still line up.
type colour string

const (
	bold   colour = "01"
	dim    colour = "02"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

func (o output) paint(c colour, text string) string {
	if !o.colour {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// state paints a stack's or server's state, or a call's outcome.
func (o output) state(word string) string {
	switch word {
	case "ready", "ok":
		return o.paint(green, word)
	case "failed", "tool_error", "unknown":
		return o.paint(red, word)
	case "off", "idle":
		return o.paint(dim, word)
	}
	return o.paint(yellow, word)
}

func (o output) printf(format string, args ...any) { fmt.Fprintf(o, format, args...) }

func (o output) json(value any) error { return api.NewEncoder(o).Encode(value) }

// text prints what a server or model wrote: exactly into a pipe, and harmlessly on a terminal.
func (o output) text(text string) error {
	if o.terminal {
		text = printable.Text(text)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	_, err := io.WriteString(o, text)
	return err
}

func (o output) table(rows [][]string) error {
	columns := tabwriter.NewWriter(o, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	return columns.Flush()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
