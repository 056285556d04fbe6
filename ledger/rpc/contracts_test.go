package rpc

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
)

// keptContracts has the keys 1000 to 1249 in each contract. Those of "large" have 20 KB each.
type keptContracts struct{}

func (keptContracts) Contracts() []ledger.ContractVersion {
	return []ledger.ContractVersion{{Name: "large", Version: 1, InForce: true}, {Name: "small", Version: 1}, {Name: "small", Version: 2, InForce: true}}
}

func (keptContracts) ContractStates(name, from string, limit int) (states []ledger.ContractState, height uint64) {
	field := jsontext.Value("1")
	if name == "large" {
		field = jsontext.Value(strings.Repeat("1", 20_000))
	}
	for n := 1000; n < 1250 && len(states) < limit; n++ {
		if key := fmt.Sprint(n); key >= from {
			states = append(states, ledger.ContractState{Key: key, Fields: map[string]jsontext.Value{"f": field}})
		}
	}
	if from == "mixed" {
		states = []ledger.ContractState{{Key: from, Topic: "open/7", Sources: []string{"open/7", "hidden/7"}}}
	}
	return states, 7
}

func keptConfig() Config {
	chain, _ := newChain()
	return Config{Ledger: chain, Contracts: keptContracts{}, Gate: admit(chain)}
}

func TestPagesOfStateAreBoundedAndLeaveNothingOut(t *testing.T) {
	server := httptest.NewServer(NewHandler(keptConfig()))
	defer server.Close()
	client, _ := NewClient(server.URL)
	for name, wantPages := range map[string]int{"small": 3, "large": 5} {
		next, pages := 1000, 0
		for query := (StateQuery{Contract: name}); pages == 0 || query.From != ""; pages++ {
			page, err := client.GetContractState(t.Context(), query)
			if err != nil {
				t.Fatal(err)
			}
			for _, state := range page.States {
				if state.Key != fmt.Sprint(next) {
					t.Fatalf("%s: got the key %s, want %d", name, state.Key, next)
				}
				next++
			}
			query.From = page.Next
		}
		if next != 1250 || pages != wantPages {
			t.Errorf("%s ended before %d, after %d pages", name, next, pages)
		}
	}
}

func TestContractQueries(t *testing.T) {
	handler := NewHandler(keptConfig())
	for query, want := range map[string]string{
		"GetContracts":                                 `"contracts":[{"name":"large"`,
		"GetContracts?contract=small":                  `"contracts":[{"name":"small","version":1,"index":0,"in_force":false`,
		"GetContractState?contract=small&key=1017":     `"height":7,"states":[{"key":"1017"`,
		"GetContractState?contract=small&key=101":      `"states":[]`,
		"GetContractState?contract=small&key=mixed":    `"states":[]`,
		"GetContractState?contract=small&limit=2":      `"next":"1002"`,
		"GetContractState?contract=small&limit=501":    "from 1 to 500",
		"GetContractState?contract=small&key=1&from=1": "not both",
		"GetContractState?contract=smal":               `this ledger has [\"large\" \"small\"]`,
		"GetContractState":                             "is missing",
	} {
		if got := serve(handler, get("/rpc/"+query)).Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s gave %.300s, want %s", query, got, want)
		}
	}
}
