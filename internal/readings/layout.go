package readings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const noColumn = -1

// layout says which column holds what.
type layout struct {
	names                      []string
	date, time, member, device int
	topic                      []topicPart
	values                     []int
	object                     bool // the values are the fields of a JSON object
	offset                     int  // of the times, in seconds east of UTC
}

// topicPart is fixed text, and then a column's cell if there is one.
type topicPart struct {
	text   string
	column int
}

// The usual names of columns, as plainName gives them, with the likeliest first.
var (
	timeNames   = []string{"time", "timestamp", "datetime", "dateandtime", "ts", "zeit", "uhrzeit", "zeitstempel", "heure", "hora"}
	dateNames   = []string{"date", "datum", "fecha"}
	valueNames  = []string{"payload", "value"}
	deviceNames = []string{"device", "deviceid", "clientid"}
	rowNames    = []string{"", "no", "nr", "row", "index"} // they only number the rows

	headerZone  = regexp.MustCompile(`(?i)\b(?:UTC|GMT) ?([+-][\d:]+)?`)
	remark      = regexp.MustCompile(`[(\[].*`)
	placeholder = regexp.MustCompile(`\{([^{}]+)\}`)
)

// plainName reduces "Date/Time (UTC)" to "datetime".
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, remark.ReplaceAllString(headerZone.ReplaceAllString(name, ""), ""))
}

func (f *file) namesTime(name string) bool {
	if f.TimeColumn != "" {
		return plainName(name) == plainName(f.TimeColumn)
	}
	return slices.Contains(timeNames, plainName(name)) || slices.Contains(dateNames, plainName(name))
}

// chooser hands out the columns of a header, and keeps the first fault.
type chooser struct {
	names, plain []string
	taken        []bool
	err          error
}

func (c *chooser) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%s; the columns are %q", fmt.Sprintf(format, args...), c.names)
	}
}

// choose returns the column that a flag names, or if it names none, the first with a usual name.
func (c *chooser) choose(flag, given string, usual ...string) int {
	if given != "" {
		if i := slices.IndexFunc(c.names, func(name string) bool { return strings.EqualFold(name, given) }); i >= 0 {
			c.taken[i] = true
			return i
		}
		usual = []string{plainName(given)}
	}
	for _, name := range usual {
		if i := slices.Index(c.plain, name); i >= 0 {
			if slices.Contains(c.plain[i+1:], name) {
				c.fail("more than one column could be the %s: rename one, or give its full name with %s", name, flag)
			}
			c.taken[i] = true
			return i
		}
	}
	if given != "" {
		c.fail("there is no column %q, which %s names", given, flag)
	}
	return noColumn
}

func (f *file) newLayout(names []string) (*layout, error) {
	c := &chooser{names: names, taken: make([]bool, len(names))}
	for _, name := range names {
		c.plain = append(c.plain, plainName(name))
	}
	l := &layout{
		names: names, offset: f.offset,
		time:   c.choose("--time-column", f.TimeColumn, timeNames...),
		date:   c.choose("--time-column", "", dateNames...),
		member: c.choose("--member-column", f.MemberColumn, "member"),
		device: c.choose("--device-column", f.DeviceColumn, deviceNames...),
		topic:  f.chooseTopic(c),
	}
	if l.time == noColumn || l.time == l.date {
		l.time, l.date = l.date, noColumn
	}
	if l.time == noColumn {
		c.fail("there is no time: name its column with --time-column")
	} else if zone := headerZone.FindStringSubmatch(names[l.time]); zone != nil && f.UTCOffset == "" {
		var ok bool
		if l.offset, ok = parseOffset(zone[1]); !ok {
			return nil, errors.New("the time column's offset from UTC is unclear: give it with --utc-offset")
		}
	}
	f.chooseValues(c, l)
	return l, c.err
}

func (f *file) chooseTopic(c *chooser) (parts []topicPart) {
	column := c.choose("--topic-column", f.TopicColumn, "topic")
	if f.Topic == "" {
		if column == noColumn {
			c.fail("there is no topic: give one for all rows with --topic, or name its column with --topic-column")
		}
		return []topicPart{{column: column}}
	}
	from := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(f.Topic, -1) {
		parts, from = append(parts, topicPart{f.Topic[from:at[0]], c.choose("--topic", f.Topic[at[2]:at[3]])}), at[1]
	}
	return append(parts, topicPart{f.Topic[from:], noColumn})
}

func (f *file) chooseValues(c *chooser, l *layout) {
	for _, name := range f.ValueColumns {
		l.values = append(l.values, c.choose("--value-column", name))
	}
	if l.values == nil {
		if column := c.choose("--value-column", "", valueNames...); column != noColumn {
			l.values = []int{column}
		}
	}
	var rest []int
	var restNames []string
	for i, name := range c.names {
		if !c.taken[i] && !slices.Contains(rowNames, c.plain[i]) {
			rest, restNames = append(rest, i), append(restNames, name)
		}
	}
	switch {
	case l.values == nil && rest == nil:
		c.fail("there is no value: add a column named value or payload")
	case l.values == nil:
		// A JSON line that happens to have one field is still an object, like its neighbours.
		l.values, l.object = rest, f.isJSON
		if len(rest) > 1 {
			f.note("each payload is a JSON object of the columns %q; --value-column picks among them", restNames)
		}
	case rest != nil && f.ValueColumns == nil:
		f.note("the columns %q were not used; to make payloads of several columns, give --value-column for each", restNames)
	}
	l.object = l.object || len(l.values) > 1
}
