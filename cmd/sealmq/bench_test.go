package main

import (
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/bench"
)

func TestShowBenchReport(t *testing.T) {
	report := &bench.Report{
		Config:    bench.Config{Subscribers: 1, QoS: 1, InFlight: 64, Password: "secret"},
		Delivered: 97, DeliveredRate: 48.5, Missing: 3, Doubled: 2, OutOfOrder: 1, InFlight: 20,
	}
	for asJSON, wants := range map[bool][]string{
		false: {"3 missing, 2 doubled, 1 out of order", "20 for each publisher"},
		// scripts/compare.sh reads these lines.
		true: {"\n  \"delivered_rate\": 48.5,\n", "\n  \"missing\": 3,\n", "\n  \"doubled\": 2,\n", "\n  \"out_of_order\": 1,\n"},
	} {
		var out strings.Builder
		if err := showBenchReport(&out, report, asJSON); err != nil {
			t.Fatal(err)
		}
		for _, want := range wants {
			if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "secret") {
				t.Errorf("got\n%s\nwant %q and no password", &out, want)
			}
		}
	}
}
