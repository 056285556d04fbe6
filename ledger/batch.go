package ledger

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/sealmq/sealmq/ledger/wire"
)

// Bounds that every validator enforces alike.
const (
	MaxMessageBytes = 8 << 20                 // properties and payload together
	MaxBatchBytes   = MaxMessageBytes + 1<<20 // a batch's entries, decompressed
	MaxBatchTxBytes = MaxBatchBytes + 64<<10  // a batch as it travels
	MaxBatchEntries = 1 << 14                 // entries in one batch
	MaxBlockBytes   = MaxBatchTxBytes + 1<<20 // a block as it travels
	MaxBlockLoad    = 16 << 20                // a block's entries, decompressed
	MaxBlockEntries = 1 << 16                 // entries in one block
	MaxBlockBatches = 1 << 10                 // batches in one block
)

// The first byte of a transaction is the format, and the second is one of these.
const (
	txStamp = 1
	txBatch = 2
)

// StampTx returns the transaction that opens a block with its proposer's clock reading.
func StampTx(now Time) []byte { return wire.AppendUint([]byte{Format, txStamp}, now) }

// ParseStamp returns the time in tx, if tx is a stamp.
func ParseStamp(tx []byte) (Time, bool) {
	r := wire.NewReader(tx)
	if r.Byte() != Format || r.Byte() != txStamp {
		return 0, false
	}
	stamp := ReadTime(r)
	return stamp, r.Finish() == nil
}

// BatchHeader places a batch in its node's sequence.
//
// Seq 0 opens a new epoch: Epoch then names the node's current one, and the seed
// serves as a nonce. The batches of the new epoch, Epoch+1, count from 1.
type BatchHeader struct {
	Node    string
	Epoch   uint64
	Seq     uint64
	Seed    Seed
	Entries int // how many entries it holds
	Bytes   int // their size, decompressed
}

// Batch is one node's signed, compressed run of entries: one transaction.
type Batch struct {
	BatchHeader
	ID         Hash // SHA-256 of Tx without its signature
	Tx         []byte
	compressed []byte
}

var (
	batchEncoder = sync.OnceValue(func() *zstd.Encoder {
		// The options are constants, so there is no error to handle.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return encoder
	})
	batchDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxBatchBytes))
		return decoder
	})
)

// SealBatch compresses and signs encoded entries. It sets header.Bytes itself.
func SealBatch(chainID string, key ed25519.PrivateKey, header BatchHeader, entries []byte) *Batch {
	header.Bytes = len(entries)
	tx := append(make([]byte, 0, 256+len(entries)/2), Format, txBatch)
	tx = wire.AppendUint(wire.AppendUint(wire.AppendBytes(tx, header.Node), header.Epoch), header.Seq)
	tx = wire.AppendUint(wire.AppendUint(append(tx, header.Seed[:]...), header.Entries), header.Bytes)
	start := len(tx)
	tx = batchEncoder().EncodeAll(entries, tx)
	batch := &Batch{BatchHeader: header, ID: sha256.Sum256(tx), compressed: tx[start:]}
	tx = append(tx, ed25519.Sign(key, batch.signedBytes(chainID))...)
	batch.Tx = tx
	return batch
}

// signedBytes are the tag, the chain id and the batch's ID, which covers its header and entries.
func (b *Batch) signedBytes(chainID string) []byte {
	return append(wire.AppendBytes(Tagged("batch"), chainID), b.ID[:]...)
}

// ParseBatch reads a transaction's header. It checks neither signature nor entries.
func ParseBatch(tx []byte) (*Batch, error) {
	if len(tx) > MaxBatchTxBytes {
		return nil, fmt.Errorf("batch of %d bytes exceeds the limit of %d", len(tx), MaxBatchTxBytes)
	}
	r := wire.NewReader(tx)
	if r.Byte() != Format || r.Byte() != txBatch {
		return nil, fmt.Errorf("not a batch of format %d", Format)
	}
	b := &Batch{Tx: tx}
	b.Node, b.Epoch, b.Seq = r.Text(), r.Uint(), r.Uint()
	copy(b.Seed[:], r.Fixed(len(b.Seed)))
	b.Entries, b.Bytes = int(r.UintUpTo(MaxBatchEntries)), int(r.UintUpTo(MaxBatchBytes))
	b.compressed = r.Fixed(r.Len() - ed25519.SignatureSize)
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("batch header: %w", err)
	}
	b.ID = sha256.Sum256(tx[:len(tx)-ed25519.SignatureSize])
	return b, nil
}

// SignedBy reports whether key signed the batch for this chain.
func (b *Batch) SignedBy(chainID string, key PublicKey) bool {
	return ed25519.Verify(key[:], b.signedBytes(chainID), b.Tx[len(b.Tx)-ed25519.SignatureSize:])
}

// Decompress returns the encoded entries, and never allocates more than the header declares.
func (b *Batch) Decompress() ([]byte, error) {
	// The slack lets the decoder use its fast, overshooting copies.
	entries, err := batchDecoder().DecodeAll(b.compressed, make([]byte, 0, b.Bytes+16))
	if err != nil || len(entries) != b.Bytes {
		return nil, errors.New("batch does not decompress to its declared size")
	}
	return entries, nil
}

// Turn is the point that a node's sequence of batches has reached on the chain.
type Turn struct {
	Epoch uint64
	Next  uint64 // the Seq that is due; 0 while the epoch is closed, when only an opening is
}

// After returns the turn that follows h, and whether h may be applied now.
func (t Turn) After(h *BatchHeader) (Turn, bool) {
	switch {
	case h.Epoch != t.Epoch:
		return t, false
	case h.Seq == 0:
		return Turn{Epoch: t.Epoch + 1, Next: 1}, true
	case h.Seq == t.Next:
		return Turn{Epoch: t.Epoch, Next: t.Next + 1}, true
	}
	return t, false
}

// Passed reports whether h can never be applied, being done already or void.
func (t Turn) Passed(h *BatchHeader) bool {
	return h.Epoch < t.Epoch || (h.Epoch == t.Epoch && h.Seq != 0 && (t.Next == 0 || h.Seq < t.Next))
}

// BlockLoad adds up the work that a block's batches declare.
type BlockLoad struct{ batches, entries, bytes int }

// Add counts h in, unless that would exceed a block's bounds.
func (l *BlockLoad) Add(h *BatchHeader) bool {
	next := BlockLoad{l.batches + 1, l.entries + h.Entries, l.bytes + h.Bytes}
	if next.batches > MaxBlockBatches || next.entries > MaxBlockEntries || next.bytes > MaxBlockLoad {
		return false
	}
	*l = next
	return true
}
