package store

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

func segmentFiles(t testing.TB, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "log", "*"+segmentSuffix))
	check(t, err)
	return files
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, change(data), 0o600))
}

// savedStore leaves a closed store at height 30 of the model's 40.
func savedStore(t *testing.T) (m *model, dir string, segments []string) {
	t.Helper()
	m, dir = newModel(t, rand.New(rand.NewPCG(3, 1)), smallLimits(), 40, 30), t.TempDir()
	s := mustOpen(t, dir, onlyOnClose())
	m.advance(t, s, 30)
	check(t, s.Close())
	if segments = segmentFiles(t, dir); len(segments) < 2 {
		t.Fatalf("segments = %v, want several", segments)
	}
	return m, dir, segments
}

func TestOpenCutsOffATornTail(t *testing.T) {
	m, dir, segments := savedStore(t)
	last, stray := segments[len(segments)-1], segmentPath(filepath.Join(dir, "log"), m.blocks[30].Size)
	var size int64
	rewrite(t, last, func(b []byte) []byte { size = int64(len(b)); return append(b, b[:20]...) })
	check(t, os.WriteFile(stray, []byte("half a frame"), 0o600))

	s := mustOpen(t, dir, onlyOnClose())
	info, err := os.Stat(last)
	check(t, err)
	if got := segmentFiles(t, dir); info.Size() != size || !reflect.DeepEqual(got, segments) {
		t.Fatalf("segments = %v ending at byte %d, want %v ending at %d", got, info.Size(), segments, size)
	}
	m.advance(t, s, 40)
	check(t, s.Close())
	m.compare(t, mustOpen(t, dir, onlyOnClose()))
}

func TestDamagedFrameIsNeverServed(t *testing.T) {
	m, dir, segments := savedStore(t)
	s := mustOpen(t, dir, onlyOnClose())
	first, err := s.archive.locate(0)
	check(t, err)
	sound, err := os.ReadFile(segments[0])
	check(t, err)
	wantRefusal := func(what string, at int64) {
		t.Helper()
		if records, err := s.Read(0); records != nil || !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), segments[0]) {
			t.Fatalf("with %s at byte %d, Read = %d records, %v; want ErrDamaged naming the file", what, at, len(records), err)
		}
	}
	file, err := os.OpenFile(segments[0], os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	for at := range first.length {
		_, err := file.WriteAt([]byte{sound[at] ^ 1<<(at%8)}, at)
		check(t, err)
		wantRefusal("a flipped bit", at)
		_, err = file.WriteAt(sound[at:at+1], at)
		check(t, err)
	}
	for _, size := range []int64{first.length - 1, 2, 0} {
		check(t, file.Truncate(size))
		wantRefusal("the file cut off", size)
	}
	check(t, m.compareRun(s, s.Head().Size-1))
}

func TestOpenRefuses(t *testing.T) {
	overwrite := func(t *testing.T, dir string, change func(*database) map[string][]byte) {
		db, err := openDatabase(filepath.Join(dir, "state"))
		check(t, err)
		check(t, errors.Join(db.apply(change(db)), db.Close()))
	}
	for _, tc := range []struct {
		name string
		harm func(t *testing.T, dir, lastSegment string)
		want string
	}{
		{"a newer format", func(t *testing.T, dir, _ string) {
			overwrite(t, dir, func(*database) map[string][]byte { return map[string][]byte{formatKey: {format + 1}} })
		}, "has format 2, and this sealmq reads format 1"},
		{"an altered delta", func(t *testing.T, dir, _ string) {
			overwrite(t, dir, func(db *database) map[string][]byte {
				writes := map[string][]byte{}
				check(t, db.scan(deltaTable, func(key string, value []byte) error {
					writes[key] = appendWrite(value, "\xff\xff", nil)
					return nil
				}))
				return writes
			})
		}, "does not match its app hash"},
		{"a short segment", func(t *testing.T, _, last string) {
			rewrite(t, last, func(b []byte) []byte { return b[:len(b)-1] })
		}, segmentSuffix + " is damaged"},
		{"a missing segment", func(t *testing.T, _, last string) { check(t, os.Remove(last)) }, "the log is damaged"},
		{"segments without their database", func(t *testing.T, dir, _ string) {
			check(t, os.RemoveAll(filepath.Join(dir, "state")))
		}, "holds records"},
		{"a store that is in use", func(t *testing.T, dir, _ string) { mustOpen(t, dir, smallLimits()) }, "lock held"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, dir, segments := savedStore(t)
			tc.harm(t, dir, segments[len(segments)-1])
			before := segmentFiles(t, dir)
			if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("Open: %v, want an error with %q", err, tc.want)
			}
			if after := segmentFiles(t, dir); !reflect.DeepEqual(after, before) {
				t.Errorf("segments went from %v to %v", before, after)
			}
		})
	}
}

