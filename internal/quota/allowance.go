package quota

import "time"

// burst is how far ahead of its rate a sender may be and still send.
const burst = time.Second

// rate is what may be sent in a second. A zero is no bound.
type rate struct{ messages, bytes uint32 }

// worth returns how long an amount takes to earn.
func worth(amount int, perSecond uint32) time.Duration {
	if perSecond == 0 {
		return 0
	}
	return time.Duration(amount) * time.Second / time.Duration(perSecond)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// debt is when all that has been sent will have been earned.
type debt struct{ messages, bytes time.Time }

func (d *debt) add(r rate, at time.Time, size int) {
	d.messages = later(d.messages, at).Add(worth(1, r.messages))
	d.bytes = later(d.bytes, at).Add(worth(size, r.bytes))
}

// allowance counts a sender twice. The count of what this node admits is prompt, and the count of what
// is committed is complete. Taking the greater needs no knowledge of which records were admitted here.
type allowance struct{ admitted, committed debt }

func (a *allowance) owed() debt {
	return debt{later(a.admitted.messages, a.committed.messages), later(a.admitted.bytes, a.committed.bytes)}
}

// delay returns how long the next message must wait. It is paid for afterwards, so one of any size can pass.
func (a *allowance) delay(now time.Time) time.Duration {
	owed := a.owed()
	return later(later(owed.messages, owed.bytes), now).Sub(now) - burst
}

func (a *allowance) admit(r rate, now time.Time, size int) {
	a.admitted = a.owed()
	a.admitted.add(r, now, size)
}
