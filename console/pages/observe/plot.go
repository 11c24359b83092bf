package observe

import (
	"fmt"
	"math"
	"time"
)

// A plot is a bar chart laid out in percentages, so it fits any width and its text keeps its size.
type plot struct {
	Title          string
	Legend         []series
	Gaps, Bars     []bar
	XTicks, YTicks []tick
}

// A series is drawn over those before it.
type series struct {
	Label, Class string
	value        func(step) float64
}

type bar struct {
	Class               string
	X, Y, Width, Height percent
}

type tick struct {
	At    percent
	Label string
}

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func plots(steps []step, w window) []plot {
	latency := func(share float64) func(step) float64 {
		return func(s step) float64 { return float64(s.Percentile(share)) / float64(time.Millisecond) }
	}
	return []plot{
		draw("Calls per "+w.StepLabel, steps, w, countLabel, series{"", "fill-accent", func(s step) float64 { return float64(s.Calls) }}),
		draw("Errors per "+w.StepLabel, steps, w, countLabel, series{"", "fill-bad", func(s step) float64 { return float64(s.Errors) }}),
		draw("Latency", steps, w, millisecondLabel, series{"p95", "fill-muted", latency(95)}, series{"median", "fill-accent", latency(50)}),
	}
}

func draw(title string, steps []step, w window, label func(float64) string, all ...series) plot {
	p := plot{Title: title, Legend: all}
	var highest float64
	for _, s := range steps {
		highest = max(highest, all[0].value(s))
	}
	half := roundUp(highest / 2)
	p.YTicks = []tick{{100, "0"}, {50, label(half)}, {0, label(2 * half)}}

	width := 100 / percent(len(steps))
	for i, s := range steps {
		left := width * percent(i)
		if i%(len(steps)/4) == 0 {
			p.XTicks = append(p.XTicks, tick{left, s.At.Format(w.tickLayout)})
		}
		if s.Gap {
			p.Gaps = append(p.Gaps, bar{"gap", left, 0, width, 100})
		}
		for _, one := range all {
			if value := one.value(s); value > 0 {
				height := max(percent(50*value/half), 1.5) // one error among thousands still shows
				p.Bars = append(p.Bars, bar{one.Class, left + width*0.12, 100 - height, width * 0.76, height})
			}
		}
	}
	return p
}

// roundUp returns the least whole number, from n on, that has only zeros after its first digit.
func roundUp(n float64) float64 {
	n = max(n, 1)
	unit := math.Pow10(int(math.Log10(n)))
	return math.Ceil(n/unit) * unit
}

func countLabel(n float64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%gM", n/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%gk", n/1e3)
	}
	return fmt.Sprint(n)
}

func millisecondLabel(ms float64) string {
	if ms >= 1e3 {
		return fmt.Sprintf("%g s", ms/1e3)
	}
	return fmt.Sprintf("%g ms", ms)
}
