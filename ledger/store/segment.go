package store

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// A segment is a file of frames and nothing else, named after the index of its first record.
const segmentSuffix = ".seg"

func segmentPath(dir string, first uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%020d%s", first, segmentSuffix))
}

func listSegments(dir string) ([]uint64, error) {
	files, err := os.ReadDir(dir)
	var segments []uint64
	for _, file := range files {
		digits, isSegment := strings.CutSuffix(file.Name(), segmentSuffix)
		if first, err := strconv.ParseUint(digits, 10, 64); isSegment && err == nil {
			segments = append(segments, first)
		}
	}
	return segments, err
}

func syncDir(path string) error {
	dir, err := vfs.Default.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// frameLocation is an entry of the frame index.
type frameLocation struct {
	first          uint64 // index of the frame's first record
	segment        uint64
	offset, length int64
}

func (l frameLocation) encode() []byte {
	return wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, l.first-l.segment), l.offset), l.length)
}

func decodeLocation(first uint64, value []byte) (frameLocation, error) {
	r := wire.NewReader(value)
	l := frameLocation{first: first, segment: first - r.Uint(), offset: int64(r.Uint()), length: int64(r.Uint())}
	return l, r.Finish()
}

// segmentWriter appends records to the last segment. Only the checkpointer uses it.
type segmentWriter struct {
	dir    string
	limits limits
	frame  *frameEncoder

	file     *os.File      // nil until the first frame
	buffer   *bufio.Writer // over file
	segment  uint64
	size     int64
	unsynced []frameLocation
}

// openSegments cuts off all that follows the last indexed frame, which is the zero
// location in an empty log, and gets ready to append after it.
func openSegments(dir string, last frameLocation, limits limits) (*segmentWriter, error) {
	encoder, err := newFrameEncoder()
	if err != nil {
		return nil, err
	}
	w := &segmentWriter{dir: dir, limits: limits, frame: encoder, segment: last.segment, size: last.offset + last.length}
	w.buffer = bufio.NewWriterSize(nil, 256<<10)
	segments, err := listSegments(dir)
	if err != nil {
		return nil, err
	}
	for _, first := range segments {
		if first > last.segment || w.size == 0 {
			if err := os.Remove(segmentPath(dir, first)); err != nil {
				return nil, err
			}
		}
	}
	// Were a removed segment to return after a power cut, it could overlap those written since.
	if err := syncDir(dir); err != nil || w.size == 0 {
		return w, err
	}
	path := segmentPath(dir, last.segment)
	info, err := os.Stat(path)
	if err != nil {
		return nil, damaged("the log", err)
	}
	if info.Size() < w.size {
		return nil, damaged(path, fmt.Errorf("it has %d bytes of the %d that were written", info.Size(), w.size))
	}
	if err := os.Truncate(path, w.size); err != nil {
		return nil, err
	}
	w.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	w.buffer.Reset(w.file)
	return w, err
}

func (w *segmentWriter) append(records []ledger.Record) error {
	for i := range records {
		r := &records[i]
		large := w.limits.isLarge(r)
		if large && w.frame.count > 0 {
			if err := w.writeFrame(); err != nil {
				return err
			}
		}
		w.frame.add(r)
		if large || (r.Index+1)%w.limits.frameRecords == 0 || w.frame.size() >= w.limits.frameBytes {
			if err := w.writeFrame(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *segmentWriter) writeFrame() error {
	first := w.frame.first
	if w.file == nil || w.size >= w.limits.segmentBytes {
		if err := w.startSegment(first); err != nil {
			return err
		}
	}
	frame := w.frame.finish()
	if _, err := w.buffer.Write(frame); err != nil {
		return err
	}
	w.unsynced = append(w.unsynced, frameLocation{first: first, segment: w.segment, offset: w.size, length: int64(len(frame))})
	w.size += int64(len(frame))
	return nil
}

func (w *segmentWriter) startSegment(first uint64) (err error) {
	if w.file != nil {
		if err := errors.Join(w.buffer.Flush(), w.file.Sync(), w.close()); err != nil {
			return err
		}
	}
	if w.file, err = os.OpenFile(segmentPath(w.dir, first), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	w.segment, w.size = first, 0
	w.buffer.Reset(w.file)
	return syncDir(w.dir)
}

// sync makes all appended records durable, and returns the frames written since the last call.
func (w *segmentWriter) sync() ([]frameLocation, error) {
	if w.frame.count > 0 {
		if err := w.writeFrame(); err != nil {
			return nil, err
		}
	}
	frames := w.unsynced
	if len(frames) == 0 {
		return nil, nil
	}
	w.unsynced = nil
	return frames, errors.Join(w.buffer.Flush(), w.file.Sync())
}

func (w *segmentWriter) close() error {
	file := w.file
	if file == nil {
		return nil
	}
	w.file = nil
	return file.Close()
}
