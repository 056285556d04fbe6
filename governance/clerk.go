package governance

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// The charter is stored as the genesis hash and the acts since, each under its record's index.
const (
	genesisKey = "genesis"
	actPrefix  = "act/"
)

// Work is counted in the steps of contracts.
const (
	signatureWork = 4000
	actWork       = 2_000_000
)

// signatureCheck stands where a check names its contract. No contract can have this name.
const signatureCheck = "$signature"

// Clerk keeps a ledger by its charter, a block at a time: Begin, Publish and Enact, End. It is for one goroutine.
type Clerk struct {
	state     ledger.State
	genesis   *ledger.Genesis
	charter   *Charter
	notary    *notary.Notary
	suspended []string

	now   ledger.Time
	work  uint64 // apart from that of the contracts
	fault error
}

// NewClerk returns a clerk that carries on from state, which may be empty.
func NewClerk(state ledger.State, genesis *ledger.Genesis) (*Clerk, error) {
	hash := genesis.Hash()
	if stored, found, err := state.Get(genesisKey); err != nil {
		return nil, err
	} else if found && !bytes.Equal(stored, hash[:]) {
		return nil, errors.New("the data belongs to another network: restore the genesis file that it was made with, or move the data away")
	}
	charter, err := Found(genesis)
	if err == nil {
		err = charter.replay(state)
	}
	if err == nil {
		err = charter.checkRules()
	}
	if err != nil {
		return nil, err
	}
	k := &Clerk{state: state, genesis: genesis, charter: charter}
	k.notary, err = notary.New(state, charter.inForce())
	return k, err
}

// replay carries out the stored acts, whose approvals were checked when they were recorded.
func (c *Charter) replay(state ledger.State) error {
	acts := map[uint64]*Act{}
	err := ledger.ReadState(state, actPrefix, func(_ string, r *wire.Reader) (err error) {
		index := r.Uint()
		acts[index], err = ParseAct(r.Bytes())
		return err
	})
	for _, index := range slices.Sorted(maps.Keys(acts)) {
		if err == nil {
			_, err = c.carryOut(&acts[index].Terms)
			c.noteRecorded(&acts[index].Terms, index)
		}
	}
	c.indexRights()
	return err
}

// noteRecorded gives an adopted contract the index of its record, which follows the act's.
func (c *Charter) noteRecorded(t *Terms, index uint64) {
	if t.Kind == AdoptContract && len(c.contracts) > 0 {
		c.contracts[len(c.contracts)-1].index = index + 1
	}
}

func (c *Charter) checkRules() error {
	if c.Rules != contracts.RulesVersion {
		return fmt.Errorf("the network uses rules version %d and this sealmq has version %d: install the release that the other members run",
			c.Rules, contracts.RulesVersion)
	}
	return nil
}

// Charter returns the charter after the last record.
func (k *Clerk) Charter() *Charter { return k.charter }

// Contracts returns the contracts in force, with their state.
func (k *Clerk) Contracts() *contracts.Set { return k.notary.Contracts() }

// Size is the index that the next record will get.
func (k *Clerk) Size() uint64 { return k.notary.Size() }

// Work returns the steps taken so far. The difference over a stretch of records is the same on every node.
func (k *Clerk) Work() uint64 { return k.work + k.Contracts().Work() }

// Begin starts a block as Notary.Begin does. The first begins with the founding records.
func (k *Clerk) Begin(block ledger.Block, expected int) {
	k.now = block.Time
	if k.notary.Begin(block, expected); block.First > 0 {
		return
	}
	hash := k.genesis.Hash()
	k.state.Set(genesisKey, hash[:])
	k.record(ledger.Header{Kind: ledger.KindGenesis, Topic: ledger.GenesisTopic}, []byte(hash.String()))
	for _, v := range k.charter.contracts {
		k.recordContract(v)
	}
}

// record adds a record of governance. Every member may read those, so they need no salt.
func (k *Clerk) record(header ledger.Header, payload []byte) *ledger.Record {
	return k.notary.Record(&ledger.Record{Header: header, Body: ledger.Body{Received: k.now, QoS: 1, Payload: payload}})
}

