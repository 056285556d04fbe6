package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	// MaxBundleRecords keeps a bundle, at about 2 kB a record, a file that its receiver can open.
	MaxBundleRecords = 100_000
	// inclusionsPerCall is the most that a node answers for at once.
	inclusionsPerCall = 256
)

// Query selects the records that match any of its topic filters, with a ledger time in [From, Until).
type Query struct {
	Filters     []string
	From, Until ledger.Time // 0 and ledger.MaxTime are no bound
}

func (q Query) matches(name string) bool {
	return slices.ContainsFunc(q.Filters, func(filter string) bool { return topic.Match(filter, name) })
}

// Export is a query under a verified checkpoint, with the range of indexes that its times stand for.
type Export struct {
	Checkpoint  *Signed
	From, Until uint64

	query  Query
	reader reader
	whole  bool // no body may be withheld
}

// NewExport fetches and verifies a checkpoint, and proves where the query's times fall in its ledger.
func NewExport(ctx context.Context, network *Network, node Node, query Query) (*Export, error) {
	for _, filter := range query.Filters {
		if err := topic.CheckFilter(filter); err != nil {
			return nil, fmt.Errorf("%q is not a topic filter: %w", filter, err)
		}
	}
	if query.From >= query.Until {
		return nil, fmt.Errorf("no time is both from %s and before %s: the end of a range is not part of it", stamp(query.From), stamp(query.Until))
	}
	signed, err := node.checkpoint(ctx, network)
	if err != nil {
		return nil, err
	}
	e := &Export{Checkpoint: signed, Until: signed.Size, query: query, reader: reader{node: node, signed: signed}, whole: node.owesBodies(network)}
	if len(query.Filters) == 1 {
		e.reader.filter = query.Filters[0]
	}
	if query.From > 0 {
		e.From, err = e.indexAt(ctx, query.From)
	}
	if err == nil && query.Until < ledger.MaxTime {
		e.Until, err = e.indexAt(ctx, query.Until)
	}
	if err == nil && e.From > e.Until {
		err = signedFault(e.From-1, "its time goes back from that of record %d", e.Until)
	}
	return e, err
}

// indexAt asks where a time falls. Ledger time never goes back, so the records on either side prove the answer.
func (e *Export) indexAt(ctx context.Context, t ledger.Time) (uint64, error) {
	node := e.reader.node
	index, err := node.GetIndexAt(ctx, t.UTC())
	if err != nil {
		return 0, node.noAnswer("the record at a time", err)
	}
	index = min(index, e.Checkpoint.Size) // the node may have newer records than its checkpoint
	for neighbour := max(index, 1) - 1; neighbour <= index && neighbour < e.Checkpoint.Size; neighbour++ {
		leaf, _, err := e.reader.leaf(ctx, neighbour)
		if err != nil {
			return 0, err
		}
		if (leaf.Time < t) != (neighbour < index) {
			return 0, servedFault(neighbour, "its time is %s, and %s puts it on the wrong side of %s", stamp(leaf.Time), node.Name, stamp(t))
		}
	}
	return index, nil
}

// Each gives visit the records that match, in order, each only once it is proven. It checks the header of
// every record in the range, so if it returns nil then none was left out.
func (e *Export) Each(ctx context.Context, visit func(*proof.Leaf) error) error {
	sequences, reached := sequences{}, e.query.From
	return e.reader.stream(ctx, e.From, e.Until, func(leaves []proof.Leaf) error {
		for i := range leaves {
			leaf := &leaves[i]
			if leaf.Time < reached {
				return signedFault(leaf.Index, "%v", backdated(leaf.Time, reached))
			}
			if reached = leaf.Time; reached >= e.query.Until {
				return signedFault(leaf.Index, "its time %s is after that of record %d", stamp(reached), e.Until-1)
			}
			if !e.query.matches(leaf.Topic) {
				continue
			}
			if leaf.Withheld && e.whole {
				return withheldFault(e.reader.node, leaf.Index)
			}
			if e.From == 0 && leaf.Seq != 1 && sequences[leaf.Topic] == nil {
				return signedFault(leaf.Index, "%v", outOfSequence(&leaf.Header, 1))
			}
			if err := sequences.advance(&leaf.Header); err != nil {
				return signedFault(leaf.Index, "%v", err)
			}
			if err := visit(leaf); err != nil {
				return err
			}
		}
		return nil
	})
}

// Bundle returns the evidence bundle of records that Each has visited, given by their indexes.
func (e *Export) Bundle(ctx context.Context, indexes []uint64) (*proof.Bundle, error) {
	if len(indexes) == 0 {
		return nil, errors.New("no record matches, and a bundle cannot show that")
	}
	node, bundle := e.reader.node, &proof.Bundle{Format: ledger.Format, Checkpoint: *e.Checkpoint.Checkpoint}
	for len(indexes) > 0 {
		asked := indexes[:min(len(indexes), inclusionsPerCall)]
		inclusions, err := node.GetInclusions(ctx, asked, e.Checkpoint.Size)
		if err != nil {
			return nil, node.noAnswer("proofs", err)
		}
		if len(inclusions) == 0 || len(inclusions) > len(asked) {
			return nil, servedFault(asked[0], "%s was asked for %d proofs from it on, and sent %d", node.Name, len(asked), len(inclusions))
		}
		for i, inclusion := range inclusions {
			leaf, err := inclusion.Verify(e.Checkpoint.Size, e.Checkpoint.Root)
			switch {
			case err != nil || leaf.Index != asked[i]:
				return nil, servedFault(asked[i], "%s sent a false proof of it", node.Name)
			case leaf.Withheld && e.whole:
				return nil, withheldFault(node, leaf.Index)
			}
			bundle.Records = append(bundle.Records, proof.Inclusion{Record: leaf.Show(), Path: inclusion.Path})
		}
		indexes = indexes[len(inclusions):]
	}
	return bundle, nil
}
