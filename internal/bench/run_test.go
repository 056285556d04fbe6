package bench

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/tests/debian"

	"github.com/eclipse/paho.golang/packets"
)

// shortTimeout is for runs that end only by giving up.
const shortTimeout = 2 * time.Second

func testConfig(brokers ...string) Config {
	return Config{
		Brokers: brokers, Protocol: MQTT5, Publishers: 4, Subscribers: 2, InFlight: 8,
		Size: 100, QoS: 1, Prefix: "test", Count: 50, Timeout: time.Minute,
	}
}

func ignoreProgress(Progress) {}

func TestHealthyRuns(t *testing.T) {
	for _, tc := range []struct {
		name              string
		change            func(*Config)
		delivered, topics int
	}{
		{"QoS 0", func(c *Config) { c.QoS = 0 }, 100, 4},
		{"QoS 1", func(*Config) {}, 100, 4},
		{"QoS 2", func(c *Config) { c.QoS = 2 }, 100, 4},
		{"split", func(c *Config) { c.Split = true }, 50, 4},
		{"shared topics", func(c *Config) { c.Split, c.Topics = true, 3 }, 50, 3},
		{"many topics", func(c *Config) { c.Topics = 30 }, 100, 30},
		{"no subscribers", func(c *Config) { c.Subscribers = 0 }, 0, 4},
		{"larger than the buffers", func(c *Config) { c.Size, c.Count = 600_000, 3 }, 6, 3},
		{"paced", func(c *Config) { c.Rate, c.Count = 50, 11 }, 22, 4},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			broker := &faultyBroker{}
			cfg := testConfig(broker.listen(t), broker.listen(t))
			tc.change(&cfg)
			got, err := Run(t.Context(), cfg, ignoreProgress)
			if err != nil || got.Sent != cfg.Count || got.Delivered != int64(tc.delivered) || (got.P50Millis > 0) != (tc.delivered > 0) {
				t.Fatalf("got %+v, %v; want %d delivered", got, err, tc.delivered)
			}
			if cfg.Rate > 0 && got.Seconds < float64(cfg.Count-1)/cfg.Rate {
				t.Errorf("took %v s, which is faster than the rate", got.Seconds)
			}
			broker.mu.Lock()
			defer broker.mu.Unlock()
			if len(broker.topics) != tc.topics || broker.connections[cfg.Brokers[0]] != broker.connections[cfg.Brokers[1]] {
				t.Errorf("used topics %v and connections %v", broker.topics, broker.connections)
			}
		})
	}
}

func TestFaultsAreCounted(t *testing.T) {
	type faults struct{ missing, doubled, outOfOrder, foreign int64 }
	var held []byte
	for _, tc := range []struct {
		name    string
		replace map[int]func(p []byte) [][]byte
		want    faults // over both subscribers
	}{
		{"loss", map[int]func([]byte) [][]byte{0: lose, 20: lose, 49: lose}, faults{missing: 6}},
		{"doubling", map[int]func([]byte) [][]byte{7: double}, faults{doubled: 2}},
		{"a double does not hide a loss", map[int]func([]byte) [][]byte{7: double, 8: lose}, faults{missing: 2, doubled: 2}},
		{"reordering", map[int]func([]byte) [][]byte{
			3: func(p []byte) [][]byte { held = p; return nil },
			9: func(p []byte) [][]byte { return [][]byte{p, held} },
		}, faults{outOfOrder: 2}},
		{"truncation", map[int]func([]byte) [][]byte{
			5: func(p []byte) [][]byte { return [][]byte{p[:90]} },
		}, faults{missing: 2, foreign: 2}},
		{"foreign messages", map[int]func([]byte) [][]byte{
			5: func(p []byte) [][]byte {
				return [][]byte{nil, []byte("28.51"), bytes.Replace(p, p[:8], []byte(`{"id":"+`), 1), p}
			},
		}, faults{foreign: 6}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			broker := &faultyBroker{forward: func(n int, p []byte) [][]byte {
				if replace := tc.replace[n]; replace != nil {
					return replace(p)
				}
				return [][]byte{p}
			}}
			cfg := testConfig(broker.listen(t))
			if cfg.Publishers = 1; tc.want.missing > 0 {
				cfg.Timeout = shortTimeout
			}
			r, err := Run(t.Context(), cfg, ignoreProgress)
			if r == nil {
				t.Fatal(err)
			}
			got := faults{r.Missing, r.Doubled, r.OutOfOrder, r.Foreign}
			if clean := tc.want == (faults{foreign: tc.want.foreign}); got != tc.want || (err == nil) != clean {
				t.Errorf("got %+v and error %v, want %+v", got, err, tc.want)
			}
		})
	}
}

func lose([]byte) [][]byte     { return nil }
func double(p []byte) [][]byte { return [][]byte{p, p} }

