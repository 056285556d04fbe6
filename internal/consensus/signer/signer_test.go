package signer

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"
)

const chain = "test"

func key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

func open(t *testing.T, path string) *Signer {
	t.Helper()
	s, err := Open(path, key())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func blockID(block byte) cmtproto.BlockID {
	hash := bytes.Repeat([]byte{block}, 32)
	return cmtproto.BlockID{Hash: hash, PartSetHeader: cmtproto.PartSetHeader{Total: 1, Hash: hash}}
}

func vote(height int64, round int32, kind cmtproto.SignedMsgType, block byte) *cmtproto.Vote {
	return &cmtproto.Vote{Type: kind, Height: height, Round: round, BlockID: blockID(block), Timestamp: time.Now()}
}

func TestAfterAPrevoteAndARestart(t *testing.T) {
	for name, c := range map[string]struct {
		next   *cmtproto.Vote
		want   error
		repeat bool
	}{
		"the same vote":     {next: vote(5, 1, cmtproto.PrevoteType, 1), repeat: true},
		"another block":     {next: vote(5, 1, cmtproto.PrevoteType, 2), want: ErrRefused},
		"an earlier round":  {next: vote(5, 0, cmtproto.PrecommitType, 1), want: ErrRefused},
		"an earlier height": {next: vote(4, 9, cmtproto.PrecommitType, 1), want: ErrRefused},
		"the precommit":     {next: vote(5, 1, cmtproto.PrecommitType, 2)},
		"a later round":     {next: vote(5, 2, cmtproto.PrevoteType, 2)},
		"a later height":    {next: vote(6, 0, cmtproto.PrevoteType, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "signer")
			first := vote(5, 1, cmtproto.PrevoteType, 1)
			first.Timestamp = first.Timestamp.Add(-time.Minute)
			if err := open(t, path).SignVote(chain, first); err != nil {
				t.Fatal(err)
			}
			if err := open(t, path).SignVote(chain, c.next); !errors.Is(err, c.want) {
				t.Fatalf("got %v, want %v", err, c.want)
			}
			valid := ed25519.Verify(key().Public().(ed25519.PublicKey), types.VoteSignBytes(chain, c.next), c.next.Signature)
			if repeated := bytes.Equal(c.next.Signature, first.Signature); valid != (c.want == nil) || repeated != c.repeat {
				t.Errorf("the signature is valid: %t, and repeats the first: %t", valid, repeated)
			}
		})
	}
}

func TestOneProposalARound(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "signer"))
	for i, c := range []struct {
		block byte
		want  error
	}{{1, nil}, {2, ErrRefused}, {1, nil}} {
		proposal := &cmtproto.Proposal{Height: 1, PolRound: -1, BlockID: blockID(c.block), Timestamp: time.Now()}
		if err := s.SignProposal(chain, proposal); !errors.Is(err, c.want) {
			t.Errorf("proposal %d: got %v, want %v", i, err, c.want)
		}
	}
}

func TestDamagedSlots(t *testing.T) {
	path := filepath.Join(t.TempDir(), "signer")
	for height := range int64(3) {
		if err := open(t, path).SignVote(chain, vote(height+1, 0, cmtproto.PrevoteType, 1)); err != nil {
			t.Fatal(err)
		}
	}
	damage := func(slot int) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		data[slot*slotBytes+3] ^= 1
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	damage(1)
	if got := open(t, path).Height(); got != 2 {
		t.Errorf("after a torn write at height 3, the height is %d, want 2", got)
	}
	damage(0)
	if _, err := Open(path, key()); err == nil {
		t.Error("a file with no intact slot was accepted")
	}
}
