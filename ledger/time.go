package ledger

import (
	"time"

	"github.com/sealmq/sealmq/ledger/wire"
)

// Time is microseconds since 1970-01-01 UTC.
type Time int64

// MaxTime is the last instant that RFC 3339 can write, at the end of year 9999.
const MaxTime Time = 253402300799_999999

// TimeOf converts t, clamping it to the range of a Time.
func TimeOf(t time.Time) Time { return min(max(Time(t.UnixMicro()), 0), MaxTime) }

// UTC returns t as a time.Time.
func (t Time) UTC() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Add returns the time d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// ReadTime reads a Time and refuses one past MaxTime.
func ReadTime(r *wire.Reader) Time { return Time(r.UintUpTo(uint64(MaxTime))) }
