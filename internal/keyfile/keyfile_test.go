package keyfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKeyIsNeverOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.key")
	made, err := WriteNew(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := WriteNew(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing again gave %v, want fs.ErrExist", err)
	}
	if read, err := Read(path); err != nil || !made.Equal(read) {
		t.Errorf("the file does not give the first key: %v", err)
	}
}

func TestOnlyAPrivateFileIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.key")
	if _, err := WriteNew(path); err != nil {
		t.Fatal(err)
	}
	for mode, private := range map[fs.FileMode]bool{0o400: true, 0o600: true, 0o640: false, 0o604: false, 0o620: false} {
		if err := os.Chmod(path, mode); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); private != (err == nil) || (err != nil && !strings.Contains(err.Error(), "chmod 600 "+path)) {
			t.Errorf("mode %v: got %v", mode, err)
		}
	}
}
