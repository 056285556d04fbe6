package abci

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Keys of the state. Sessions have theirs in package session.
const (
	genesisKey     = "genesis"
	memberPrefix   = "member/"
	nodePrefix     = "node/"
	contractPrefix = "contract/"
	topicPrefix    = "topic/"
	retainedPrefix = "retained/"
)

// load fills memory from the stored state, or from the genesis file before block 1.
func (a *App) load() (err error) {
	if a.store.Head().Height == 0 {
		err = a.found()
	} else {
		err = a.restore()
	}
	if err != nil {
		return err
	}
	a.contracts, err = contracts.NewSet(a.inForce)
	return err
}

// found writes the first state, which block 1 commits.
func (a *App) found() error {
	hash := a.genesis.Hash()
	a.store.Set(genesisKey, hash[:])
	for _, member := range a.genesis.Members {
		a.store.Set(memberPrefix+member.Name, member.Key[:])
	}
	for _, identity := range a.genesis.Nodes {
		a.nodes[identity.Name] = &node{Node: identity}
		a.saveNode(a.nodes[identity.Name])
	}
	for i, source := range a.genesis.Contracts {
		contract, err := contracts.Parse(fmt.Sprintf("genesis contract %d", i+1), []byte(source))
		if err != nil {
			return err
		}
		if err := CheckParties(contract, a.genesis.Members); err != nil {
			return err
		}
		a.inForce = append(a.inForce, contracts.InForce{Contract: contract, Version: 1})
		a.store.Set(contractPrefix+contract.Name, wire.AppendBytes(wire.AppendUint(nil, 1), source))
	}
	return nil
}

// CheckParties reports a party to the contract that is not a member.
func CheckParties(contract *contracts.Contract, members []ledger.Member) error {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.Name
	}
	for _, party := range contract.Parties {
		if !slices.Contains(names, party) {
			return fmt.Errorf("contract %s names the party %q, but the members are %s", contract.Name, party, strings.Join(names, ", "))
		}
	}
	return nil
}

// recordFounding appends record 0 and one record for each founding contract. They are public, so they need no salt.
func (a *App) recordFounding() {
	record := func(kind ledger.Kind, topic, payload string) {
		a.appendRecord(ledger.Header{Kind: kind, Topic: topic}, &ledger.Body{Received: a.block.now, QoS: 1, Payload: []byte(payload)})
	}
	record(ledger.KindGenesis, ledger.GenesisTopic, a.genesis.Hash().String())
	for i, source := range a.genesis.Contracts {
		record(ledger.KindContract, ledger.ContractTopicPrefix+a.inForce[i].Contract.Name, source)
	}
}

func (a *App) restore() error {
	stored, _, err := a.store.Get(genesisKey)
	if err != nil {
		return err
	}
	if hash := a.genesis.Hash(); !bytes.Equal(stored, hash[:]) {
		return errOtherNetwork
	}
	err = a.scan(nodePrefix, func(name string, r *wire.Reader) error {
		a.nodes[name] = readNode(name, r)
		return nil
	})
	if err != nil {
		return err
	}
	err = a.scan(contractPrefix, func(name string, r *wire.Reader) error {
		version := uint32(r.Uint())
		contract, err := contracts.Parse(name, r.Bytes())
		a.inForce = append(a.inForce, contracts.InForce{Contract: contract, Version: version})
		return err
	})
	if err != nil {
		return err
	}
	return a.sessions.Load(a.store)
}

// scan decodes each value under prefix with read, which may keep what it reads.
func (a *App) scan(prefix string, read func(name string, r *wire.Reader) error) error {
	return a.store.Scan(prefix, func(key string, value []byte) error {
		r := wire.NewReader(bytes.Clone(value))
		err := read(strings.Clone(strings.TrimPrefix(key, prefix)), r)
		if err == nil {
			err = r.Finish()
		}
		if err != nil {
			return fmt.Errorf("state key %q: %w", key, err)
		}
		return nil
	})
}
