package rpc

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/ledger"
)

const (
	// MaxStates bounds the keys in one reply, and so how long a call holds up the next block.
	MaxStates = 500
	// maxStateBytes ends a page of large states early.
	maxStateBytes = 1 << 20
)

// Contracts is the contracts of a ledger, and what they keep.
type Contracts interface {
	// Contracts returns every version of every contract, by name and then by version.
	Contracts() []ledger.ContractVersion
	// ContractStates returns a contract's state for up to limit keys from the given one on, and the height that it is of.
	ContractStates(name, from string, limit int) (states []ledger.ContractState, height uint64)
}

// ContractList is the result of GetContracts.
type ContractList struct {
	Contracts []ledger.ContractVersion `json:"contracts"`
}

// StateQuery is what GetContractState asks for: one key, or else a page.
type StateQuery struct {
	Contract string  `json:"contract" want:"a contract's name, such as cold-chain"`
	Key      *string `json:"key,omitzero" want:"a string"`
	From     string  `json:"from,omitzero" want:"a string: the next of the page before"`
	Limit    int     `json:"limit,omitzero" want:"a whole number from 1 to 500" min:"1" max:"500"`
}

type contractsParams struct {
	Contract string `json:"contract,omitzero" want:"a contract's name, such as cold-chain"`
}

// StatePage is the result of GetContractState.
type StatePage struct {
	Contract string                 `json:"contract"`
	Height   uint64                 `json:"height"`
	States   []ledger.ContractState `json:"states"`
	Next     string                 `json:"next,omitzero"` // the From of the next page, if there is one
}

// versionsOf returns the versions of the named contract.
func (s *service) versionsOf(name string) ([]ledger.ContractVersion, *Error) {
	var versions []ledger.ContractVersion
	var names []string
	for _, v := range s.Contracts.Contracts() {
		if names = append(names, v.Name); v.Name == name {
			versions = append(versions, v)
		}
	}
	if versions == nil {
		return nil, errorf(CodeInvalidParams, "there is no contract %.64q: this ledger has %.500s", name, fmt.Sprintf("%q", slices.Compact(names)))
	}
	return versions, nil
}

func (s *service) contracts(ctx context.Context, p contractsParams) (list ContractList, err *Error) {
	if err := checkGovernance(ctx); err != nil {
		return list, err
	}
	if p.Contract == "" {
		return ContractList{s.Contracts.Contracts()}, nil
	}
	list.Contracts, err = s.versionsOf(p.Contract)
	return list, err
}

func (s *service) contractState(ctx context.Context, q StateQuery) (StatePage, *Error) {
	page := StatePage{Contract: q.Contract}
	if q.Key != nil && q.From != "" {
		return page, errorf(CodeInvalidParams, `give "key" for one key or "from" for a page, not both`)
	}
	if err := checkGovernance(ctx); err != nil {
		return page, err
	}
	if _, err := s.versionsOf(q.Contract); err != nil {
		return page, err
	}
	caller := callerOf(ctx)
	hidden := func(state ledger.ContractState) bool {
		return !caller.MayRead(state.Topic) || slices.ContainsFunc(state.Sources, func(filter string) bool { return !caller.MayReadAll(filter) })
	}
	if q.Key != nil {
		page.States, page.Height = s.Contracts.ContractStates(q.Contract, *q.Key, 1)
		page.States = slices.DeleteFunc(page.States, func(state ledger.ContractState) bool { return state.Key != *q.Key || hidden(state) })
		return page, nil
	}
	// The search goes on past hidden keys, since a page that ended at one would give it away as its next.
	for from, asked, more := q.From, q.Limit+1, true; more && len(page.States) <= q.Limit; asked = MaxStates {
		if ctx.Err() != nil {
			return page, errorf(CodeBusy, `the search took too long; ask for one "key", or try again later`)
		}
		var states []ledger.ContractState
		states, page.Height = s.Contracts.ContractStates(q.Contract, from, asked)
		if more = len(states) == asked; more {
			from = states[asked-1].Key + "\x00"
		}
		page.States = append(page.States, slices.DeleteFunc(states, hidden)...)
	}
	page.cut(q.Limit)
	return page, nil
}

// cut ends the page after limit states or maxStateBytes, whichever comes first.
func (p *StatePage) cut(limit int) {
	size := 0
	for i, state := range p.States {
		if i == limit || size > maxStateBytes {
			p.States, p.Next = p.States[:i], state.Key
			return
		}
		size += len(state.Key) + len(state.Topic)
		for name, value := range state.Fields {
			size += len(name) + len(value)
		}
	}
}
