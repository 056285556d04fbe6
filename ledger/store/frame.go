package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"github.com/klauspost/compress/zstd"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// A frame holds consecutive records and can be read by itself:
//
//	CRC-32C of the rest ‖ format ‖ first index ‖ count ‖ length ‖ zstd(length ‖ fields ‖ payloads)
//
// Payloads lie together because they resemble each other, and not the fields.
// A record's fields start with these flags; what they leave out is as in the record before.
const (
	newTopic  = 1 << iota // else only the step in Seq follows
	newDevice             // client id
	newClass              // kind, verdict and QoS
	newChecks
	isRetained
	hasReplaces
	hasProperties
	newBlock  // height and time
	newOrigin // node and member
	newSeed
	ownSalt  // the salt itself follows, in place of the step in its number
	allFlags = 1<<iota - 1
)

const checksumBytes = 4

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// frameEncoder builds one frame after another in the same buffers.
type frameEncoder struct {
	first uint64
	count int

	previous           ledger.Record
	seed               *ledger.Seed
	saltNumber         uint32
	checks, lastChecks []byte
	fields, payloads   []byte
	raw, packed, frame []byte
	compressor         *zstd.Encoder
}

func newFrameEncoder() (*frameEncoder, error) {
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	return &frameEncoder{compressor: compressor}, err
}

func (e *frameEncoder) size() int { return len(e.fields) + len(e.payloads) }

func flagIf(condition bool, flag uint64) uint64 {
	if condition {
		return flag
	}
	return 0
}

func (e *frameEncoder) add(r *ledger.Record) {
	if e.count == 0 {
		e.first = r.Index
	}
	e.count++
	previous, seed := &e.previous, r.SaltSource.Seed
	e.checks = ledger.AppendChecks(e.checks[:0], r.Checks)
	flags := flagIf(r.Topic != previous.Topic, newTopic) |
		flagIf(r.Device != previous.Device, newDevice) |
		flagIf(r.Kind != previous.Kind || r.Verdict != previous.Verdict || r.QoS != previous.QoS, newClass) |
		flagIf(!bytes.Equal(e.checks, e.lastChecks), newChecks) |
		flagIf(r.Retain, isRetained) |
		flagIf(r.Replaces != 0, hasReplaces) |
		flagIf(r.Properties != nil, hasProperties) |
		flagIf(r.Height != previous.Height || r.Time != previous.Time, newBlock) |
		flagIf(r.Node != previous.Node || r.Member != previous.Member, newOrigin) |
		flagIf(seed != nil && (e.seed == nil || *seed != *e.seed), newSeed) |
		flagIf(seed == nil, ownSalt)

	b := wire.AppendUint(e.fields, flags)
	if flags&newTopic != 0 {
		b = wire.AppendBytes(b, r.Topic)
		previous.Seq = 0
	}
	if flags&newDevice != 0 {
		b = wire.AppendBytes(b, r.Device)
	}
	if flags&newClass != 0 {
		b = append(b, byte(r.Kind), byte(r.Verdict), r.QoS)
	}
	if flags&newChecks != 0 {
		b = append(b, e.checks...)
		e.checks, e.lastChecks = e.lastChecks, e.checks
	}
	if flags&hasProperties != 0 {
		b = r.Properties.Append(b)
	}
	if flags&newBlock != 0 {
		b = appendStep(appendStep(b, previous.Height, r.Height), previous.Time, r.Time)
	}
	if flags&newOrigin != 0 {
		b = wire.AppendBytes(wire.AppendBytes(b, r.Node), r.Member)
	}
	if flags&newSeed != 0 {
		b = append(b, seed[:]...)
		e.seed, e.saltNumber = seed, 0
	}
	if flags&ownSalt != 0 {
		b = append(b, r.Salt[:]...)
	} else {
		b = appendStep(b, e.saltNumber, r.SaltSource.N)
		e.saltNumber = r.SaltSource.N
	}
	if flags&hasReplaces != 0 {
		b = appendStep(b, r.Index, r.Replaces)
	}
	b = appendStep(b, previous.Seq, r.Seq)
	b = appendStep(b, previous.Received, r.Received)
	e.fields = wire.AppendUint(b, len(r.Payload))
	e.payloads = append(e.payloads, r.Payload...)
	e.previous = *r
}

// finish returns the frame, which is valid until the next call, and starts a new one.
func (e *frameEncoder) finish() []byte {
	e.raw = append(wire.AppendBytes(e.raw[:0], e.fields), e.payloads...)
	e.packed = e.compressor.EncodeAll(e.raw, e.packed[:0])
	frame := append(append(e.frame[:0], make([]byte, checksumBytes)...), format)
	frame = wire.AppendBytes(wire.AppendUint(wire.AppendUint(frame, e.first), e.count), e.packed)
	binary.BigEndian.PutUint32(frame, checksum(frame[checksumBytes:]))
	*e = frameEncoder{
		compressor: e.compressor, checks: e.checks, lastChecks: e.lastChecks[:0],
		fields: e.fields[:0], payloads: e.payloads[:0], raw: e.raw, packed: e.packed, frame: frame,
	}
	return frame
}

