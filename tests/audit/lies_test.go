// Package audit_test audits a real network, also through a proxy that lies.
package audit_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/audit/audittest"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/ledger/wire"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const contract = `
name: meter
topics: ['meter/{id}']
key: id
state: {total: 0}
rules:
  - {name: small, require: value < 10, else: reject}
  - {name: add, set: {total: total + value}}
  - {name: tell, emit: {topic: 'sum/{id}', payload: total}}
deadlines: [{name: late, while: id == "brief", within: 1s}]
`

// lie changes a real node's answers.
type lie struct {
	audit.Source
	checkpoint  func(*proof.Checkpoint)
	stretch     func(*proof.Stretch)
	target      uint64
	leaves      func(s *proof.Stretch, leaves []proof.Leaf, at int) []proof.Leaf // of a stretch that has the target and more
	consistency func(*proof.Consistency)
	inclusions  func([]proof.Inclusion) []proof.Inclusion
	shift       int64
}

func (l lie) GetCheckpoint(ctx context.Context) (*proof.Checkpoint, error) {
	c, err := l.Source.GetCheckpoint(ctx)
	if err == nil && l.checkpoint != nil {
		l.checkpoint(c)
	}
	return c, err
}

func (l lie) GetStretch(ctx context.Context, from, until, size uint64, filter string) (*proof.Stretch, error) {
	s, err := l.Source.GetStretch(ctx, from, until, size, filter)
	if err == nil && l.stretch != nil {
		l.stretch(s)
	}
	if err == nil && l.leaves != nil && s.From <= l.target && l.target+1 < s.Until {
		leaves, r := make([]proof.Leaf, s.Until-s.From), wire.NewReader(s.Leaves)
		for i := range leaves {
			leaves[i].Read(r)
		}
		s.Leaves = nil
		for _, leaf := range l.leaves(s, leaves, int(l.target-s.From)) {
			s.Leaves = leaf.Append(s.Leaves)
		}
	}
	return s, err
}

func (l lie) GetConsistencyProof(ctx context.Context, from, to uint64) (*proof.Consistency, error) {
	c, err := l.Source.GetConsistencyProof(ctx, from, to)
	if err == nil && l.consistency != nil {
		l.consistency(c)
	}
	return c, err
}

func (l lie) GetInclusions(ctx context.Context, indexes []uint64, size uint64) ([]proof.Inclusion, error) {
	inclusions, err := l.Source.GetInclusions(ctx, indexes, size)
	if err == nil && l.inclusions != nil {
		inclusions = l.inclusions(inclusions)
	}
	return inclusions, err
}

func (l lie) GetIndexAt(ctx context.Context, t time.Time) (uint64, error) {
	index, err := l.Source.GetIndexAt(ctx, t)
	return uint64(int64(index) + l.shift), err
}

// exportAll exports and bundles, and returns what it was given before any error.
func exportAll(ctx context.Context, network *audit.Network, node audit.Node, query audit.Query) (payloads []string, _ error) {
	export, err := audit.NewExport(ctx, network, node, query)
	if err != nil {
		return nil, err
	}
	var indexes []uint64
	err = export.Each(ctx, func(leaf *proof.Leaf) error {
		indexes, payloads = append(indexes, leaf.Index), append(payloads, string(leaf.Payload))
		return nil
	})
	if err == nil {
		_, err = export.Bundle(ctx, indexes)
	}
	return payloads, err
}

