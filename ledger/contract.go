package ledger

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// ContractVersion is one version of a contract, as the ledger knows it.
type ContractVersion struct {
	Name    string   `json:"name"`
	Version uint32   `json:"version"`
	Index   uint64   `json:"index"` // of the record that put it in force
	InForce bool     `json:"in_force"`
	Topics  []string `json:"topics"`
	Parties []string `json:"parties"`
	Source  string   `json:"source"`
}

// ContractState is what a contract keeps for one key.
type ContractState struct {
	Key         string                    `json:"key"`
	Topic       string                    `json:"topic"` // of the last message
	LastMessage time.Time                 `json:"last_message"`
	Fields      map[string]jsontext.Value `json:"fields"`
	Deadlines   map[string]time.Time      `json:"deadlines"` // when each running one is due
	// Sources are filters over the topics, beside Topic, whose messages can have changed it.
	Sources []string `json:"-"`
}
