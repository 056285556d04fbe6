package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/sealmq/sealmq/ledger/wire"
)

// Hash is a SHA-256 digest. It is hexadecimal in text.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error { return decodeHex(h[:], text) }

func decodeHex(dst, text []byte) error {
	if len(text) != 2*len(dst) {
		return fmt.Errorf("want %d hexadecimal digits, got %d", 2*len(dst), len(text))
	}
	_, err := hex.Decode(dst, text)
	return err
}

// Tagged starts a hashed or signed encoding, so that none can pass for another.
func Tagged(purpose string) []byte {
	return append(wire.AppendBytes(make([]byte, 0, 160), "sealmq/"+purpose), Format)
}

// Commitment is the preimage of CometBFT's app hash. A block that changes
// neither the log nor the state leaves it as it was.
type Commitment struct {
	Size  uint64 // records in the log
	Root  Hash   // RFC 6962 root over their leaves
	Time  Time   // ledger time of the last block that changed anything
	State Hash   // covers the IAVL tree and the changes not yet moved into it
}

// AppHash hashes the tag, size, root, time and state, in that order.
func (c Commitment) AppHash() Hash {
	b := append(wire.AppendUint(Tagged("app"), c.Size), c.Root[:]...)
	return sha256.Sum256(append(wire.AppendUint(b, c.Time), c.State[:]...))
}

// Block describes the log after one height. Its records are [First, Size).
type Block struct {
	Height uint64
	Time   Time
	First  uint64
	Size   uint64
	Root   Hash
}

// Hash hashes the tag, chain id, height, log size and root, in that order.
func (b Block) Hash(chainID string) Hash {
	buf := wire.AppendUint(wire.AppendBytes(Tagged("block"), chainID), b.Height)
	return sha256.Sum256(append(wire.AppendUint(buf, b.Size), b.Root[:]...))
}
