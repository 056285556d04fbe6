package store

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/sealmq/sealmq/ledger/wire"
)

// page is a stretch of the log that is indexed as one. A row is a record's place in it.
//
// On disk each field's terms are sorted and cut into chunks, keyed by their last term.
// An entry of a chunk is
//
//	bytes shared with the term before ‖ the rest of the term ‖ postings
//
// and postings are runs of rows: twice the gap before the run, plus 1 if its length follows.
type page struct {
	first uint64
	rows  int
}

func (p page) end() uint64 { return p.first + uint64(p.rows) }

func (p page) fieldKey(f field) string {
	return numberedKey(termTable, p.first) + string([]byte{byte(f)})
}

func (p page) damaged(cause error) error {
	return damaged(fmt.Sprintf("the index from record %d", p.first), cause)
}

// lastPage returns the last saved page that starts at or before index, or the zero page.
func (db *database) lastPage(index uint64) (page, error) {
	first, value, err := db.floor(pageTable, index)
	if value == nil || err != nil {
		return page{}, err
	}
	r := wire.NewReader(value)
	p := page{first: first, rows: int(r.UintUpTo(1 << 16))}
	if err := r.Finish(); err != nil {
		return page{}, p.damaged(err)
	}
	return p, nil
}

// encode returns the writes that save a page.
func (p page) encode(columns *[fieldCount]column, chunkBytes int) map[string][]byte {
	writes := map[string][]byte{numberedKey(pageTable, p.first): wire.AppendUint(nil, p.rows)}
	for f := range fieldCount {
		var chunk, postings []byte
		var last string
		columns[f].invert(func(term string, rows []uint16) {
			if len(chunk) >= chunkBytes {
				writes[p.fieldKey(f)+last] = chunk
				chunk, last = make([]byte, 0, chunkBytes+chunkBytes/8), ""
			}
			shared := 0
			for shared < min(len(last), len(term)) && last[shared] == term[shared] {
				shared++
			}
			postings = appendPostings(postings[:0], rows)
			chunk, last = wire.AppendBytes(wire.AppendBytes(wire.AppendUint(chunk, shared), term[shared:]), postings), term
		})
		writes[p.fieldKey(f)+last] = chunk
	}
	return writes
}

func appendPostings(b []byte, rows []uint16) []byte {
	for next := 0; len(rows) > 0; {
		start, length := int(rows[0]), 1
		for length < len(rows) && int(rows[length]) == start+length {
			length++
		}
		if gap := 2 * (start - next); length == 1 {
			b = wire.AppendUint(b, gap)
		} else {
			b = wire.AppendUint(wire.AppendUint(b, gap+1), length)
		}
		next, rows = start+length, rows[length:]
	}
	return b
}

func (p page) markPostings(postings []byte, set rowSet) error {
	r := wire.NewReader(postings)
	for row := 0; r.Len() > 0; {
		gap, length := int(r.UintUpTo(2*uint64(p.rows))), 1
		if gap&1 != 0 {
			length = int(r.UintUpTo(uint64(p.rows)))
		}
		if row += gap / 2; row+length > p.rows {
			return wire.ErrMalformed
		}
		for end := row + length; row < end; row++ {
			set.add(row)
		}
	}
	return r.Err()
}

// mark adds the rows of a saved page that meet a condition to a set, and returns how many terms it tried.
func (p page) mark(db *database, want *condition, set rowSet) (tried int, err error) {
	key := p.fieldKey(want.field)
	iter, err := db.withPrefix(key)
	if err != nil {
		return 0, err
	}
	defer iter.Close()
	var buffer []byte
	for iter.SeekGE([]byte(key + want.prefix)); iter.Valid(); iter.Next() {
		r := wire.NewReader(iter.Value())
		for ; r.Len() > 0; tried++ {
			buffer = append(buffer[:r.UintUpTo(uint64(len(buffer)))], r.Bytes()...)
			term, postings := unsafe.String(unsafe.SliceData(buffer), len(buffer)), r.Bytes()
			if want.meets(term) && p.markPostings(postings, set) != nil {
				r.Fail()
			}
			if r.Err() != nil {
				return tried, p.damaged(r.Err())
			}
			if want.passed(term) {
				return tried, nil
			}
		}
	}
	return tried, iter.Error()
}

// rowSet has a bit for each row of a page.
type rowSet []uint64

func newRowSet(rows int) rowSet { return make(rowSet, (rows+63)/64) }

func (s rowSet) add(row int) { s[row/64] |= 1 << (row % 64) }

// intersect drops the rows that other lacks.
func (s rowSet) intersect(other rowSet) {
	for i := range s {
		s[i] &= other[i]
	}
}

func (s rowSet) empty() bool {
	for _, word := range s {
		if word != 0 {
			return false
		}
	}
	return true
}

func (s rowSet) list() (rows []uint16) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, uint16(64*i+bits.TrailingZeros64(word)))
		}
	}
	return rows
}