func TestFinalizeRefuses(t *testing.T) {
	for _, tc := range []struct {
		name   string
		blocks []testBlock
		want   string
	}{
		{"a gap in heights", []testBlock{{height: 2}}, "block 2 does not follow block 0"},
		{"a gap in indexes", []testBlock{{height: 1, records: make([]ledger.Record, 2)}}, "record 0 comes where record 1 is due"},
		{"a missing commit", []testBlock{{height: 1}, {height: 2}}, "block 1 is finalized but not committed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := mustOpen(t, t.TempDir(), smallLimits())
			var err error
			for _, b := range tc.blocks {
				_, err = s.Finalize(b.height, b.time(), b.records)
			}
			if err == nil || !strings.Contains(err.Error(), tc.want) || s.Commit() == nil {
				t.Errorf("Finalize: %v, want an error with %q, and no commit after it", err, tc.want)
			}
		})
	}
}

func TestUncommittedBlockIsNeitherSeenNorSaved(t *testing.T) {
	m, dir, _ := savedStore(t)
	s := mustOpen(t, dir, smallLimits())
	next := readings(rand.New(rand.NewPCG(1, 1)), 31, s.Head().Size, 3)
	s.Set(testKey(0), []byte("uncommitted"))
	_, err := s.Finalize(next.height, next.time(), next.records)
	check(t, err)
	if _, err := s.Read(next.records[0].Index); !errors.Is(err, ErrNotFound) || s.Commitment() != m.commitments[30] {
		t.Errorf("before Commit, Read: %v, and the commitment is %+v", err, s.Commitment())
	}
	check(t, s.Close())
	if _, err := s.Read(0); !errors.Is(err, ErrClosed) {
		t.Errorf("Read after Close: %v, want ErrClosed", err)
	}
	if s = mustOpen(t, dir, smallLimits()); s.Head().Height != 30 {
		t.Fatalf("reopened at height %d, want 30", s.Head().Height)
	}
	m.compare(t, s)
}

func TestQuietBlockIsSavedUnasked(t *testing.T) {
	l, dir := onlyOnClose(), t.TempDir()
	l.checkpointDelay = time.Millisecond
	s := mustOpen(t, dir, l)
	for height := range uint64(3) {
		commitWrites(t, s, nil)
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			saved, err := s.db.lastBlock()
			check(t, err)
			if saved.Height == height+1 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("block %d was never saved", height+1)
			}
		}
	}
}

func TestCommitReportsAFailedCheckpoint(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir, smallLimits())
	obstacle := segmentPath(filepath.Join(dir, "log"), 0)
	check(t, os.Mkdir(obstacle, 0o700))
	// This block exceeds the unsaved bytes, so the next Commit waits for its checkpoint.
	readings(rand.New(rand.NewPCG(1, 1)), 1, 0, 500).apply(t, s)
	_, err := s.Finalize(2, epoch, nil)
	check(t, err)
	if err := s.Commit(); err == nil || !strings.Contains(err.Error(), obstacle) {
		t.Errorf("Commit: %v, want an error naming %s", err, obstacle)
	}
	if records, err := s.Read(0); len(records) != 500 {
		t.Errorf("Read of the unsaved block = %d records, %v, want 500", len(records), err)
	}
}

func TestLargestMessageSurvives(t *testing.T) {
	rng, dir := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	s, b := mustOpen(t, dir, defaultLimits()), readings(rng, 1, 0, 3)
	b.records[1].Payload = make([]byte, ledger.MaxMessageBytes)
	b.apply(t, s)
	check(t, s.Close())
	m, s := model{log: b.records}, mustOpen(t, dir, defaultLimits())
	if m.compareRun(s, 0) != nil || m.compareRun(s, 2) != nil {
		t.Error("the records differ after a restart")
	}
}

func TestReadingsAreSmallOnDisk(t *testing.T) {
	const count = 4000
	dir := t.TempDir()
	s, b := mustOpen(t, dir, defaultLimits()), readings(rand.New(rand.NewPCG(1, 1)), 1, 0, count)
	b.apply(t, s)
	check(t, s.Close())
	info, err := os.Stat(segmentFiles(t, dir)[0])
	check(t, err)
	each := float64(info.Size()) / count
	t.Logf("%.1f bytes for a reading of %d", each, len(b.records[0].Payload))
	if each > 60 {
		t.Errorf("a reading takes %.1f bytes, want at most 60", each)
	}
}
