package main

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // so that the test needs no zone files
)

func TestPeriodFlags(t *testing.T) {
	now := time.Date(2026, 7, 10, 23, 30, 0, 0, time.UTC)
	for _, tc := range []struct{ text, zone, want string }{
		{"2026-03-01", "UTC", "2026-03-01T00:00:00Z"},
		{" 2026/3/1 8:05 ", "UTC", "2026-03-01T08:05:00Z"},
		{"2026-03-01t08:05:06.25z", "Asia/Tokyo", "2026-03-01T08:05:06.25Z"},
		{"2026-03-01 08:05 UTC", "Asia/Tokyo", "2026-03-01T08:05:00Z"},
		{"2026-03-01T08:05:00+05:30", "UTC", "2026-03-01T02:35:00Z"},
		{"2026-03-01 08:05:00 -0700", "UTC", "2026-03-01T15:05:00Z"},
		{"2026-03-01 08:05:00+01", "UTC", "2026-03-01T07:05:00Z"},
		{"2026-07-01", "Europe/Berlin", "2026-06-30T22:00:00Z"},
		{"2026-03-29 03:00", "Europe/Berlin", "2026-03-29T01:00:00Z"},
		{"now", "UTC", "2026-07-10T23:30:00Z"},
		{"today", "Europe/Berlin", "2026-07-10T22:00:00Z"},
		{"Yesterday", "UTC", "2026-07-09T00:00:00Z"},
		{"90m", "UTC", "2026-07-10T22:00:00Z"},
		{"7 days ago", "UTC", "2026-07-03T23:30:00Z"},
		{"2026-03-29 02:30", "Europe/Berlin", "skip or repeat"},
		{"2026-10-25 02:30", "Europe/Berlin", "skip or repeat"},
		{"01/02/2026", "UTC", "year first"},
		{"2026-03-01 08:00 CET", "UTC", "year first"},
		{"3 months ago", "UTC", "year first"},
		{"2026-02-30", "UTC", "no such time"},
		{"2026-03-01", "Mars", "--zone"},
	} {
		from, _, err := (&periodFlags{from: tc.text, zone: tc.zone}).parse(now)
		got := exactTime(from.UTC())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%q in %s gives %s, want %s", tc.text, tc.zone, got, tc.want)
		}
	}
}
