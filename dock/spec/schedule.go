package spec

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a dock's machine may have no zone files

	"github.com/robfig/cron/v3"
)

// Schedule starts a run at set times.
type Schedule struct {
	Cron     string // five fields
	Timezone string // an IANA name
	Task     string
}

// Times returns the cron line's times, with the schedule's zone as their Location. It fails only for
// a Schedule that did not come from [Parse].
func (s Schedule) Times() (*cron.SpecSchedule, error) {
	times, err := parseCron(s.Cron)
	if err != nil {
		return nil, err
	}
	times.Location, err = time.LoadLocation(s.Timezone)
	return times, err
}

func readSchedule(f field) *Schedule {
	m, ok := f.mapping(`write { cron: "0 9 * * 1-5", timezone: Europe/Berlin, task: TEXT }`)
	if !ok {
		return nil
	}
	defer m.refuseUnknown()
	const taskRemedy = "write what each run is to do"
	return &Schedule{
		Cron:     readCron(m.get("cron").required(cronRemedy)),
		Timezone: parsed(m.get("timezone"), "UTC", "write UTC, or a place's zone such as Europe/Berlin or America/New_York", parseZone),
		Task: parsed(m.get("task").required(taskRemedy), "", taskRemedy, func(text string) (string, bool) {
			return text, strings.TrimSpace(text) != ""
		}),
	}
}

// parseZone refuses Local, which differs between docks, and names such as EST, which ignores summer
// time where the people who write it do not.
func parseZone(name string) (string, bool) {
	if strings.EqualFold(name, "UTC") {
		return "UTC", true
	}
	_, err := time.LoadLocation(name)
	return name, err == nil && strings.Contains(name, "/")
}

const cronRemedy = `write minute, hour, day of the month, month and weekday in quotes, as in "0 9 * * 1-5"`

var cronShorthands = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *",
}

func readCron(f field) string {
	text, ok := f.text(cronRemedy)
	if !ok {
		return ""
	}
	line := strings.Join(strings.Fields(text), " ")
	if long, ok := cronShorthands[line]; ok {
		return long
	}
	times, err := parseCron(line)
	if err != nil {
		f.fail(err.Error(), cronRemedy)
		return ""
	}
	// Next looks five years ahead, which from here holds every date and every weekday.
	if times.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		f.fail("never fires", "check that its month has that day")
	}
	return line
}

// cronFields gives each field's name and range, and how many values it has.
var cronFields = []struct {
	name string
	size int
}{{"minute (0-59)", 60}, {"hour (0-23)", 24}, {"day of the month (1-31)", 31}, {"month (1-12)", 12}, {"weekday (0-7)", 7}}

var (
	cronItem = regexp.MustCompile(`^(?:[*?]|\w+|\w+-\w+)(?:/(\d+))?$`)

	// The library knows Sunday only as 0, where crontab also takes 7.
	toSunday   = regexp.MustCompile(`(?i)(^|,)([1-6]|mon|tue|wed|thu|fri|sat|0)-(7|sun)\b`)
	loneSunday = regexp.MustCompile(`(^|,)7\b`)
)

// parseCron's errors name the field at fault, and never quote it.
func parseCron(line string) (*cron.SpecSchedule, error) {
	fields := strings.Fields(line)
	if len(fields) != len(cronFields) {
		return nil, errors.New("must have five fields, but has " + strconv.Itoa(len(fields)))
	}
	if !strings.Contains(fields[4], "/") {
		fields[4] = loneSunday.ReplaceAllString(toSunday.ReplaceAllString(fields[4], "${1}${2}-6,0"), "${1}0")
	}
	// Fields are added one at a time, so that a refusal is of the last one added.
	var schedule cron.Schedule
	sofar := []string{"*", "*", "*", "*", "*"}
	for i, field := range cronFields {
		sofar[i] = fields[i]
		invalid := errors.New("its " + field.name + " is not valid")
		for item := range strings.SplitSeq(fields[i], ",") {
			match := cronItem.FindStringSubmatch(item)
			if match == nil {
				return nil, invalid
			}
			if step, _ := strconv.Atoi(match[1]); step > field.size { // */90 would mean every 60 minutes
				return nil, errors.New("its " + field.name + " has a step longer than its range")
			}
		}
		var err error
		if schedule, err = cron.ParseStandard(strings.Join(sofar, " ")); err != nil {
			return nil, invalid
		}
	}
	return schedule.(*cron.SpecSchedule), nil
}