func TestRefusalsAreExplained(t *testing.T) {
	onTenth := func(act func(client net.Conn, id uint16)) *faultyBroker {
		return &faultyBroker{answer: func(n int, client net.Conn, p *packets.Publish) bool {
			if n == 10 {
				act(client, p.PacketID)
			}
			return n == 10
		}}
	}
	granting := func(p packets.Properties) *faultyBroker {
		return &faultyBroker{connack: packets.Connack{Properties: &p}}
	}
	for _, tc := range []struct {
		name   string
		broker *faultyBroker
		says   string
	}{
		{"login", &faultyBroker{connack: packets.Connack{ReasonCode: 0x86}}, "check the user name"},
		{"QoS", granting(packets.Properties{MaximumQOS: new(byte(0))}), "up to QoS 0"},
		{"size", granting(packets.Properties{MaximumPacketSize: new(uint32(80))}), "up to 80 bytes"},
		{"subscription", &faultyBroker{suback: 0x87}, "refused a subscription to test/site0/+/temp"},
		{"dropped connection", onTenth(func(c net.Conn, _ uint16) { c.Close() }), "closed the connection"},
		{"DISCONNECT", onTenth(func(c net.Conn, _ uint16) {
			sendPacket(c, &packets.Disconnect{ReasonCode: 0x8b, Properties: &packets.Properties{}})
		}), "shutting down"},
		{"message", onTenth(func(c net.Conn, id uint16) {
			sendPacket(c, &packets.Puback{PacketID: id, ReasonCode: 0x99, Properties: &packets.Properties{ReasonString: "too warm"}})
		}), "too warm"},
		{"garbage", onTenth(func(c net.Conn, _ uint16) { _, _ = c.Write([]byte{puback, 1, 0}) }), "malformed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			cfg := testConfig(tc.broker.listen(t))
			if _, err := Run(t.Context(), cfg, ignoreProgress); err == nil || !strings.Contains(err.Error(), tc.says) || !strings.Contains(err.Error(), cfg.Brokers[0]) {
				t.Errorf("got %v, want %q and the broker's address", err, tc.says)
			}
		})
	}
}

func TestBrokersLimitsAreHonoured(t *testing.T) {
	t.Parallel()
	broker := &faultyBroker{
		connack: packets.Connack{Properties: &packets.Properties{
			ReceiveMaximum: new(uint16(3)), ServerKeepAlive: new(uint16(1)), TopicAliasMaximum: new(uint16(5)),
			RetainAvailable: new(byte(1)), User: []packets.User{{Key: "k", Value: "v"}},
		}},
		answer: func(int, net.Conn, *packets.Publish) bool { return true },
	}
	cfg := testConfig(broker.listen(t))
	cfg.Timeout = shortTimeout
	got, err := Run(t.Context(), cfg, ignoreProgress)
	if err == nil || got == nil || got.Sent != 12 || got.Unacknowledged != 12 || got.InFlight != 3 {
		t.Errorf("got %+v, %v; want 4 publishers stuck at 3 messages each", got, err)
	}
	broker.mu.Lock()
	defer broker.mu.Unlock()
	if broker.pings == 0 {
		t.Error("no client pinged within the broker's keep-alive")
	}
}

func TestRunStops(t *testing.T) {
	t.Parallel()
	cfg := testConfig(new(faultyBroker).listen(t))
	cfg.Count, cfg.Duration, cfg.Rate = 0, 300*time.Millisecond, 1000
	if got, err := Run(t.Context(), cfg, ignoreProgress); err != nil || got.Sent > 300 || got.Seconds < 0.29 {
		t.Errorf("after its duration: got %+v, %v", got, err)
	}
	cfg.Duration = time.Hour
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if got, err := Run(ctx, cfg, func(Progress) { interrupt() }); got == nil || err == nil || !strings.Contains(got.Error, "cut short") {
		t.Errorf("when interrupted: got %+v, %v", got, err)
	}
}

func TestBadConfigs(t *testing.T) {
	for says, change := range map[string]func(*Config){
		"host:port":         func(c *Config) { c.Brokers = []string{"mqtt://a:1"} },
		"publishers is 0":   func(c *Config) { c.Publishers = 0 },
		"size is 10":        func(c *Config) { c.Size = 10 },
		"qos is 3":          func(c *Config) { c.QoS = 3 },
		"wildcards":         func(c *Config) { c.Prefix = "a/#" },
		"MQTT version":      func(c *Config) { c.Protocol = "4" },
		"needs a user name": func(c *Config) { c.Password = "secret" },
		"rate is NaN":       func(c *Config) { c.Rate = math.NaN() },
		"duration is 0s":    func(c *Config) { c.Count = 0 },
		"cannot split":      func(c *Config) { c.Split, c.Subscribers = true, 5 },
		"times subscribers": func(c *Config) { c.Publishers, c.Subscribers = 10_000, 10_000 },
	} {
		cfg := testConfig("broker:1")
		change(&cfg)
		if err := cfg.check(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAgainstMosquitto(t *testing.T) {
	t.Parallel()
	address := startMosquitto(t)
	for _, protocol := range []string{MQTT311, MQTT5} {
		for qos := range 3 {
			cfg := testConfig(address)
			cfg.Protocol, cfg.QoS, cfg.Count, cfg.Username, cfg.Password = protocol, qos, 500, "user", "secret"
			if got, err := Run(t.Context(), cfg, ignoreProgress); err != nil || got.Delivered != 1000 {
				t.Errorf("MQTT %s, QoS %d: got %+v, %v", protocol, qos, got, err)
			}
		}
	}
}

func startMosquitto(t *testing.T) (address string) {
	t.Helper()
	program := debian.Need(t, "/usr/sbin/mosquitto")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	config := filepath.Join(t.TempDir(), "mosquitto.conf")
	settings := fmt.Appendf(nil, "listener %d 127.0.0.1\nallow_anonymous true\n", listener.Addr().(*net.TCPAddr).Port)
	if err := os.WriteFile(config, settings, 0o600); err != nil {
		t.Fatal(err)
	}
	broker := exec.CommandContext(t.Context(), program, "-c", config)
	if err := broker.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = broker.Wait() }) // the end of the test's context kills it
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if probe, err := net.Dial("tcp", listener.Addr().String()); err == nil {
			probe.Close()
			return listener.Addr().String()
		}
	}
	t.Fatal("mosquitto did not start")
	return ""
}
