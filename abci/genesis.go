package abci

import (
	"bytes"
	"fmt"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Keys of the state. Sessions, topics and the state of contracts have theirs in their own packages.
const (
	genesisKey     = "genesis"
	memberPrefix   = "member/"
	nodePrefix     = "node/"
	contractPrefix = "contract/"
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
	a.notary, err = notary.New(a.store, a.inForce())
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
		a.versions = append(a.versions, version{InForce: contracts.InForce{Contract: contract, Version: 1}, index: uint64(i + 1), source: source})
		a.saveVersion(a.versions[i])
	}
	return nil
}

// recordFounding appends record 0 and one record for each founding contract. They are public, so they need no salt.
func (a *App) recordFounding() {
	record := func(kind ledger.Kind, topic, payload string) {
		a.record(&ledger.Record{Header: ledger.Header{Kind: kind, Topic: topic}, Body: ledger.Body{Received: a.block.now, QoS: 1, Payload: []byte(payload)}})
	}
	record(ledger.KindGenesis, ledger.GenesisTopic, a.genesis.Hash().String())
	for _, v := range a.versions {
		record(ledger.KindContract, ledger.ContractTopicPrefix+v.Contract.Name, v.source)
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
	err = ledger.ReadState(a.store, nodePrefix, func(name string, r *wire.Reader) error {
		a.nodes[name] = readNode(name, r)
		return nil
	})
	if err != nil {
		return err
	}
	if err := ledger.ReadState(a.store, contractPrefix, a.readVersion); err != nil {
		return err
	}
	return a.sessions.Load(a.store)
}
