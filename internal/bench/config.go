// Package bench loads an MQTT broker or cluster and checks what arrives.
//
// It speaks only standard MQTT, through a minimal client of its own: it often
// shares a machine with the broker, so it reads and writes in bursts and
// allocates nothing per message. Every message names its publisher and its
// number, so each subscriber can tell what is missing, doubled or out of order.
package bench

import (
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/sealmq/sealmq/ledger/topic"
)

// The MQTT versions that Config.Protocol can name.
const (
	MQTT311 = "3.1.1"
	MQTT5   = "5"
)

// Bounds on a Config. They keep memory in hand and a reading's fixed fields within MinSize.
const (
	MinSize     = 64
	maxSize     = 16 << 20
	maxClients  = 1_000_000
	maxTopics   = 100_000_000
	maxRate     = 1e9
	minRate     = 0.01
	maxDuration = 24 * time.Hour
	maxStreams  = 4 << 20  // pairs of a publisher and a subscriber that gets its messages
	maxInFlight = 32 << 20 // over all publishers
	maxBuffered = 2 << 30  // one message for each client
)

// Config describes a run.
type Config struct {
	Brokers     []string `json:"brokers"` // host:port; clients are spread over them in turn
	Protocol    string   `json:"protocol"`
	Username    string   `json:"-"`
	Password    string   `json:"-"`
	Publishers  int      `json:"publishers"`
	Subscribers int      `json:"subscribers"`
	// Split shares the publishers out among the subscribers. Otherwise each subscriber gets every message.
	Split    bool    `json:"split"`
	InFlight int     `json:"in_flight"` // unacknowledged messages for each publisher, at QoS 1 and 2
	Size     int     `json:"size"`      // bytes in a payload
	QoS      int     `json:"qos"`
	Rate     float64 `json:"rate"`   // messages a second over all publishers; 0 is no limit
	Topics   int     `json:"topics"` // 0 is one for each publisher
	Prefix   string  `json:"prefix"` // topics are <prefix>/site<n>/<n>/temp
	// Count is how many messages to publish in all. If it is 0, publishing goes on for Duration.
	Count    int64         `json:"count"`
	Duration time.Duration `json:"-"`
	// Timeout is how long to wait for a connection, or for the next of the outstanding messages.
	Timeout time.Duration `json:"-"`
}

func (c *Config) check() error {
	if len(c.Brokers) == 0 {
		return errors.New("no broker is given: name one as host:port")
	}
	for _, address := range c.Brokers {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("%q is not a broker's address: write it as host:port, such as 127.0.0.1:1883", address)
		}
	}
	for _, bound := range []struct {
		name             string
		value, low, high int
	}{
		{"publishers", c.Publishers, 1, maxClients},
		{"subscribers", c.Subscribers, 0, maxClients},
		{"inflight", c.InFlight, 1, math.MaxUint16},
		{"size", c.Size, MinSize, maxSize},
		{"qos", c.QoS, 0, 2},
		{"topics", c.Topics, 0, maxTopics},
	} {
		if bound.value < bound.low || bound.value > bound.high {
			return fmt.Errorf("%s is %d: choose from %d to %d", bound.name, bound.value, bound.low, bound.high)
		}
	}
	if err := topic.CheckName(c.site(maxClients) + fmt.Sprint(maxTopics) + topicSuffix); err != nil {
		return fmt.Errorf("prefix %.64q cannot start a topic: %w", c.Prefix, err)
	}
	if err := errors.Join(topic.CheckText(c.Username), topic.CheckText(c.Password)); err != nil {
		return fmt.Errorf("MQTT cannot carry the user name or password: %w", err)
	}
	switch {
	case c.Protocol != MQTT311 && c.Protocol != MQTT5:
		return fmt.Errorf("the MQTT version is %q: choose %s or %s", c.Protocol, MQTT311, MQTT5)
	case c.Password != "" && c.Username == "":
		return errors.New("a password needs a user name: give one")
	case c.Rate != 0 && (math.IsNaN(c.Rate) || c.Rate < minRate || c.Rate > maxRate):
		return fmt.Errorf("rate is %v: choose from %v to %.0f, or 0 for no limit", c.Rate, minRate, maxRate)
	case c.Count < 0:
		return fmt.Errorf("count is %d: choose 1 or more", c.Count)
	case c.Count == 0 && (c.Duration <= 0 || c.Duration > maxDuration):
		return fmt.Errorf("duration is %v: choose more than 0, up to %v", c.Duration, maxDuration)
	case c.Timeout <= 0:
		return fmt.Errorf("timeout is %v: choose more than 0", c.Timeout)
	case c.sites() > c.lanes():
		return fmt.Errorf("%d subscribers cannot split fewer publishers or topics: use at most %d", c.Subscribers, c.lanes())
	case c.Publishers*c.copies() > maxStreams:
		return fmt.Errorf("publishers times subscribers is over %d: use fewer, or split the messages", maxStreams)
	case c.Publishers*c.InFlight > maxInFlight:
		return fmt.Errorf("publishers times inflight is over %d: lower one of them", maxInFlight)
	case (c.Publishers+c.Subscribers)*c.Size > maxBuffered:
		return fmt.Errorf("clients times size is over %d bytes: lower one of them", maxBuffered)
	}
	return nil
}

const topicSuffix = "/temp"

// site starts the topics that one subscriber's filter covers.
func (c *Config) site(n int) string { return fmt.Sprintf("%s/site%d/", c.Prefix, n) }

func (c *Config) sites() int {
	if c.Split {
		return max(c.Subscribers, 1)
	}
	return 1
}

// copies is how many subscribers get each message.
func (c *Config) copies() int { return c.Subscribers / c.sites() }

// lanes is how many disjoint sets of topics there are. A publisher cycles through one set.
func (c *Config) lanes() int {
	if c.Topics == 0 {
		return c.Publishers
	}
	return min(c.Topics, c.Publishers)
}