func (k *Clerk) recordContract(v version) {
	k.record(ledger.Header{Kind: ledger.KindContract, Topic: ledger.ContractTopicPrefix + v.Contract.Name}, []byte(v.source))
}

func (k *Clerk) admits(draft *ledger.Record) bool {
	return k.charter.SpeaksFor(draft.Node, draft.Member) && k.charter.MayWrite(draft.Member, draft.Topic)
}

// Publish records a publish or a will, as Notary.Record does. It returns nil,
// and records nothing, if its node may not speak for its member or the member may not write there.
func (k *Clerk) Publish(draft *ledger.Record) *ledger.Record {
	if !k.admits(draft) {
		return nil
	}
	if !hasSignature(&draft.Body) {
		return k.notary.Record(draft)
	}
	if rule := k.checkSignature(draft); rule != "" {
		return k.notary.Reject(draft, ledger.Check{Contract: signatureCheck, Failed: []ledger.Failure{{Rule: rule, Reason: ledger.Unmet}}})
	}
	return k.notary.RecordSigned(draft)
}

// Enact records an act that a node has brought, and puts it in force from the next record on. An error says why
// it does neither. Veto, unless nil, may refuse an approved act for a cause that the ledger does not show.
func (k *Clerk) Enact(node string, file []byte, veto func(next *Charter) error) (*ledger.Record, error) {
	k.work += actWork
	origin, err := k.charter.node(node)
	if err != nil {
		return nil, err
	}
	act, err := ParseAct(file)
	if err != nil {
		return nil, err
	}
	next, standing, err := k.charter.Review(act, k.now)
	if err == nil {
		err = standing.Shortfall()
	}
	if err == nil && veto != nil {
		err = veto(next)
	}
	if err != nil {
		return nil, err
	}

	index, kind := k.Size(), act.Terms.Kind
	next.noteRecorded(&act.Terms, index)
	k.charter = next
	k.state.Set(fmt.Sprint(actPrefix, index), wire.AppendBytes(wire.AppendUint(nil, index), file))
	record := k.record(ledger.Header{Kind: ledger.KindAct, Node: node, Member: origin.Member, Topic: ledger.ActTopicPrefix + string(kind)}, bytes.Clone(file))
	if kind == AdoptContract {
		k.recordContract(next.contracts[len(next.contracts)-1])
	}
	if kind == AdoptContract || kind == RetireContract {
		k.fault = cmp.Or(k.fault, k.notary.Enact(k.Running()))
	}
	// A node that lacks the new rules must stop here rather than reach other verdicts.
	k.fault = cmp.Or(k.fault, next.checkRules())
	return record, nil
}

// Running returns the contracts in force that are not suspended.
func (k *Clerk) Running() []contracts.InForce {
	return slices.DeleteFunc(k.charter.inForce(), func(f contracts.InForce) bool { return slices.Contains(k.suspended, f.Contract.Name) })
}

// Suspend stops running the named contracts, in any version. It is for an auditor who may not read all that they judge.
func (k *Clerk) Suspend(names []string) error {
	k.suspended = names
	return k.notary.Enact(k.Running())
}

// Believe is Publish for a message whose signature is not to be checked: it stands or falls as its own header says.
// It is for an auditor who may not read all that the device has signed.
func (k *Clerk) Believe(draft *ledger.Record) *ledger.Record {
	switch {
	case !k.admits(draft):
		return nil
	case len(draft.Checks) == 1 && draft.Checks[0].Contract == signatureCheck:
		return k.notary.Reject(draft, draft.Checks[0])
	case hasSignature(&draft.Body):
		return k.notary.RecordSigned(draft)
	}
	return k.notary.Record(draft)
}

// Number adds a record of a suspended contract to the block.
func (k *Clerk) Number(draft *ledger.Record) { k.notary.Record(draft) }

// End ends a block as Notary.End does.
func (k *Clerk) End() ([]ledger.Record, error) {
	records, err := k.notary.End()
	return records, cmp.Or(k.fault, err)
}
