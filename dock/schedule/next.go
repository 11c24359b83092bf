package schedule

import (
	"time"

	"github.com/robfig/cron/v3"

	"sleevedock/dock/spec"
)

// Next returns the schedule's first time later than after, in the schedule's zone, or zero if
// there is none.
//
// A time that a spring change skips comes at the change, and one that an autumn change repeats
// comes only the first time. A schedule for every hour of the day keeps its pace through both.
func Next(schedule spec.Schedule, after time.Time) time.Time {
	times, ok := compile(schedule)
	if !ok {
		return time.Time{}
	}
	return times.next(after)
}

// A timetable asks the library only about what a wall clock shows, written as UTC. Given a zone,
// the library would skip a run in spring and double one in autumn.
type timetable struct {
	wall      *cron.SpecSchedule
	zone      *time.Location
	everyHour bool
}

func compile(schedule spec.Schedule) (timetable, bool) {
	wall, err := schedule.Times()
	if err != nil {
		return timetable{}, false
	}
	const allHours = 1<<24 - 1
	times := timetable{wall: wall, zone: wall.Location, everyHour: wall.Hour&allHours == allHours}
	wall.Location = time.UTC
	return times, true
}

// next searches one stretch of constant offset at a time.
func (t timetable) next(after time.Time) time.Time {
	for from := after.Truncate(time.Second).Add(time.Second).In(t.zone); ; {
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) { // as ZoneBounds has it on the last day of a leap year
			end = from.Add(time.Hour)
		}
		shown := wallTime(from).Add(-time.Second)
		if !t.everyHour && !start.IsZero() {
			shown = later(shown, wallTime(start.Add(-time.Second)))
		}
		match := t.wall.Next(shown)
		if match.IsZero() {
			return match
		}
		if due := from.Add(match.Sub(wallTime(from))); end.IsZero() || due.Before(end) {
			return due
		}
		if !t.everyHour && match.Before(wallTime(end)) {
			return end
		}
		from = end
	}
}

func wallTime(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
