package readings

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/sealmq/sealmq/ledger"
)

// read describes each reading on a line, or gives the error.
func read(t *testing.T, text string, options Options) string {
	t.Helper()
	var lines []string
	_, err := Read(t.Context(), "f", strings.NewReader(text), options, func(r *Reading) error {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s %s %s", r.Time.UTC().Format(time.RFC3339Nano), r.Topic, r.Payload, r.Member, r.Device)))
		return nil
	})
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(lines, "\n")
}

func TestEverySpellingOfOneFile(t *testing.T) {
	const clean = "time,topic,value\n2026-03-01T08:00:00Z,a/b,1234\n2026-03-13T20:15:00Z,a/b,-4.5\n"
	const want = "2026-03-01T08:00:00Z a/b 1234\n2026-03-13T20:15:00Z a/b -4.5"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, tc := range map[string]struct {
		text    string
		options Options
	}{
		"clean":                    {text: clean},
		"BOM and CRLF":             {text: "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":                       {text: strings.ReplaceAll(clean, "\n", "\r")},
		"UTF-16":                   {text: utf16},
		"sep line":                 {text: "sep=|\n" + strings.ReplaceAll(clean, ",", "|")},
		"titles, gaps and a total": {text: "Logger 7, cold room\nDate,2026-03-14\n\n" + clean + ",,\n# end\nTotal,,1229.5\n"},
		"German":                   {text: "Datum;Uhrzeit;TOPIC;Temp (°C)\n;;;°C\n01.03.2026;09:00;a/b;1.234\n13.03.2026;21:15;a/b;-4,5\n", options: Options{UTCOffset: "+01:00"}},
		"American, newest first":   {text: "Value\tTopic\t Time \n(4.5)\ta/b\t3/13/26 8:15 PM\n1,234\ta/b\t3/1/26 8:00 AM\n"},
		"a later row settles both": {text: "time;topic;value\n01/03/2026 08:00;a/b;1,234\n13/03/2026 20:15;a/b;−４.５\n"},
		"zone in the header":       {text: "#,\"Date Time, GMT-05:00\",Temp\n1,1 Mar 2026 03:00,1 234\n2,\"March 13, 2026 15:15\",-4.5\n", options: Options{Topic: "a/b"}},
		"named columns":            {text: "when,box,t,note\n1772352000,b,1234,x\n1773432900000,b,-4.5,y\n", options: Options{Topic: "a/{Box}", TimeColumn: "when", ValueColumns: []string{"T"}}},
		"serial and compact":       {text: "time,topic,value\n46082.333333,a/b,1234\n20260314T014500+0530,a/b,-4.5\n"},
		"JSON Lines":               {text: `{"time":1772352000,"topic":"a/b","value":1234}` + "\n\n" + `{"payload":"-4.5","Topic":"a\/b","Time":"2026-03-13 20:15"}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(t, tc.text, tc.options); got != want {
				t.Errorf("got\n%s", got)
			}
		})
	}
}

func TestPayloadsAndFaults(t *testing.T) {
	const header, at = "time;topic;value\n", "2026-03-01 08:00;t;"
	for name, tc := range map[string]struct {
		text    string
		options Options
		want    string
	}{
		"several values":     {text: "time;topic;member;device;on;level;code;gap\n" + at + "org1;d7;TRUE;4,5;007;", want: `t {"on":true,"level":4.5,"code":"007"} org1 d7`},
		"unquoted JSON":      {text: header + at + `{"a":1,"b":2}`, want: `t {"a":1,"b":2}`},
		"fields of a line":   {text: `{"time":1772352000,"topic":"t","a":"1,5"}`, want: `t {"a":"1,5"}`},
		"three decimals":     {text: "time,topic,value\n2026-03-01 08:00,t,1.234", want: "t 1.234"},
		"ties, newest first": {text: header + "2026-03-02;t;3\n" + at + "2\n" + at + "1", want: "t 1\n2026-03-01T08:00:00Z t 2"},
		"unclear date":       {text: header + "\n01/02/2026;t;1", want: `f:3: the day or the month may come first in "01/02/2026", and the rest of the file does not settle it; give --date-order`},
		"date by flag":       {text: header + "01/02/2026;t;1", options: Options{DateOrder: "mdy"}, want: "2026-01-02T"},
		"both date orders":   {text: header + "13/02/2026;t;1\n02/13/2026;t;1", want: "--date-order"},
		"unclear year":       {text: header + "26-03-01;t;1", want: "--date-order ymd"},
		"no such day":        {text: header + "2026-02-30;t;1", want: `f:2: there is no such time as "2026-02-30"`},
		"no such hour":       {text: header + "2026-02-03 25:00;t;1", want: "no such time"},
		"date with no time":  {text: "date;time;topic;value\n2026-03-01;;t;1", want: "f:2: cannot read"},
		"unclear number":     {text: header + at + "1,234", want: `f:2: "1,234" may be 1234 or 1.234, and the rest of the file does not settle it; give --decimal`},
		"number by flag":     {text: header + at + "1,234", options: Options{Decimal: "comma"}, want: "t 1.234"},
		"unquoted comma":     {text: "time,topic,value\n2026-03-01,t,4,5", want: "f:2: this row has 4 cells"},
		"open quote":         {text: header + at + "\"4\n" + at + "5\n", want: "f:2: a double quote opens"},
		"no topic":           {text: "time;value\n2026-03-01;1", want: "--topic"},
		"wildcard":           {text: header + "2026-03-01;a/+;1", want: "f:2: nobody could publish"},
		"unknown column":     {text: header + at + "1", options: Options{ValueColumns: []string{"temp"}}, want: `no column "temp"`},
		"not UTF-8":          {text: header + at + "4\xb0", want: "f:2: this is not UTF-8"},
		"no rows":            {text: header, want: "no readings"},
		"no header":          {text: at + "1", want: "no header row"},
		"JSON under a note":  {text: "# export\n{}", want: "f:1: this line is not an object"},
		"a ledger's records": {text: `{"time":1772352000,"topic":"t","seq":1,"verdict":"accepted","payload":"NA=="}`, want: "--rpc"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(t, tc.text, tc.options); !strings.Contains(got, tc.want) {
				t.Errorf("got %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestSortingAcrossRunsIsStable(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), &sorter{runBytes: 300}
	defer s.discard()
	var want, got []Reading
	for line := range 2000 {
		want = append(want, Reading{Line: line, Time: ledger.Time(random.IntN(200)), Topic: fmt.Sprint(line)})
		if err := s.add(&want[line]); err != nil {
			t.Fatal(err)
		}
	}
	slices.SortStableFunc(want, func(a, b Reading) int { return cmp.Compare(a.Time, b.Time) })
	err := s.each(func(r *Reading) error { got = append(got, *r); return nil })
	if err != nil || len(s.runs) < 10 || !slices.EqualFunc(got, want, func(a, b Reading) bool { return a.Time == b.Time && a.Topic == b.Topic }) {
		t.Fatalf("%d readings from %d runs are not in order (%v)", len(got), len(s.runs), err)
	}
}