// frameDecoder reads one frame after another in the same buffers.
type frameDecoder struct {
	stored, raw []byte

	first, count     uint64
	fields, payloads wire.Reader
	source           ledger.SaltSource
	salts            ledger.Salts
	saltsOf          *ledger.Seed
}

// open checks and decompresses the stored frame.
func (d *frameDecoder) open(decompressor *zstd.Decoder) (err error) {
	frame := d.stored
	if len(frame) < checksumBytes || binary.BigEndian.Uint32(frame) != checksum(frame[checksumBytes:]) {
		return errors.New("its checksum does not match")
	}
	header := wire.NewReader(frame[checksumBytes:])
	if found := header.Byte(); found != format {
		return otherFormat("it", found)
	}
	d.first, d.count = header.Uint(), header.UintUpTo(math.MaxUint16)
	packed := header.Bytes()
	if err := header.Finish(); err != nil {
		return err
	}
	d.raw, err = decompressor.DecodeAll(packed, d.raw[:0])
	return err
}

func (d *frameDecoder) begin(raw []byte) {
	d.payloads = *wire.NewReader(raw)
	d.fields, d.source = *wire.NewReader(d.payloads.Bytes()), ledger.SaltSource{}
}

// all returns the records of the open frame, in memory of their own.
func (d *frameDecoder) all() ([]ledger.Record, error) {
	d.begin(bytes.Clone(d.raw))
	records := make([]ledger.Record, d.count)
	for i := range records {
		if i > 0 {
			records[i] = records[i-1]
		}
		records[i].Index = d.first + uint64(i)
		d.read(&records[i])
		d.fillSalt(&records[i])
	}
	return records, cmp.Or(d.fields.Finish(), d.payloads.Finish())
}

// one returns a single record of the open frame, which keeps none of the others alive.
func (d *frameDecoder) one(index uint64) (*ledger.Record, error) {
	d.begin(d.raw)
	r := &ledger.Record{}
	for i := d.first; i <= index; i++ {
		r.Index = i
		d.read(r)
	}
	d.fillSalt(r)
	r.Header, r.Body = ledger.ReadHeader(wire.NewReader(r.Header.Append(nil))), r.Clone()
	return r, cmp.Or(d.fields.Err(), d.payloads.Err())
}

func (d *frameDecoder) fillSalt(r *ledger.Record) {
	seed := r.SaltSource.Seed
	if seed == nil {
		return
	}
	if seed != d.saltsOf {
		d.salts, d.saltsOf = seed.Salts(), seed
	}
	d.salts.Fill(&r.Salt, r.SaltSource.N)
}

// read turns r, a copy of the record before but for its index, into the next record.
// A salt that derives from a seed is left to fillSalt.
func (d *frameDecoder) read(r *ledger.Record) {
	in := &d.fields
	flags := in.UintUpTo(allFlags)
	r.Retain, r.Properties, r.Replaces = flags&isRetained != 0, nil, 0
	if flags&newTopic != 0 {
		r.Topic, r.Seq = in.Text(), 0
	}
	if flags&newDevice != 0 {
		r.Device = in.Text()
	}
	if flags&newClass != 0 {
		r.Kind, r.Verdict, r.QoS = ledger.Kind(in.Byte()), ledger.Verdict(in.Byte()), in.Byte()
	}
	if flags&newChecks != 0 {
		r.Checks = ledger.ReadChecks(in)
	}
	if flags&hasProperties != 0 {
		r.Properties = ledger.ReadProperties(in)
	}
	if flags&newBlock != 0 {
		r.Height, r.Time = readStep(in, r.Height), readStep(in, r.Time)
	}
	if flags&newOrigin != 0 {
		r.Node, r.Member = in.Text(), in.Text()
	}
	if flags&newSeed != 0 {
		seed := new(ledger.Seed)
		copy(seed[:], in.Fixed(len(seed)))
		d.source = ledger.SaltSource{Seed: seed}
	}
	switch {
	case flags&ownSalt != 0:
		r.SaltSource = ledger.SaltSource{}
		copy(r.Salt[:], in.Fixed(len(r.Salt)))
	case d.source.Seed == nil:
		in.Fail()
	default:
		d.source.N = readStep(in, d.source.N)
		r.SaltSource = d.source
	}
	if flags&hasReplaces != 0 {
		r.Replaces = readStep(in, r.Index)
	}
	r.Seq, r.Received = readStep(in, r.Seq), readStep(in, r.Received)
	r.Payload = d.payloads.Fixed(int(in.UintUpTo(uint64(d.payloads.Len()))))
}

// appendStep appends to − from in zigzag form, which is short if they are close.
func appendStep[T ~uint32 | ~uint64 | ~int64](b []byte, from, to T) []byte {
	return binary.AppendVarint(b, int64(to)-int64(from))
}

func readStep[T ~uint32 | ~uint64 | ~int64](r *wire.Reader, from T) T {
	zigzag := r.Uint()
	return from + T(zigzag>>1^-(zigzag&1))
}
