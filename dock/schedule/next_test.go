package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sleevedock/dock/spec"
)

const minute = "2006-01-02T15:04Z07:00"

func at(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse(minute, text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func TestNext(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, times string }{ // each time follows the one before it
		{"weekdays", "0 9 * * 1-5", "Europe/Berlin", "2027-01-01T09:00+01:00 2027-01-04T09:00+01:00 2027-01-05T09:00+01:00"},
		{"spring skips the time", "30 2 * * *", "Europe/Berlin", "2027-03-27T02:30+01:00 2027-03-28T03:00+02:00 2027-03-29T02:30+02:00"},
		{"spring skips two times", "0,30 2,3 * * *", "Europe/Berlin", "2027-03-28T01:00+01:00 2027-03-28T03:00+02:00 2027-03-28T03:30+02:00"},
		{"spring skips midnight", "0 0 * * *", "America/Santiago", "2024-09-07T00:00-04:00 2024-09-08T01:00-03:00 2024-09-09T00:00-03:00"},
		{"spring skips half an hour", "15 2 * * *", "Australia/Lord_Howe", "2024-10-05T02:15+10:30 2024-10-06T02:30+11:00 2024-10-07T02:15+11:00"},
		{"autumn repeats the time", "30 2 * * *", "Europe/Berlin", "2027-10-30T02:30+02:00 2027-10-31T02:30+02:00 2027-11-01T02:30+01:00"},
		{"from inside the repeat", "30 1 * * *", "America/New_York", "2024-11-03T01:10-05:00 2024-11-04T01:30-05:00"},
		{"hourly in spring", "30 * * * *", "Europe/Berlin", "2027-03-28T01:30+01:00 2027-03-28T03:30+02:00"},
		{"hourly in autumn", "30 * * * *", "Europe/Berlin", "2027-10-31T02:30+02:00 2027-10-31T02:30+01:00 2027-10-31T03:30+01:00"},
		{"leap days", "0 0 29 2 *", "Europe/Berlin", "2036-02-29T00:00+01:00 2040-02-29T00:00+01:00 2044-02-29T00:00+01:00"},
		{"the end of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-30T12:00+01:00 2040-12-31T12:00+01:00 2041-01-01T12:00+01:00"},
		{"Sunday as 7", "0 0 * * 6-7", "UTC", "2027-01-02T00:00Z 2027-01-03T00:00Z 2027-01-09T00:00Z"},
		{"a day or a weekday", "0 0 5 * mon", "UTC", "2027-01-04T00:00Z 2027-01-05T00:00Z 2027-01-11T00:00Z"},
	} {
		want := strings.Fields(c.times)
		got, instant := want[:1:1], at(t, want[0])
		for range want[1:] {
			instant = Next(spec.Schedule{Cron: c.cron, Timezone: c.zone}, instant)
			got = append(got, instant.Format(minute))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s:\ngot  %v\nwant %v", c.name, got, want)
		}
	}
}

func TestADailyTimeComesOnceEveryDayOfTheYear(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "Europe/Dublin", "America/New_York", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca"} {
		for _, cron := range []string{"0 0 * * *", "45 1 * * *", "0 2 * * *", "30 2 * * *", "0 3 * * *"} {
			schedule := spec.Schedule{Cron: cron, Timezone: zone}
			instant := Next(schedule, at(t, "2023-12-15T00:00Z"))
			day := time.Date(instant.Year(), instant.Month(), instant.Day(), 0, 0, 0, 0, time.UTC)
			for range 366 {
				instant, day = Next(schedule, instant), day.AddDate(0, 0, 1)
				if instant.Format(time.DateOnly) != day.Format(time.DateOnly) {
					t.Fatalf("%q in %s: got %v for %s", cron, zone, instant, day.Format(time.DateOnly))
				}
			}
		}
	}
}
