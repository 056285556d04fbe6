package contracts_test

import (
	"slices"
	"testing"

	"github.com/sealmq/sealmq/contracts"
)

func TestStateNamesEveryTopicThatCanChangeIt(t *testing.T) {
	for key, want := range map[string][]string{
		"topic":    nil,
		"shipment": {"acme/s7/price", "bolt/+/s7/#"},
		"value.id": {"acme/+/price", "bolt/+/+/#"},
	} {
		set := setOf(t, "name: c\ntopics: ['acme/{shipment}/price', 'bolt/+/{shipment}/#']\nkey: "+key+
			"\nstate: {n: 0}\nrules: [{name: count, set: {n: n + 1}}]")
		m := contracts.Message{Topic: "acme/s7/price", Payload: []byte(`{"id":"s7"}`)}
		set.Cover(m.Topic).Judge(&m)
		if states := set.States("c", "", 2); len(states) != 1 || !slices.Equal(states[0].Sources, want) {
			t.Errorf("keyed by %s, the states are %+v; want one with the sources %q", key, states, want)
		}
	}
}
