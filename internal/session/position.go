package session

import (
	"cmp"
	"math"

	"github.com/sealmq/sealmq/ledger/agenda"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Position orders everything that a session is to receive, the same way on every node.
//
// At each index of the log come first the preludes of the subscriptions that start
// there, and then the deliveries of the record itself.
type Position struct {
	Index uint64
	Step  uint32 // the serial of a prelude's subscription, or stepLive
	// Item is twice a number, plus 1 for a notice. In a prelude the number is the record's
	// index. Otherwise it is the serial of a shared subscription, or 0 for all ordinary ones.
	Item uint64
}

const stepLive = math.MaxUint32

func item(number uint64, notice bool) uint64 {
	if notice {
		return 2*number + 1
	}
	return 2 * number
}

// Compare orders positions.
func (p Position) Compare(q Position) int {
	if p.Index != q.Index {
		return cmp.Compare(p.Index, q.Index)
	}
	return cmp.Or(cmp.Compare(p.Step, q.Step), cmp.Compare(p.Item, q.Item))
}

func (p Position) before(q Position) bool { return p.Compare(q) < 0 }

func later(p, q Position) Position {
	if p.before(q) {
		return q
	}
	return p
}

func (p *Position) append(b []byte) []byte {
	// Adding 1 wraps the usual step to 0, which takes one byte.
	return wire.AppendUint(wire.AppendUint(wire.AppendUint(b, p.Index), p.Step+1), p.Item)
}

func (p *Position) read(r *wire.Reader) {
	p.Index, p.Step, p.Item = r.Uint(), readUint32(r)-1, r.Uint()
}

// Progress is how far a client has acknowledged its session's messages.
type Progress struct {
	Cursor    Position   // everything before it is done
	Done      []Position // done out of turn, in ascending order
	Releasing []uint16   // QoS 2 packet ids between PUBREC and PUBCOMP, in PUBREC order
}

func (p *Progress) append(b []byte) []byte {
	return appendIDs(wire.AppendList(p.Cursor.append(b), p.Done, (*Position).append), p.Releasing)
}

func (p *Progress) read(r *wire.Reader) {
	p.Cursor.read(r)
	p.Done = wire.ReadList(r, math.MaxUint16, (*Position).read)
	p.Releasing = readIDs(r)
}

func appendIDs(b []byte, ids []uint16) []byte {
	return wire.AppendList(b, ids, func(id *uint16, b []byte) []byte { return wire.AppendUint(b, *id) })
}

func readIDs(r *wire.Reader) []uint16 {
	return wire.ReadList(r, math.MaxUint16, func(id *uint16, r *wire.Reader) { *id = uint16(r.UintUpTo(math.MaxUint16)) })
}

func readUint32(r *wire.Reader) uint32 { return uint32(r.UintUpTo(math.MaxUint32)) }

const never = agenda.Never
