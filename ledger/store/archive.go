package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/klauspost/compress/zstd"

	"github.com/sealmq/sealmq/ledger"
)

// archive reads saved records from the segments. Its cache is apart from the tail,
// so a reader that is far behind takes nothing from those that are up to date.
type archive struct {
	dir          string
	db           *database
	decompressor *zstd.Decoder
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
	// DecodeAll starts no goroutine, so the decoder needs no closing.
	if a.decompressor, err = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(ledger.MaxBlockLoad)); err != nil {
		return nil, err
	}
	a.frames, err = simplelru.NewLRU(math.MaxInt, func(_ uint64, evicted decodedFrame) { a.bytes -= evicted.bytes })
	return a, err
}

// read returns the records from a saved index to the end of its frame.
func (a *archive) read(index uint64) ([]ledger.Record, error) {
	location, err := a.locate(index)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	frame, cached := a.frames.Get(location.first)
	a.mu.Unlock()
	if !cached {
		if frame, err = a.load(location); err != nil {
			return nil, err
		}
		a.remember(location.first, frame)
	}
	if index-location.first >= uint64(len(frame.records)) {
		return nil, damaged("the frame index", fmt.Errorf("no frame holds record %d", index))
	}
	return frame.records[index-location.first:], nil
}

// locate finds the last frame that starts at or before index.
func (a *archive) locate(index uint64) (frameLocation, error) {
	iter, err := a.db.withPrefix(frameTable)
	if err != nil {
		return frameLocation{}, err
	}
	defer iter.Close()
	if !iter.SeekLT([]byte(numberedKey(frameTable, index+1))) {
		if err := iter.Error(); err != nil {
			return frameLocation{}, err
		}
		return frameLocation{}, damaged("the frame index", fmt.Errorf("no frame holds record %d", index))
	}
	location, err := decodeLocation(binary.BigEndian.Uint64(iter.Key()[len(frameTable):]), iter.Value())
	if err != nil {
		return frameLocation{}, damaged("the frame index", err)
	}
	return location, nil
}

func (a *archive) load(location frameLocation) (decodedFrame, error) {
	path := segmentPath(a.dir, location.segment)
	file, err := os.Open(path)
	if err != nil {
		return decodedFrame{}, err
	}
	defer file.Close()
	// A frame that is cut off fails its checksum.
	stored := make([]byte, location.length)
	n, err := file.ReadAt(stored, location.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return decodedFrame{}, err
	}
	records, bytes, err := decodeFrame(stored[:n], a.decompressor)
	if err == nil && (len(records) == 0 || records[0].Index != location.first) {
		err = fmt.Errorf("it does not start with record %d", location.first)
	}
	if err != nil {
		return decodedFrame{}, damaged(fmt.Sprintf("the frame at byte %d of %s", location.offset, path), err)
	}
	return decodedFrame{records, bytes}, nil
}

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
