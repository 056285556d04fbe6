package ledger

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func testKey(n byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize))
}

func TestBatchRoundTrip(t *testing.T) {
	for name, entries := range map[string][]byte{
		"opening": nil, "small": []byte("entries"), "largest": make([]byte, MaxBatchBytes),
	} {
		t.Run(name, func(t *testing.T) {
			sealed := SealBatch("chain", testKey(1), BatchHeader{Node: "n", Epoch: 2, Seq: 3, Seed: Seed{4}, Entries: 5}, entries)
			parsed, err := ParseBatch(sealed.Tx)
			if err != nil {
				t.Fatal(err)
			}
			if parsed.BatchHeader != sealed.BatchHeader || parsed.ID != sealed.ID || !parsed.SignedBy("chain", PublicKeyOf(testKey(1))) {
				t.Errorf("parsed %+v with id %s, want %+v with %s, signed", parsed.BatchHeader, parsed.ID, sealed.BatchHeader, sealed.ID)
			}
			if got, err := parsed.Decompress(); err != nil || !bytes.Equal(got, entries) {
				t.Errorf("Decompress = %d bytes, %v, want the %d sealed", len(got), err, len(entries))
			}
		})
	}
}

func TestBatchSignature(t *testing.T) {
	key := PublicKeyOf(testKey(1))
	batch := SealBatch("x", testKey(1), BatchHeader{Node: "n", Epoch: 2, Seq: 3, Seed: Seed{0: 4, 15: 5}, Entries: 6}, []byte("entries"))
	unsigned, signature := batch.Tx[:len(batch.Tx)-ed25519.SignatureSize], batch.Tx[len(batch.Tx)-ed25519.SignatureSize:]
	if header := fromHex(t, "0102", "016e", "02", "03", "04000000000000000000000000000005", "06", "07"); !bytes.HasPrefix(unsigned, header) {
		t.Errorf("batch = %x, want it to start with %x", unsigned, header)
	}
	id := sha256.Sum256(unsigned)
	if !ed25519.Verify(key[:], append([]byte("\x0csealmq/batch\x01\x01x"), id[:]...), signature) {
		t.Error("the signed bytes have changed")
	}
	if batch.SignedBy("y", key) || batch.SignedBy("x", PublicKeyOf(testKey(2))) {
		t.Error("the signature holds for another chain or key")
	}
	for at := range batch.Tx {
		flipped := bytes.Clone(batch.Tx)
		flipped[at] ^= 1 << (at % 8)
		for what, tx := range map[string][]byte{"a bit flipped": flipped, "the end cut off": batch.Tx[:at]} {
			if parsed, err := ParseBatch(tx); err == nil && parsed.SignedBy("x", key) {
				t.Errorf("the signature holds with %s at byte %d", what, at)
			}
		}
	}
}

func TestParseBatchRefuses(t *testing.T) {
	sound := SealBatch("x", testKey(1), BatchHeader{}, nil).Tx
	for name, tx := range map[string][]byte{
		"nothing":          nil,
		"a stamp":          StampTx(1),
		"a newer format":   append([]byte{Format + 1}, sound[1:]...),
		"no signature":     sound[:ed25519.SignatureSize-1],
		"too long":         slices.Concat(sound, make([]byte, MaxBatchTxBytes)),
		"too many entries": SealBatch("x", testKey(1), BatchHeader{Entries: MaxBatchEntries + 1}, nil).Tx,
		"too many bytes":   SealBatch("x", testKey(1), BatchHeader{}, make([]byte, MaxBatchBytes+1)).Tx,
	} {
		if _, err := ParseBatch(tx); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestDecompressRefusesWithinBounds(t *testing.T) {
	compress := func(n int) []byte { return batchEncoder().EncodeAll(make([]byte, n), nil) }
	// A stream's frame does not state its size, so only decoding finds it out.
	var unsized bytes.Buffer
	stream, err := zstd.NewWriter(&unsized, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stream.Write(make([]byte, 8<<20)); err != nil || stream.Close() != nil {
		t.Fatal("could not compress a stream")
	}
	const declared = 1000
	for name, compressed := range map[string][]byte{
		"nothing":           nil,
		"not zstd":          []byte("plain text"),
		"one byte short":    compress(declared - 1),
		"one byte over":     compress(declared + 1),
		"bytes after it":    append(compress(declared), 0),
		"a bomb":            compress(8 << 20),
		"a bomb of no size": unsized.Bytes(),
		"a bomb of frames":  bytes.Repeat(compress(declared), 10_000),
	} {
		t.Run(name, func(t *testing.T) {
			batch := Batch{BatchHeader: BatchHeader{Bytes: declared}, compressed: compressed}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			entries, err := batch.Decompress()
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 2<<20 {
				t.Errorf("Decompress = %d bytes, %v, after allocating %d; want a cheap refusal", len(entries), err, allocated)
			}
		})
	}
}

func TestParseStamp(t *testing.T) {
	if got, ok := ParseStamp(StampTx(MaxTime)); !ok || got != MaxTime {
		t.Errorf("ParseStamp = %d, %v, want %d", got, ok, MaxTime)
	}
	for name, tx := range map[string][]byte{
		"nothing": nil, "a batch": {Format, txBatch, 1}, "no time": {Format, txStamp},
		"negative": StampTx(-1), "past year 9999": StampTx(MaxTime + 1), "bytes after it": append(StampTx(1), 0),
	} {
		if _, ok := ParseStamp(tx); ok {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestTurn(t *testing.T) {
	open, closed := Turn{Epoch: 2, Next: 5}, Turn{Epoch: 2}
	for _, tc := range []struct {
		name       string
		turn       Turn
		epoch, seq uint64
		want       Turn // the same turn if the batch is not applied
		passed     bool
	}{
		{"first opening", Turn{}, 0, 0, Turn{1, 1}, false},
		{"due", open, 2, 5, Turn{2, 6}, false},
		{"early", open, 2, 6, open, false},
		{"resent", open, 2, 4, open, true},
		{"opening", open, 2, 0, Turn{3, 1}, false},
		{"replayed opening", open, 1, 0, open, true},
		{"older epoch", open, 1, 5, open, true},
		{"epoch not yet open", open, 3, 1, open, false},
		{"closed epoch", closed, 2, 1, closed, true},
		{"reopening", closed, 2, 0, Turn{3, 1}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			header := &BatchHeader{Epoch: tc.epoch, Seq: tc.seq}
			got, applied := tc.turn.After(header)
			if got != tc.want || applied != (tc.want != tc.turn) || tc.turn.Passed(header) != tc.passed {
				t.Errorf("After = %+v, %v and Passed = %v, want %+v and %v", got, applied, tc.turn.Passed(header), tc.want, tc.passed)
			}
			if applied && !got.Passed(header) {
				t.Error("an applied batch has not passed")
			}
		})
	}
}

func TestBlockLoad(t *testing.T) {
	for _, tc := range []struct {
		name   string
		header BatchHeader
		fit    int
	}{
		{"batches", BatchHeader{}, MaxBlockBatches},
		{"entries", BatchHeader{Entries: MaxBlockEntries / 4}, 4},
		{"bytes", BatchHeader{Bytes: MaxBlockLoad / 2}, 2},
	} {
		var load BlockLoad
		fit := 0
		for fit <= tc.fit && load.Add(&tc.header) {
			fit++
		}
		if fit != tc.fit || load.batches != fit {
			t.Errorf("%s: %d batches fit and %d are counted, want %d", tc.name, fit, load.batches, tc.fit)
		}
	}
}
