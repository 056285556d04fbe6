// Package agenda orders things by the ledger time at which they are due.
package agenda

import (
	"container/heap"

	"github.com/sealmq/sealmq/ledger"
)

// Never is the due time of what is not on an agenda.
const Never = ledger.MaxTime

// Slot is an item's place on one agenda. The zero Slot is on none.
type Slot struct {
	due      ledger.Time
	position int // from 1
}

// Agenda breaks ties by comparing items, so its order does not depend on how it was filled.
type Agenda[T any] struct{ queue queue[T] }

// New returns an empty agenda.
func New[T any](compare func(a, b T) int) *Agenda[T] { return &Agenda[T]{queue[T]{compare: compare}} }

// Schedule makes item due at the given time, or with Never takes it off. The slot must be the item's own.
func (a *Agenda[T]) Schedule(item T, slot *Slot, due ledger.Time) {
	switch {
	case slot.position == 0 && due < Never:
		slot.due = due
		heap.Push(&a.queue, entry[T]{item, slot})
	case slot.position == 0:
	case due >= Never:
		heap.Remove(&a.queue, slot.position-1)
	case due != slot.due:
		slot.due = due
		heap.Fix(&a.queue, slot.position-1)
	}
}

// Next returns the item that is due first, and when; Never if there is none.
func (a *Agenda[T]) Next() (item T, due ledger.Time) {
	if len(a.queue.entries) == 0 {
		return item, Never
	}
	return a.queue.entries[0].item, a.queue.entries[0].slot.due
}

type entry[T any] struct {
	item T
	slot *Slot
}

// queue implements heap.Interface.
type queue[T any] struct {
	entries []entry[T]
	compare func(a, b T) int
}

func (q *queue[T]) Len() int { return len(q.entries) }

func (q *queue[T]) Less(i, j int) bool {
	a, b := &q.entries[i], &q.entries[j]
	return a.slot.due < b.slot.due || (a.slot.due == b.slot.due && q.compare(a.item, b.item) < 0)
}

func (q *queue[T]) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
	q.entries[i].slot.position, q.entries[j].slot.position = i+1, j+1
}

func (q *queue[T]) Push(x any) {
	e := x.(entry[T])
	q.entries = append(q.entries, e)
	e.slot.position = len(q.entries)
}

func (q *queue[T]) Pop() any {
	last := len(q.entries) - 1
	q.entries[last].slot.position = 0
	q.entries[last], q.entries = entry[T]{}, q.entries[:last]
	return nil
}
