package rpc

import (
	"errors"
	"io"

	"golang.org/x/sync/semaphore"
)

var errNoRoom = errors.New("no room for the request")

// heldReader takes room for bytes as they arrive, so a caller cannot hold any by only announcing them.
type heldReader struct {
	from io.Reader
	room *semaphore.Weighted
	held int64
}

func (r *heldReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if !r.room.TryAcquire(int64(n)) {
		return 0, errNoRoom
	}
	r.held += int64(n)
	return n, err
}

func (r *heldReader) release() { r.room.Release(r.held) }
