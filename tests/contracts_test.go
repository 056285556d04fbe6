package tests

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

const freezerContract = `
name: freezer
topics: [freezer/+/temp]
parties: [org0, org1]
rules:
  - name: plausible
    require: value > -90 && value < 60
    else: reject
  - name: in-service
    require: topic != "freezer/retired/temp"
    else: reject
  - name: steady
    require: previous == null || abs(value - previous) < 5
    else: flag
`

func testVerdicts(t *testing.T, network *testnet.Network) {
	const inUse, retired = "freezer/1/temp", "freezer/retired/temp"
	// Each step is published on the next node, so previous has to be the same on all of them.
	steps := []struct {
		name     string
		version  version
		message  message
		verdict  ledger.Verdict
		breaches string
	}{
		{"first reading", mqtt5, message{inUse, "4", 1}, ledger.Accepted, ""},
		{"jump", mqtt5, message{inUse, "20", 1}, ledger.Flagged, "freezer/steady (unmet)"},
		{"a flagged value becomes previous", mqtt311, message{inUse, "21", 1}, ledger.Accepted, ""},
		{"implausible", mqtt5, message{inUse, "400", 1}, ledger.Rejected, "freezer/plausible (unmet), freezer/steady (unmet)"},
		{"a rejected value does not", mqtt5, message{inUse, "22", 2}, ledger.Accepted, ""},
		{"rule on the topic at QoS 2", mqtt5, message{retired, "4", 2}, ledger.Rejected, "freezer/in-service (unmet)"},
		{"rejected at QoS 0", mqtt5, message{retired, "4", 0}, ledger.Rejected, "freezer/in-service (unmet)"},
		{"3.1.1 cannot be told", mqtt311, message{retired, "4", 1}, ledger.Rejected, "freezer/in-service (unmet)"},
		{"not a number", mqtt5, message{"freezer/2/temp", "warm", 1}, ledger.Rejected, "freezer/plausible (not-evaluable)"},
		{"no contract", mqtt31, message{"freezer/1/door", "400", 1}, ledger.Accepted, ""},
	}
	var readers, watchers []*client
	for _, n := range network.Nodes {
		readers = append(readers, subscribe(t, n, mqtt311, 2, "freezer/#"))
		watchers = append(watchers, subscribe(t, n, mqtt5, 1, "$ledger/flagged/freezer/#", "$ledger/rejected/freezer/#"))
	}
	for i, step := range steps {
		t.Run(step.name, func(t *testing.T) {
			err := connect(t, network.Nodes[i%len(network.Nodes)], step.version).send(step.message)
			if step.verdict != ledger.Rejected || step.version != mqtt5 || step.message.qos == 0 {
				must(t, err)
			} else if refused, ok := errors.AsType[refusal](err); !ok || !strings.Contains(refused.reason, step.breaches) {
				t.Errorf("the publisher got %v, want a refusal that names %s", err, step.breaches)
			}
			for j := range network.Nodes {
				// A rejected message that was delivered would take the place of the next step's.
				if step.verdict != ledger.Rejected {
					readers[j].expect(t, step.message)
				}
				if step.verdict != ledger.Accepted {
					notice := watchers[j].take(t, 1)[0]
					var about rpc.Record
					must(t, json.Unmarshal([]byte(notice.payload), &about))
					if notice.topic != "$ledger/"+step.verdict.String()+"/"+step.message.topic || ledger.Breaches(about.Checks) != step.breaches || about.Content != nil {
						t.Errorf("the notice is %s %s", notice.topic, notice.payload)
					}
				}
			}
		})
	}
	for _, n := range network.Nodes {
		records := recorded(t, n, "freezer/#")
		if len(records) != len(steps) {
			t.Fatalf("%s has %d records, want %d", n.Name, len(records), len(steps))
		}
		for i, r := range records {
			if step := steps[i]; string(r.Payload) != step.message.payload || r.Verdict != step.verdict || ledger.Breaches(r.Checks) != step.breaches {
				t.Errorf("%s recorded %+v, want %+v", n.Name, r, step)
			}
		}
	}
}
