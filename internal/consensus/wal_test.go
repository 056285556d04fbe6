package consensus

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTrimWaitsForTheEndOfALaterBlock(t *testing.T) {
	w := wal{head: filepath.Join(t.TempDir(), "wal", "wal")}
	if err := w.restart(7); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(w.head+".000", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	// Block 8 is stored before its end is logged, so only block 9 shows that it has been.
	for _, step := range []struct {
		stored int64
		files  int
	}{{7, 2}, {7, 2}, {8, 2}, {9, 1}, {20, 1}} {
		w.trim(func() int64 { return step.stored })
		if files, _ := os.ReadDir(filepath.Dir(w.head)); len(files) != step.files {
			t.Errorf("at height %d there are %d files, want %d", step.stored, len(files), step.files)
		}
	}
}
