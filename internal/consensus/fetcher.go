package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	cmtconsensus "github.com/cometbft/cometbft/consensus"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/store"
	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/internal/consensus/mesh"
	"github.com/sealmq/sealmq/ledger/wire"
)

const (
	// One answer ends with the block that reaches either bound.
	maxFetchBlocks = 256
	maxFetchBytes  = 4 << 20
	fetchTimeout   = 2 * time.Second
	// A peer that did not deliver what it claimed to have is not asked for this long.
	benchTime = 5 * time.Second
)

// fetcher gets committed blocks that this node missed, and feeds them to the running
// consensus. So there is no mode to enter or leave: a restart, a pause and a slow spell
// are the same, and a peer that lies about its height cannot keep us from voting.
type fetcher struct {
	roster *roster
	comet  *comet
	blocks *store.BlockStore
	wanted chan struct{}

	lastStored int64 // as fetchIfStuck last saw it
	lastBehind bool
}

// fetchIfFar starts a fetch if a peer's height is beyond what its held messages can bring us to.
func (f *fetcher) fetchIfFar(height int64) {
	if height >= f.roster.stored()+farBehind {
		signal(f.wanted)
	}
}

// fetchIfStuck starts a fetch if a peer has had our next block since the last call.
func (f *fetcher) fetchIfStuck() {
	stored := f.blocks.Height()
	behind := len(f.sources(stored+1)) > 0
	if behind && f.lastBehind && stored == f.lastStored {
		signal(f.wanted)
	}
	f.lastStored, f.lastBehind = stored, behind
}

func (f *fetcher) sources(height int64) []*peer {
	return slices.DeleteFunc(f.roster.peersAndGuides(), func(p *peer) bool { return f.roster.reaching(p.link.Name, height) != p })
}

func (f *fetcher) run(ctx context.Context) {
	// Peers are asked in turn, so a slow one cannot set the pace.
	free := map[string]time.Time{}
	for {
		select {
		case <-f.wanted:
		case <-ctx.Done():
			return
		}
		next := f.blocks.Height() + 1
		sources := f.sources(next)
		if len(sources) == 0 {
			continue
		}
		p := slices.MinFunc(sources, func(a, b *peer) int { return free[a.link.Name].Compare(free[b.link.Name]) })
		if time.Now().Before(free[p.link.Name]) {
			continue
		}
		f.fetch(ctx, p, next)
		free[p.link.Name] = time.Now()
		if f.blocks.Height() < next {
			free[p.link.Name] = time.Now().Add(benchTime)
		}
		if len(f.sources(f.blocks.Height()+farBehind)) > 0 {
			signal(f.wanted)
		}
	}
}

func (f *fetcher) fetch(ctx context.Context, p *peer, from int64) {
	// An answer that came too late last time is as good as a new one, if it is still news.
	if len(p.blocks) > 0 {
		if f.apply(ctx, p, <-p.blocks); f.blocks.Height() >= from {
			return
		}
	}
	p.link.Send(heightMessage(kindFetch, from))
	select {
	case answer := <-p.blocks:
		f.apply(ctx, p, answer)
	case <-time.After(fetchTimeout):
	case <-p.link.Done():
	}
}

func (f *fetcher) apply(ctx context.Context, p *peer, answer []byte) {
	for r := wire.NewReader(answer); r.Len() > 0 && ctx.Err() == nil; {
		if err := f.ingest(r.Bytes(), r.Bytes()); err != nil && ctx.Err() == nil {
			p.link.Close(fmt.Errorf("it sent a block that we cannot accept: %w", err))
			f.comet.logger.Warn("cannot accept a peer's block", "peer", p.link.Name, "err", err)
			return
		}
	}
}

// ingest verifies a block against its commit and commits it, unless consensus got there first.
func (f *fetcher) ingest(encodedBlock, encodedCommit []byte) error {
	var protoBlock cmtproto.Block
	var protoCommit cmtproto.Commit
	if err := errors.Join(protoBlock.Unmarshal(encodedBlock), protoCommit.Unmarshal(encodedCommit)); err != nil {
		return err
	}
	block, blockErr := types.BlockFromProto(&protoBlock)
	commit, commitErr := types.CommitFromProto(&protoCommit)
	if err := errors.Join(blockErr, commitErr); err != nil {
		return err
	}
	state := f.comet.state.GetState()
	if block.Height <= state.LastBlockHeight {
		return nil
	}
	// The commit covers these very bytes, and its signers have checked the commit inside them.
	parts := types.NewPartSetFromData(encodedBlock, types.BlockPartSizeBytes)
	candidate, err := cmtconsensus.NewIngestCandidate(block, parts, commit, nil, f.comet.executor.ValidateBlockSkipLastCommit)
	if err == nil {
		err = candidate.Verify(state)
	}
	if err == nil {
		err = f.comet.state.IngestVerifiedBlock(candidate)
	}
	if f.blocks.Height() >= block.Height {
		return nil
	}
	return err
}

// serve answers a fetch with what we have from that height on, which may be nothing.
func (f *fetcher) serve(p *peer, from int64) error {
	var answer []byte
	for height := from; height < from+maxFetchBlocks && len(answer) < maxFetchBytes; height++ {
		block, commit := f.load(height)
		if commit == nil {
			break
		}
		encodedCommit, err := commit.ToProto().Marshal()
		if err != nil {
			return err
		}
		answer = wire.AppendBytes(wire.AppendBytes(answer, block), encodedCommit)
	}
	p.link.SendBulk(mesh.Message{Kind: kindBlocks, Body: answer})
	return nil
}

// load returns a block exactly as it was proposed, with its commit; or neither.
func (f *fetcher) load(height int64) (block []byte, commit *types.Commit) {
	meta := f.blocks.LoadBlockMeta(height)
	if meta == nil {
		return nil, nil
	}
	for i := range int(meta.BlockID.PartSetHeader.Total) {
		part := f.blocks.LoadBlockPart(height, i)
		if part == nil {
			return nil, nil
		}
		block = append(block, part.Bytes...)
	}
	return block, f.blocks.LoadSeenCommit(height)
}
