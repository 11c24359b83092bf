package web

import (
	"fmt"
	"html/template"
	"reflect"
	"strings"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var sharedFuncs = template.FuncMap{
	"ago":        ago,
	"badge":      badge,
	"bytes":      size,
	"copy":       copyBox,
	"duration":   duration,
	"empty":      emptyState,
	"fieldError": fieldError,
	"icon":       icon,
	"initial":    initial,
	"join":       strings.Join,
	"number":     number,
	"plural":     plural,
	"toned":      toned,
}

// markup fills a constant format with escaped text.
func markup(format string, texts ...string) template.HTML {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = template.HTMLEscapeString(text)
	}
	return template.HTML(fmt.Sprintf(format, escaped...)) //nolint:gosec // every argument is escaped above
}

// badge shows a state of any string type, coloured by what the word means.
func badge(state any) template.HTML {
	word, tone := fmt.Sprint(state), "plain"
	switch word {
	case "ready", "ok", "online", "current", "done", "succeeded", "approved", "applied", "active":
		tone = "good"
	case "degraded", "retrying", "needs_sign_in", "old", "missing", "waiting", "unknown", "denied", "behind", "interrupted", "warning":
		tone = "warn"
	case "failed", "tool_error", "not_sent", "refused", "rejected", "offline", "blocked", "error":
		tone = "bad"
	case "starting", "installing", "pending", "running", "queued":
		tone = "info"
	}
	return toned(tone, strings.ReplaceAll(word, "_", " "))
}

func toned(tone, text string) template.HTML {
	return markup(`<span class="badge %s">%s</span>`, tone, text)
}

func copyBox(text string) template.HTML {
	return markup(`<div class="copy"><code>%[1]s</code><button type="button" class="small" data-copy="%[1]s">Copy</button></div>`, text)
}

func emptyState(iconName, title, text string) (template.HTML, error) {
	picture, err := icon(iconName)
	return `<div class="empty">` + picture + markup(`<h2>%s</h2><p>%s</p></div>`, title, text), err
}

func fieldError(text string) template.HTML {
	if text == "" {
		return ""
	}
	return markup(`<small class="error" role="alert">%s</small>`, text)
}

func initial(name string) string { return strings.ToUpper(fmt.Sprintf("%.1s", name)) }

func ago(moment time.Time) template.HTML {
	if moment.IsZero() {
		return "never"
	}
	return markup(`<time datetime="%s">%s</time>`, moment.UTC().Format(time.RFC3339), relative(time.Since(moment)))
}

func relative(since time.Duration) string {
	var span string
	switch length := since.Abs(); {
	case length < time.Minute && since > -5*time.Second:
		return "just now"
	case length < time.Minute:
		span = "under a minute"
	case length < time.Hour:
		span = fmt.Sprintf("%d min", length.Round(time.Minute)/time.Minute)
	case length < 48*time.Hour:
		span = fmt.Sprintf("%d h", length.Round(time.Hour)/time.Hour)
	default:
		span = fmt.Sprintf("%d days", length.Round(24*time.Hour)/(24*time.Hour))
	}
	if since < 0 {
		return "in " + span
	}
	return span + " ago"
}

func duration(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}

// size, number and plural take any signed integer, as templates do not convert.

func size(n any) string {
	scaled := units.CustomSize("%.1f %s", float64(reflect.ValueOf(n).Int()), 1000, []string{"B", "kB", "MB", "GB", "TB"})
	return strings.Replace(scaled, ".0 ", " ", 1)
}

func number(n any) string { return message.NewPrinter(language.English).Sprint(n) }

func plural(n any, noun string) string {
	if reflect.ValueOf(n).Int() != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}
