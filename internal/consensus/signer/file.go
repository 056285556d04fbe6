package signer

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sealmq/sealmq/internal/durable"
)

const (
	format = 1
	// Each of the two slots has a disk page to itself, so a torn write cannot reach the other.
	slotBytes = 4096
)

// record describes one signature.
type record struct {
	At      position
	Seconds int64 // its timestamp
	Nanos   int32
	Digest  [sha256.Size]byte // of the signed bytes
}

// slot is a record as stored, little-endian.
type slot struct {
	Format   uint8
	Record   record
	Checksum uint32 // CRC-32 of the slot with this field zero
}

func (s slot) bytes() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, s) // cannot fail: the size is fixed
	return b
}

func slotOf(r record) slot {
	s := slot{Format: format, Record: r}
	s.Checksum = crc32.ChecksumIEEE(s.bytes())
	return s
}

// stateFile overwrites its two slots in turn. Its size never changes, so a save is one data sync.
type stateFile struct {
	vfs.File
	last record
	next int // the slot that does not hold last
}

func openStateFile(path string) (*stateFile, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = make([]byte, 2*slotBytes)
		copy(data, slotOf(record{}).bytes())
		err = durable.WriteFile(path, data)
	}
	if err != nil {
		return nil, err
	}
	f := &stateFile{}
	if !f.load(data) {
		return nil, fmt.Errorf("it is damaged or not of format %d; without it this validator could sign twice, "+
			"so remove it only once the other nodes have committed further blocks", format)
	}
	f.File, err = vfs.Default.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	return f, err
}

// load takes the later of the intact slots, and reports whether there is one.
func (f *stateFile) load(data []byte) (found bool) {
	if len(data) != 2*slotBytes {
		return false
	}
	for i := range 2 {
		var s slot
		if _, err := binary.Decode(data[i*slotBytes:], binary.LittleEndian, &s); err != nil || s != slotOf(s.Record) {
			continue
		}
		if !found || s.Record.At.compare(f.last.At) > 0 {
			f.last, f.next, found = s.Record, 1-i, true
		}
	}
	return found
}

func (f *stateFile) save(r record) error {
	if _, err := f.WriteAt(slotOf(r).bytes(), int64(f.next)*slotBytes); err != nil {
		return err
	}
	if err := f.SyncData(); err != nil {
		return err
	}
	f.last, f.next = r, 1-f.next
	return nil
}
