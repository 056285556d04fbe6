package audit

import (
	"context"
	"sort"
	"sync"

	"github.com/sealmq/sealmq/ledger/proof"
)

// These bound one request, and with the three stages of a stream, its memory.
const (
	stretchRecords = 8192
	stretchesAhead = 4 // about a full block, so that fetching goes on while one is checked
)

// reader reads the ledger under one verified checkpoint from one node.
type reader struct {
	node   Node
	signed *Signed
	filter string // the topics whose bodies are wanted; all if empty
}

// piece is a stretch on its way through a stream. An error comes after its leaves, and ends the stream.
type piece struct {
	stretch *proof.Stretch
	leaves  []proof.Leaf
	err     error
}

// stream gives visit the proven leaves [from, until) in order, while it fetches and hashes those that follow.
// The slice is reused after visit returns; what the leaves point to is not.
func (r reader) stream(ctx context.Context, from, until uint64, visit func([]proof.Leaf) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var stages sync.WaitGroup
	defer stages.Wait()
	defer cancel()

	fetched, proven := make(chan piece, stretchesAhead), make(chan piece)
	send := func(to chan<- piece, p piece) bool {
		select {
		case to <- p:
			return p.err == nil
		case <-ctx.Done():
			return false
		}
	}
	stages.Go(func() {
		defer close(fetched)
		for next := from; next < until; {
			stretch, err := r.fetch(ctx, next, min(until, next+stretchRecords))
			if !send(fetched, piece{stretch: stretch, err: err}) {
				return
			}
			next = stretch.Until
		}
	})
	stages.Go(func() {
		defer close(proven)
		// The channel has no buffer, so once one slice is taken the visitor is done with the other.
		var spare, inUse []proof.Leaf
		for p := range fetched {
			if p.err == nil {
				p.leaves, p.err = r.prove(ctx, p.stretch, spare)
			}
			if !send(proven, p) {
				return
			}
			spare, inUse = inUse, p.leaves
		}
	})
	for p := range proven {
		if err := visit(p.leaves); err != nil {
			return err
		}
		if p.err != nil {
			return p.err
		}
	}
	return ctx.Err()
}

func (r reader) fetch(ctx context.Context, from, until uint64) (*proof.Stretch, error) {
	s, err := r.node.GetStretch(ctx, from, until, r.signed.Size, r.filter)
	if err != nil {
		return nil, r.node.noAnswer("records", err)
	}
	if s.From != from || s.Until <= from || s.Until > until {
		return nil, servedFault(from, "%s was asked for the records from it up to %d, and sent those from %d up to %d", r.node.Name, until, s.From, s.Until)
	}
	return s, nil
}

// prove returns the leaves of a stretch that hold, and a fault for the first that does not.
func (r reader) prove(ctx context.Context, s *proof.Stretch, reuse []proof.Leaf) ([]proof.Leaf, error) {
	leaves, err := s.Verify(r.signed.Size, r.signed.Root, reuse)
	if err != nil {
		leaves = leaves[:r.provenPrefix(ctx, s, leaves)]
		if index := s.From + uint64(len(leaves)); index < s.Until {
			err = servedFault(index, "what %s sent in its place does not lead to the signed root, so it was altered, moved or left out", r.node.Name)
		} else {
			leaves, err = nil, servedFault(s.From, "%s sent it with a false proof, or with records that are not in the ledger", r.node.Name)
		}
	}
	for i := range leaves {
		if index := s.From + uint64(i); leaves[i].Index != index {
			return leaves[:i], signedFault(index, "it calls itself record %d", leaves[i].Index)
		}
	}
	return leaves, err
}

// provenPrefix counts the first leaves of a failed stretch that do lead to the root. It asks the node only
// for the hashes that follow each prefix, so the node cannot hide the place by sending other records this time.
func (r reader) provenPrefix(ctx context.Context, s *proof.Stretch, leaves []proof.Leaf) int {
	return sort.Search(len(leaves), func(last int) bool {
		index := s.From + uint64(last)
		probe, err := r.fetch(ctx, index, index+1)
		if err != nil {
			return true
		}
		prefix := proof.Stretch{From: s.From, Until: index + 1, Before: s.Before, After: probe.After}
		root, err := prefix.Root(leaves[:last+1], r.signed.Size)
		return err != nil || root != r.signed.Root
	})
}

// leaf returns one proven leaf, and the stretch that placed it.
func (r reader) leaf(ctx context.Context, index uint64) (*proof.Leaf, *proof.Stretch, error) {
	s, err := r.fetch(ctx, index, index+1)
	if err != nil {
		return nil, nil, err
	}
	leaves, err := r.prove(ctx, s, nil)
	if err != nil {
		return nil, nil, err
	}
	return &leaves[0], s, nil
}
