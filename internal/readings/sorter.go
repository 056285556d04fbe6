package readings

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// runBytes is how much is sorted in memory at a time.
const runBytes = 4 << 20

// scratch is a temporary file.
type scratch struct{ *os.File }

func newScratch() (*scratch, error) {
	f, err := os.CreateTemp("", "sealmq-readings-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a directory with room for the readings", err)
	}
	_ = os.Remove(f.Name()) // where the system allows this, not even a kill leaves the file behind
	return &scratch{f}, nil
}

func (s *scratch) discard() {
	_ = s.Close()
	_ = os.Remove(s.Name())
}

// sorter puts readings in time order by merging sorted runs from a temporary file.
type sorter struct {
	runBytes int
	encoded  []byte
	held     []heldReading

	spill *scratch
	runs  []*run
	size  int64

	count       int
	last        ledger.Time
	rose, fell  bool
	newestFirst bool // so of two rows with one time, the lower came first
}

type heldReading struct {
	time           ledger.Time
	line, from, to int
}

func (s *sorter) compare(timeA, timeB ledger.Time, lineA, lineB int) int {
	if s.newestFirst {
		lineA, lineB = lineB, lineA
	}
	return cmp.Or(cmp.Compare(timeA, timeB), cmp.Compare(lineA, lineB))
}

func (s *sorter) add(r *Reading) error {
	if s.count++; s.count > 1 {
		s.rose, s.fell = s.rose || r.Time > s.last, s.fell || r.Time < s.last
	}
	from := len(s.encoded)
	b := wire.AppendUint(wire.AppendUint(s.encoded, r.Line), r.Time)
	s.encoded = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(b, r.Topic), r.Member), r.Device), r.Payload)
	s.last, s.held = r.Time, append(s.held, heldReading{r.Time, r.Line, from, len(s.encoded)})
	if len(s.encoded) < s.runBytes {
		return nil
	}
	return s.writeRun()
}

func (s *sorter) writeRun() (err error) {
	if s.spill == nil {
		s.newestFirst = s.fell && !s.rose
		if s.spill, err = newScratch(); err != nil {
			return err
		}
	}
	slices.SortFunc(s.held, func(a, b heldReading) int { return s.compare(a.time, b.time, a.line, b.line) })
	out, start := bufio.NewWriterSize(s.spill, 64<<10), s.size
	for _, h := range s.held {
		n, _ := out.Write(append(binary.AppendUvarint(out.AvailableBuffer(), uint64(h.to-h.from)), s.encoded[h.from:h.to]...)) // Flush reports
		s.size += int64(n)
	}
	s.runs = append(s.runs, &run{source: bufio.NewReader(io.NewSectionReader(s.spill, start, s.size-start))})
	s.encoded, s.held = s.encoded[:0], s.held[:0]
	return out.Flush()
}

// run is a sorted stretch of the temporary file.
type run struct {
	source *bufio.Reader
	head   Reading
}

func (r *run) advance() error {
	size, err := binary.ReadUvarint(r.source)
	if err != nil {
		return err
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(r.source, encoded); err != nil {
		return err
	}
	in := wire.NewReader(encoded)
	r.head = Reading{Line: int(in.Uint()), Time: ledger.ReadTime(in), Topic: in.Text(), Member: in.Text(), Device: in.Text(), Payload: in.Bytes()}
	return in.Finish()
}

// each visits all that was added, in order.
func (s *sorter) each(visit func(*Reading) error) error {
	if err := s.writeRun(); err != nil {
		return err
	}
	var queue []*run // with the earliest head last
	enqueue := func(r *run) error {
		if err := r.advance(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(queue, r, func(a, b *run) int { return s.compare(b.head.Time, a.head.Time, b.head.Line, a.head.Line) })
		queue = slices.Insert(queue, at, r)
		return nil
	}
	for _, r := range s.runs {
		if err := enqueue(r); err != nil {
			return err
		}
	}
	for len(queue) > 0 {
		r := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		if err := visit(&r.head); err != nil {
			return err
		}
		if err := enqueue(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) discard() {
	if s.spill != nil {
		s.spill.discard()
	}
}
