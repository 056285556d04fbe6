package store

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/klauspost/compress/zstd"

	"github.com/sealmq/sealmq/ledger"
)

// maxOpenSegments bounds the files kept open for reading. Opening one costs a quarter of reading a record.
const maxOpenSegments = 32

// archive reads saved records from the segments. Its cache is apart from the tail,
// so a reader that is far behind takes nothing from those that are up to date.
type archive struct {
	dir          string
	db           *database
	decompressor *zstd.Decoder
	decoders     sync.Pool
	files        *lru.Cache[uint64, *os.File]
	limit        int

	mu     sync.Mutex
	frames *simplelru.LRU[uint64, decodedFrame] // by first index
	bytes  int
}

type decodedFrame struct {
	records []ledger.Record
	bytes   int
}

func newArchive(dir string, db *database, limit int) (a *archive, err error) {
	a = &archive{dir: dir, db: db, limit: limit}
	a.decoders.New = func() any { return new(frameDecoder) }
	// DecodeAll starts no goroutine, so the decoder needs no closing.
	if a.decompressor, err = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(ledger.MaxBlockLoad)); err != nil {
		return nil, err
	}
	if a.files, err = lru.NewWithEvict(maxOpenSegments, func(_ uint64, file *os.File) { _ = file.Close() }); err != nil {
		return nil, err
	}
	a.frames, err = simplelru.NewLRU(math.MaxInt, func(_ uint64, evicted decodedFrame) { a.bytes -= evicted.bytes })
	return a, err
}

// read returns the records from a saved index to the end of its frame, and caches the frame.
func (a *archive) read(index uint64) ([]ledger.Record, error) {
	location, err := a.locate(index)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	frame, cached := a.frames.Get(location.first)
	a.mu.Unlock()
	if !cached || !run(frame.records).holds(index) {
		if frame.records, err = decode(a, location, index, (*frameDecoder).all); err != nil {
			return nil, err
		}
		frame.bytes = memoryOf(frame.records)
		a.remember(location.first, frame)
	}
	return frame.records[index-location.first:], nil
}

// frame returns all the records of the frame that holds a saved index. Like record it
// leaves the cache alone, so that a search takes nothing from a subscriber that is behind.
func (a *archive) frame(index uint64) (run, error) {
	location, err := a.locate(index)
	if err != nil {
		return nil, err
	}
	return decode(a, location, index, (*frameDecoder).all)
}

func (a *archive) record(index uint64) (*ledger.Record, error) {
	location, err := a.locate(index)
	if err != nil {
		return nil, err
	}
	return decode(a, location, index, func(d *frameDecoder) (*ledger.Record, error) { return d.one(index) })
}

// locate finds the last frame that starts at or before index.
func (a *archive) locate(index uint64) (frameLocation, error) {
	first, value, err := a.db.floor(frameTable, index)
	if err != nil {
		return frameLocation{}, err
	}
	location, err := decodeLocation(first, value)
	if err != nil {
		return frameLocation{}, damaged("the frame index", fmt.Errorf("no frame holds record %d", index))
	}
	return location, nil
}

// decode opens the frame at location, which must hold index, and returns what pick takes from it.
func decode[T any](a *archive, location frameLocation, index uint64, pick func(*frameDecoder) (T, error)) (none T, err error) {
	d := a.decoders.Get().(*frameDecoder)
	defer a.decoders.Put(d)
	d.stored = slices.Grow(d.stored[:0], int(location.length))[:location.length]
	n, err := a.readAt(d.stored, location)
	if err != nil && !errors.Is(err, io.EOF) {
		return none, err
	}
	d.stored = d.stored[:n] // a frame that is cut off fails its checksum
	if err = d.open(a.decompressor); err == nil && (d.first != location.first || index-d.first >= d.count) {
		err = fmt.Errorf("it does not hold record %d", index)
	}
	var picked T
	if err == nil {
		picked, err = pick(d)
	}
	if err != nil {
		return none, damaged(fmt.Sprintf("the frame at byte %d of %s", location.offset, segmentPath(a.dir, location.segment)), err)
	}
	return picked, nil
}

func (a *archive) readAt(b []byte, location frameLocation) (int, error) {
	if file, ok := a.files.Get(location.segment); ok {
		// Another reader may have had it closed since.
		if n, err := file.ReadAt(b, location.offset); !errors.Is(err, os.ErrClosed) {
			return n, err
		}
	}
	file, err := os.Open(segmentPath(a.dir, location.segment))
	if err != nil {
		return 0, err
	}
	n, err := file.ReadAt(b, location.offset)
	if already, _ := a.files.ContainsOrAdd(location.segment, file); already {
		_ = file.Close()
	}
	return n, err
}

func (a *archive) close() { a.files.Purge() }

func (a *archive) remember(first uint64, frame decodedFrame) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.frames.Contains(first) {
		return
	}
	a.frames.Add(first, frame)
	a.bytes += frame.bytes
	for a.bytes > a.limit && a.frames.Len() > 1 {
		a.frames.RemoveOldest()
	}
}
