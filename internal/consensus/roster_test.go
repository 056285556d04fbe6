package consensus

import (
	"testing"
	"time"
)

func TestLag(t *testing.T) {
	var l lag
	start := time.Now()
	for _, step := range []struct {
		what             string
		millis           time.Duration
		stored, frontier int64
		want             bool
	}{
		{"starts behind", 0, 10, 5000, false},
		{"reaches an old height slowly", 9000, 5000, 5900, false},
		{"reaches the next quickly", 9500, 5900, 5950, true},
		{"trails briefly", 12000, 5940, 6200, true},
		{"trails for long", 15000, 5945, 6500, false},
		{"draws level", 20000, 7000, 7000, true},
		{"idles", 80000, 7000, 7001, true},
	} {
		if l.observe(start.Add(step.millis*time.Millisecond), step.stored, step.frontier); l.caughtUp != step.want {
			t.Errorf("%s: caught up is %t", step.what, l.caughtUp)
		}
	}
}
