package bench

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// The most that a publisher writes at once, and that all of them together do.
const (
	maxBurstBytes  = 64 << 10
	allBurstsBytes = 64 << 20
)

// publisher sends one stream of readings. One goroutine writes and another reads
// the acknowledgements, so neither direction can block the other.
type publisher struct {
	*conn
	run          *run
	number       int
	site         int
	numberInSite int // its stream in each subscriber of the site
	sent         atomic.Uint64
	wake         chan struct{}

	mu       sync.Mutex
	window   window
	releases []byte // PUBREL packets to send

	// The writer's own.
	topic      []byte
	siteLength int // how much of topic never changes
	nextTopic  int
	random     rand.PCG

	// The reader's own.
	acknowledged int64 // since the last flush
}

func newPublisher(r *run, number int, c *conn) *publisher {
	lane := number % r.lanes()
	p := &publisher{
		conn: c, run: r, number: number, site: lane % r.sites(), nextTopic: lane,
		wake:   make(chan struct{}, 1),
		window: newWindow(min(r.InFlight, c.granted.receiveMaximum)), // [MQTT-3.3.4-7]
	}
	p.topic = []byte(r.site(p.site))
	p.siteLength = len(p.topic)
	p.random.Seed(rand.Uint64(), rand.Uint64())
	return p
}

// due returns when the publisher's message seq is to be sent. The publishers take turns.
func (p *publisher) due(seq uint64) (at time.Duration, ever bool) {
	r := p.run
	turn := int64(seq)*int64(r.Publishers) + int64(p.number)
	if r.Rate > 0 {
		at = time.Duration(float64(turn) / r.Rate * float64(time.Second))
	}
	if r.Count > 0 {
		return at, turn < r.Count
	}
	return at, at < r.Duration
}

// send publishes its share of the run, and then sends releases until the connection is closed.
// A failed write is left for receive to report, which may yet read the broker's reason.
func (p *publisher) send() {
	r := p.run
	pace := time.NewTimer(math.MaxInt64)
	defer pace.Stop()
	var burst []byte
	for publishing := true; ; {
		now := r.now()
		if _, ever := p.due(p.sent.Load()); publishing && (!ever || r.isOver(now)) {
			publishing = false
			r.publishing.Add(-1)
		}
		p.mu.Lock()
		burst, p.releases = append(burst[:0], p.releases...), p.releases[:0]
		if publishing {
			burst = p.appendDue(burst, now)
		}
		p.mu.Unlock()
		if len(burst) > 0 {
			if p.write(burst) != nil {
				return
			}
			continue
		}

		var open bool
		if at, _ := p.due(p.sent.Load()); publishing && at > now {
			pace.Reset(at - now)
			select {
			case _, open = <-p.wake:
			case <-pace.C:
				open = true
			}
		} else {
			_, open = <-p.wake
		}
		if !open {
			return
		}
	}
}

// appendDue appends the messages that are due and that the window has room for.
func (p *publisher) appendDue(burst []byte, now time.Duration) []byte {
	r := p.run
	limit := min(maxBurstBytes, allBurstsBytes/r.Publishers)
	first := p.sent.Load()
	seq := first
	for ; len(burst) < limit && len(p.window.free) > 0; seq++ {
		if at, ever := p.due(seq); !ever || at > now {
			break
		}
		burst = p.appendPublish(burst, stamp{uint64(p.number), seq, now})
	}
	if seq > first {
		p.sent.Store(seq)
		r.sent.Add(int64(seq - first))
	}
	return burst
}

func (p *publisher) appendPublish(b []byte, s stamp) []byte {
	r := p.run
	p.topic = append(strconv.AppendInt(p.topic[:p.siteLength], int64(p.nextTopic), 10), topicSuffix...)
	if p.nextTopic += r.Publishers; p.nextTopic >= r.Topics {
		p.nextTopic = p.number % r.lanes()
	}
	afterTopic := make([]byte, 0, 3)
	switch r.QoS {
	case 1:
		afterTopic = binary.BigEndian.AppendUint16(afterTopic, p.window.open(puback))
	case 2:
		afterTopic = binary.BigEndian.AppendUint16(afterTopic, p.window.open(pubrec))
	}
	afterTopic = appendNoProperties(afterTopic, p.v5)
	b = appendHeader(b, publish|byte(r.QoS)<<1, 2+len(p.topic)+len(afterTopic)+r.Size)
	b = append(appendText(b, p.topic), afterTopic...)
	return appendReading(b, r.payloadPrefix, s, r.Size, &p.random)
}

// receive reads acknowledgements until the connection ends, and then stops send.
func (p *publisher) receive() error {
	defer close(p.wake)
	return p.serve(p.handle, p.flush)
}

func (p *publisher) handle(first byte, body fields) error {
	id := uint16(body.number(2))
	if len(body.rest) > 0 {
		if a := body.readAnswer(); a.code >= firstFailure {
			return fmt.Errorf("the broker refused a message (%v)", a)
		}
	}
	if body.short {
		return errMalformed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	finished, err := p.window.acknowledge(first, id)
	if finished {
		p.acknowledged++
	} else if err == nil {
		p.releases = appendAck(p.releases, pubrel, id)
	}
	return err
}

func (p *publisher) flush() error {
	p.run.acknowledged.Add(p.acknowledged)
	p.acknowledged = 0
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return nil
}
