package bench

import (
	"fmt"
	"math"
)

// window hands out the packet ids of a publisher's messages in flight, which may be acknowledged in any order.
type window struct {
	slots []slot // id n belongs to slot (n-1) % len(slots)
	free  []uint16
}

type slot struct {
	id     uint16
	awaits byte // the packet that comes next, or 0 if the slot is free
}

func newWindow(size int) window {
	w := window{slots: make([]slot, size), free: make([]uint16, size)}
	for i := range w.free {
		w.free[i] = uint16(size - i)
	}
	return w
}

func (w *window) slotOf(id uint16) *slot { return &w.slots[int(id-1)%len(w.slots)] }

// open takes a free id for a message whose first reply will be the given packet.
func (w *window) open(awaits byte) uint16 {
	last := len(w.free) - 1
	id := w.free[last]
	w.free = w.free[:last]
	*w.slotOf(id) = slot{id, awaits}
	return id
}

// acknowledge notes a reply, and reports whether it was its message's last.
func (w *window) acknowledge(reply byte, id uint16) (finished bool, err error) {
	s := w.slotOf(id)
	if s.id != id || s.awaits != reply {
		return false, fmt.Errorf("%w for packet id %d", errUnexpected(reply), id)
	}
	if reply == pubrec {
		s.awaits = pubcomp
		return false, nil
	}
	// Ids move through their whole range, as a stock client's do.
	next := int(id) + len(w.slots)
	if next > math.MaxUint16 {
		next = int(id-1)%len(w.slots) + 1
	}
	s.awaits, w.free = 0, append(w.free, uint16(next))
	return true, nil
}
