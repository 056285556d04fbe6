package consensus

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	cmtconsensus "github.com/cometbft/cometbft/consensus"

	"github.com/sealmq/sealmq/internal/durable"
)

// wal tends the files of CometBFT's write-ahead log, from which a restarted validator
// recovers its votes and its lock. Only what follows the end of the last block is ever read.
type wal struct {
	head string

	rotated  []string // full files, listed before the block after listedAt was stored
	listedAt int64
}

// restart replaces the log with one that begins after height. A crash between storing a
// block and logging its end would otherwise leave the next height impossible to replay.
func (w *wal) restart(height int64) error {
	dir := filepath.Dir(w.head)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	var start bytes.Buffer
	end := &cmtconsensus.TimedWALMessage{Time: time.Now(), Msg: cmtconsensus.EndHeightMessage{Height: height}}
	if err := cmtconsensus.NewWALEncoder(&start).Encode(end); err != nil {
		return err
	}
	return errors.Join(durable.WriteFile(w.head, start.Bytes()), durable.SyncDir(filepath.Dir(dir)))
}

// trim removes full files once the end of a block is logged in a later one. Left to
// itself, CometBFT keeps a gigabyte of them.
func (w *wal) trim(stored func() int64) {
	if len(w.rotated) > 0 && stored() < w.listedAt+2 {
		return
	}
	// What cannot be listed or removed now is tried again next time.
	for _, path := range w.rotated {
		_ = os.Remove(path)
	}
	dir, head := filepath.Split(w.head)
	entries, _ := os.ReadDir(dir)
	w.rotated, w.listedAt = nil, stored()
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), head+".") {
			w.rotated = append(w.rotated, filepath.Join(dir, entry.Name()))
		}
	}
}
