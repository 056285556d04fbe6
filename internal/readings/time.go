package readings

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// The values of Options.DateOrder.
const (
	dayFirst   = "dmy"
	monthFirst = "mdy"
	yearFirst  = "ymd"
)

var (
	spelledTime = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?` +
		`(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d{1,2}|[a-z]{3,9})[-/., ]+(\d{1,4})` +
		`(?:[T ,_]+(\d{1,2})[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d{1,9}))?)?[ \x{a0}\x{202f}]*([ap]m)? *(Z|UTC|GMT)?([+-][\d:]+)?)?$`)
	compactTime = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d):?(\d\d):?(\d\d)(Z|[+-][\d:]+)?)?$`)
	countedTime = regexp.MustCompile(`^(\d+)(?:[.,](\d+))?$`)
	clockOnly   = regexp.MustCompile(`^\d{1,2}(:\d\d|\.\d\d(\.\d\d)?$)`)
	utcOffset   = regexp.MustCompile(`^([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$`)
)

// The groups of spelledTime.
const (
	firstPart = iota + 1
	dateSeparator
	secondPart
	thirdPart
	hourPart
	minutePart
	secondsPart
	fractionPart
	halfOfDay
	zoneName
	zoneOffset
)

// whole reads digits that a pattern has matched. Anything else is 0.
func whole(digits string) int {
	if digits == "" {
		return 0
	}
	n, _ := strconv.Atoi(digits)
	return n
}

func nanoseconds(fraction string) int { return whole((fraction + "000000000")[:9]) }

// parseOffset returns seconds east of UTC.
func parseOffset(text string) (seconds int, ok bool) {
	if text == "" {
		return 0, true
	}
	parts := utcOffset.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	return whole(parts[1]+"1") * (whole(parts[2])*3600 + whole(parts[3])*60), true
}

// monthNamed returns the number of a month in English, or 0.
func monthNamed(name string) int {
	for month := time.January; month <= time.December && len(name) >= 3; month++ {
		if full := month.String(); strings.EqualFold(name, full[:min(len(name), len(full))]) {
			return int(month)
		}
	}
	return 0
}

// provenOrder returns the order of a date that can have only one, or "".
func provenOrder(text string) string {
	switch parts := spelledTime.FindStringSubmatch(text); {
	case parts == nil || len(parts[firstPart]) > 2 || len(parts[secondPart]) > 2:
	case whole(parts[firstPart]) > 12:
		return dayFirst
	case whole(parts[secondPart]) > 12:
		return monthFirst
	}
	return ""
}

// parseTime reads a moment. One that states no zone is offset seconds east of UTC.
func (f *file) parseTime(text string, offset int) (ledger.Time, error) {
	t, err := time.ParseInLocation(time.RFC3339, text, time.UTC)
	if err != nil {
		if t, err = f.parseOtherTime(text, offset); err != nil {
			return 0, err
		}
	}
	if t.Unix() <= 0 {
		return 0, fmt.Errorf("cannot read %.60q as a time after 1970; write it like 2026-03-01 08:15:00, or remove the row if it is not a reading", text)
	}
	return ledger.TimeOf(t), nil
}

// parseOtherTime returns the zero time for text that is no time at all.
func (f *file) parseOtherTime(text string, offset int) (time.Time, error) {
	parts := spelledTime.FindStringSubmatch(text)
	if parts == nil {
		if compactTime.MatchString(text) {
			spelled := compactTime.ReplaceAllString(text, "$1-$2-$3 $4:$5:$6$7")
			return f.parseOtherTime(strings.TrimSuffix(spelled, " ::"), offset)
		}
		return parseCount(text, offset), nil
	}
	year, month, day, err := f.parseDate(text, parts)
	if err != nil {
		return time.Time{}, err
	}
	hour, minute, second, valid := whole(parts[hourPart]), whole(parts[minutePart]), whole(parts[secondsPart]), true
	if parts[zoneName] != "" || parts[zoneOffset] != "" {
		offset, valid = parseOffset(parts[zoneOffset])
	}
	if half := parts[halfOfDay]; half != "" {
		valid = valid && hour <= 12
		if hour %= 12; strings.EqualFold(half, "pm") {
			hour += 12
		}
	}
	t := time.Date(year, time.Month(month), day, hour, minute, second, nanoseconds(parts[fractionPart]), time.UTC)
	if !valid || int(t.Month()) != month || t.Day() != day || t.Minute() != minute || t.Second() != second {
		return time.Time{}, fmt.Errorf("there is no such time as %q; correct it, or check --date-order", text)
	}
	return t.Add(-time.Duration(offset) * time.Second), nil
}

func (f *file) parseDate(text string, parts []string) (year, month, day int, err error) {
	a, b, c := parts[firstPart], parts[secondPart], parts[thirdPart]
	order := f.DateOrder
	switch {
	case monthNamed(a) != 0:
		order = monthFirst
	case len(a) > 2:
		order = yearFirst
	case order != yearFirst && monthNamed(b) != 0:
		order = dayFirst
	case order != "":
	case parts[dateSeparator] == "-" && len(c) <= 2:
		return 0, 0, 0, fmt.Errorf("the year may come first or last in %q; give --date-order ymd, dmy or mdy", text)
	case parts[dateSeparator] == ".": // no country puts the month first with points
		order = dayFirst
	default:
		f.survey()
		if order = f.DateOrder; order == "" && whole(a) != whole(b) {
			return 0, 0, 0, fmt.Errorf("the day or the month may come first in %q, and the rest of the file does not settle it; give --date-order dmy or --date-order mdy", text)
		}
	}
	switch order {
	case dayFirst:
		a, c = c, a
	case monthFirst, "":
		a, b, c = c, a, b
	}
	if year = whole(a); len(a) == 2 {
		year += 2000
	}
	return year, cmp.Or(monthNamed(b), whole(b)), whole(c), nil
}

// parseCount tells by its digits whether a number counts days as spreadsheets do, or seconds or their parts as Unix does.
func parseCount(text string, offset int) time.Time {
	parts := countedTime.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}
	}
	switch digits := parts[1]; len(digits) {
	case 5:
		// Spreadsheets show too few digits of a day for anything finer than seconds.
		seconds := int(math.Round(float64(nanoseconds(parts[2])) * 86400 / 1e9))
		return time.Date(1899, time.December, 30+whole(digits), 0, 0, seconds-offset, 0, time.UTC)
	case 10, 13, 16, 19:
		return time.Unix(int64(whole(digits[:10])), int64(nanoseconds(digits[10:]+parts[2])))
	}
	return time.Time{}
}
