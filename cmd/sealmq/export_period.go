package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger"
)

// periodFlags are a range of ledger time as a person types it.
type periodFlags struct{ from, until, zone string }

func (f *periodFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.from, "from", "", "start at this `TIME`, such as 2026-03-01, '2026-03-01 08:00', 2026-03-01T08:00:00+01:00 or '7d ago'")
	cmd.Flags().StringVar(&f.until, "until", "", "stop before this `TIME`; a date alone is the start of that day")
	cmd.Flags().StringVar(&f.zone, "zone", "UTC", "the time `ZONE` of times that state none, such as Europe/Berlin")
}

func (f *periodFlags) parse(now time.Time) (from, until ledger.Time, _ error) {
	zone, err := time.LoadLocation(f.zone)
	if err != nil {
		return 0, 0, fmt.Errorf("--zone: %w; name one such as Europe/Berlin, or end the times with an offset such as +01:00", err)
	}
	from, until = 0, ledger.MaxTime
	for _, end := range []struct {
		flag, text string
		value      *ledger.Time
	}{{"--from", f.from, &from}, {"--until", f.until, &until}} {
		if end.text == "" {
			continue
		}
		t, err := parseMoment(end.text, now, zone)
		if err != nil {
			return 0, 0, fmt.Errorf("%s %q: %w", end.flag, end.text, err)
		}
		*end.value = ledger.TimeOf(t)
	}
	return from, until, nil
}

var (
	// typedMoment has the groups year, month, day, hour, minute, seconds, UTC, and the offset's hours and minutes.
	typedMoment = regexp.MustCompile(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T _]+(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)?)? *(Z|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?)?$`)
	typedAgo    = regexp.MustCompile(`^-?(\d{1,5}) *(S|SECONDS?|MIN|MINUTES?|M|H|HOURS?|D|DAYS?|W|WEEKS?)(?: +AGO)?$`)
)

// parseMoment reads a time. Dates must start with the year, since 01/02/2026 has two readings.
func parseMoment(text string, now time.Time, zone *time.Location) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	switch year, month, day := now.In(zone).Date(); text {
	case "NOW":
		return now, nil
	case "TODAY":
		return time.Date(year, month, day, 0, 0, 0, 0, zone), nil
	case "YESTERDAY":
		return time.Date(year, month, day-1, 0, 0, 0, 0, zone), nil
	}
	if parts := typedAgo.FindStringSubmatch(text); parts != nil {
		n, err := strconv.ParseInt(parts[1], 10, 64)
		seconds := map[byte]int64{'S': 1, 'M': 60, 'H': 3600, 'D': 86400, 'W': 7 * 86400}[parts[2][0]]
		return time.Unix(now.Unix()-n*seconds, 0), err
	}
	parts := typedMoment.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, errors.New("write a time with the year first, as in 2026-03-01, '2026-03-01 08:00' or 2026-03-01T08:00:00+01:00, or as in '7d ago'")
	}
	wall := fmt.Sprintf("%s-%02s-%02sT%02s:%02s%s", parts[1], parts[2], parts[3], parts[4], parts[5], cmp.Or(parts[6], ":00"))
	t, err := time.Parse(time.RFC3339, wall+fmt.Sprintf("%s:%02s", cmp.Or(parts[8], "+00"), parts[9]))
	if err != nil {
		return t, errors.New("there is no such time")
	}
	if parts[7] != "" || parts[8] != "" {
		return t, nil
	}
	return inZone(t, zone)
}

// inZone returns the moment at which a zone's clocks show what wall shows in UTC, unless they skip or repeat it.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, around := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(around).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := t.In(zone).Zone(); actual == offset {
			found = append(found, t)
		}
	}
	if len(found) == 0 || !found[0].Equal(found[len(found)-1]) {
		return wall, fmt.Errorf("the clocks of %s skip or repeat that time: end it with its offset, such as +01:00", zone)
	}
	return found[0], nil
}