func TestEveryLieIsCaught(t *testing.T) {
	nodes, ctx := testnet.Start(t, testnet.Options{Contracts: []string{contract}}).Nodes, t.Context()
	network := audit.NewNetwork(must(ledger.ParseGenesis(must(os.ReadFile(filepath.Join(nodes[0].Home, "genesis.json"))))))
	publish := func(i int, topic, payload string) *rpc.Record {
		return must(nodes[i].RPC.DeliverTransaction(ctx, rpc.Message{Topic: topic, Payload: []byte(payload), Retain: true}))
	}
	through := func(t *testing.T, l lie) audit.Node {
		l.Source = nodes[0].RPC
		return audit.Node{Name: "the proxy", Source: must(rpc.NewClient(audittest.Serve(t, l)))}
	}
	publish(0, "meter/brief", "1")
	old := must(nodes[0].RPC.GetCheckpoint(ctx))
	earlier := must(audit.NewAuditor(network))
	must(earlier.Run(ctx, through(t, lie{})))
	var readings []*rpc.Record
	for i, payload := range []string{"1", "2", "50", "3", "4"} {
		readings = append(readings, publish(i%4, "meter/a", payload))
	}
	testnet.Eventually(t, func() error {
		var all []audit.Node
		for _, n := range nodes {
			all = append(all, audit.Node{Name: n.Name, Source: n.RPC})
		}
		// The 14th record is the missed deadline.
		if report := must(must(audit.NewAuditor(network)).Run(ctx, all...)); report.Tally.Records != 14 || report.Tally.Flagged != 1 || len(report.Views) != 4 {
			return fmt.Errorf("the audit gives %+v", report)
		}
		return nil
	})
	query, want := audit.Query{Filters: []string{"meter/a"}, From: ledger.TimeOf(readings[1].Time), Until: ledger.TimeOf(readings[4].Time)}, []string{"2", "50", "3"}
	if got := must(exportAll(ctx, network, through(t, lie{}), query)); !slices.Equal(got, want) {
		t.Fatalf("an honest export has %q, want %q", got, want)
	}

	type leaves = []proof.Leaf
	type inclusions = []proof.Inclusion
	const audits, exports, resumes = 1, 2, 4
	breach := readings[2].Index
	named := fmt.Sprintf("record %d is the first bad record", breach)
	edit := func(change func(*proof.Leaf)) lie {
		return lie{leaves: func(_ *proof.Stretch, l leaves, at int) leaves { change(&l[at]); return l }}
	}
	for _, tc := range []struct {
		name    string
		lie     lie
		affects int
		says    string
	}{
		{"alters a payload", edit(func(l *proof.Leaf) { l.Payload = []byte("5") }), audits | exports, named},
		{"alters a verdict", edit(func(l *proof.Leaf) { l.Verdict = ledger.Accepted }), audits | exports, named},
		{"moves a record to another topic", edit(func(l *proof.Leaf) { l.Topic = "elsewhere" }), audits | exports, named},
		{"withholds a body", edit(func(l *proof.Leaf) { *l = proof.Withhold(&l.Record, new(ledger.Hasher)) }), audits | exports, named},
		{"drops a record", lie{leaves: func(_ *proof.Stretch, l leaves, at int) leaves { return slices.Delete(l, at, at+1) }}, audits | exports, named},
		{"repeats a record", lie{leaves: func(_ *proof.Stretch, l leaves, at int) leaves { return slices.Insert(l, at, l[at-1]) }}, audits | exports, named},
		{"reorders", lie{leaves: func(_ *proof.Stretch, l leaves, at int) leaves { l[at], l[at+1] = l[at+1], l[at]; return l }}, audits | exports, named},
		{"truncates the records", lie{leaves: func(_ *proof.Stretch, l leaves, at int) leaves { return l[:at] }}, audits | exports, named},
		{"cuts a record short", lie{stretch: func(s *proof.Stretch) { s.Leaves = s.Leaves[:len(s.Leaves)-1] }}, audits | exports, "signed root"},
		{"adds bytes", lie{stretch: func(s *proof.Stretch) { s.Leaves = append(s.Leaves, 1) }}, audits | exports, "false proof"},
		{"adds a hash", lie{stretch: func(s *proof.Stretch) { s.After = append(s.After, ledger.Hash{}) }}, audits | exports, "signed root"},
		{"skips ahead", lie{stretch: func(s *proof.Stretch) { s.From++ }}, audits | exports, "was asked for"},
		{"makes no progress", lie{stretch: func(s *proof.Stretch) { s.Until, s.Leaves = s.From, nil }}, audits | exports, "was asked for"},
		{"truncates the checkpoint", lie{checkpoint: func(c *proof.Checkpoint) { c.Size, c.Root = old.Size, old.Root }}, audits | exports | resumes, "not those that the validators signed"},
		{"forks with no keys", lie{checkpoint: func(c *proof.Checkpoint) {
			c.Root[0] ^= 1
			hash := c.Commitment().AppHash()
			c.Signed.Header.AppHash = hash[:]
		}}, audits | exports | resumes, "does not match"},
		{"has two votes", lie{checkpoint: func(c *proof.Checkpoint) { c.Signed.Validators[0].Vote, c.Signed.Validators[1].Vote = nil, nil }}, audits | exports | resumes, "two thirds"},
		{"alters a consistency proof", lie{consistency: func(c *proof.Consistency) { c.Path[0][0] ^= 1 }}, resumes, "false proof"},
		{"starts a period late", lie{shift: 1}, exports, "wrong side"},
		{"ends a period early", lie{shift: -1}, exports, "wrong side"},
		{"drops a proof", lie{inclusions: func(i inclusions) inclusions { return i[1:] }}, exports, "false proof"},
		{"sends no proofs", lie{inclusions: func(inclusions) inclusions { return nil }}, exports, "sent 0"},
		{"alters a proof", lie{inclusions: func(i inclusions) inclusions { i[1].Record.Payload = nil; return i }}, exports, named},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tc.lie.target = breach
			node := through(t, tc.lie)
			caught := func(command int, name string, err error) {
				if tc.affects&command != 0 && (err == nil || errors.Is(err, audit.ErrNoAnswer) || !strings.Contains(err.Error(), tc.says)) {
					t.Errorf("%s gives the error %v, want one with %q", name, err, tc.says)
				}
			}
			_, err := must(audit.NewAuditor(network)).Run(ctx, node)
			caught(audits, "an audit", err)
			_, err = must(audit.Resume(network, must(earlier.Save()))).Run(ctx, node)
			caught(resumes, "a resumed audit", err)
			got, err := exportAll(ctx, network, node, query)
			if caught(exports, "an export", err); !slices.Equal(got, want[:len(got)]) {
				t.Errorf("the export gave out %q", got)
			}
		})
	}

	t.Run("serves an old checkpoint", func(t *testing.T) {
		must(earlier.Run(ctx, through(t, lie{})))
		if _, err := earlier.Run(ctx, through(t, lie{checkpoint: func(c *proof.Checkpoint) { *c = *old }})); err == nil || !strings.Contains(err.Error(), "hiding records") {
			t.Errorf("got the error %v", err)
		}
	})
}
