// Command scale times a running network at sizes that sealmq bench does not cover:
// many clients, a long backlog, many retained messages and subscriptions, and a stuck subscriber.
//
//	go run ./scripts/scale -broker 127.0.0.1:1883,127.0.0.1:1884 [wills backlog retained subscriptions stuck]
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/sealmq/sealmq/internal/bench"
)

const patience = time.Minute

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// network gives each run topics and client ids of its own.
type network struct {
	brokers []string
	run     string
}

func (n network) at(i int) string { return n.brokers[i%len(n.brokers)] }

func (n network) connect(i int, name string, persistent bool) *client {
	return connect(n.at(i), options{id: n.run + name, persistent: persistent})
}

func timed(what string, count int, job func()) {
	start := time.Now()
	job()
	took := time.Since(start).Seconds()
	fmt.Printf("%-62s %6.2f s %9.0f/s\n", what, took, float64(count)/took)
}

func main() {
	brokers := flag.String("broker", "127.0.0.1:1883,127.0.0.1:1884,127.0.0.1:1885,127.0.0.1:1886", "the nodes' MQTT addresses")
	flag.Parse()
	n := network{strings.Split(*brokers, ","), rand.Text()[:6]}
	scenarios := map[string]func(){"wills": n.wills, "backlog": n.backlog, "retained": n.retained, "subscriptions": n.subscriptions, "stuck": n.stuck}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"wills", "stuck", "backlog", "retained", "subscriptions"}
	}
	for _, name := range names {
		if scenarios[name] == nil {
			log.Fatalf("there is no scenario %q: choose from wills, backlog, retained, subscriptions and stuck", name)
		}
		scenarios[name]()
	}
}

func (n network) wills() {
	const count = 10_000
	watcher, clients := n.connect(0, "watcher", false), make([]*client, count)
	watcher.subscribe(n.run + "/gone/#")
	timed("10,000 clients with wills connect at once", count, func() {
		var connecting sync.WaitGroup
		for i := range clients {
			connecting.Go(func() {
				clients[i] = connect(n.at(i), options{id: fmt.Sprint(n.run, i), will: fmt.Sprint(n.run, "/gone/", i)})
			})
		}
		connecting.Wait()
	})
	timed("they all drop, and their wills arrive", count, func() {
		for _, c := range clients {
			check(c.socket.Close())
		}
		watcher.receive(count)
	})
	watcher.disconnect()
}

// load runs the main benchmark's workload, and returns its rate.
func (n network) load(prefix string, count int64) float64 {
	report, err := bench.Run(context.Background(), bench.Config{
		Brokers: n.brokers, Protocol: "3.1.1", Publishers: 64, Subscribers: 1, InFlight: 64, Size: 100, QoS: 1,
		Prefix: n.run + "/" + prefix, Count: count, Timeout: patience,
	}, func(bench.Progress) {})
	check(err)
	return report.DeliveredRate
}

// heapMiB waits for a node's next report of its heap.
func (n network) heapMiB(i int) int {
	c := n.connect(i, "heap", false)
	defer c.disconnect()
	c.subscribe("$SYS/broker/heap/current")
	expect[*packets.PublishPacket](c) // the retained one
	bytes, err := strconv.Atoi(string(expect[*packets.PublishPacket](c).Payload))
	check(err)
	return bytes >> 20
}

func (n network) backlog() {
	const count = 1_000_000
	away := n.connect(0, "away", true)
	away.subscribe(n.run + "/backlog/#")
	away.disconnect()
	fmt.Printf("%-62s %18.0f/s\n", "a million messages, live", n.load("backlog", count))
	before := n.heapMiB(1)
	timed("the same as a backlog, resumed on another node", count, func() {
		back := n.connect(1, "away", true)
		back.receive(count)
		back.disconnect()
	})
	fmt.Printf("that node's heap: %d MiB before, %d MiB after\n", before, n.heapMiB(1))
	n.connect(1, "away", false).disconnect()
}

func (n network) retained() {
	const count = 100_000
	timed("100,000 retained topics are published by one client", count, func() {
		c := n.connect(0, "retainer", false)
		c.publishAll(count, true, func(i int) string { return fmt.Sprintf("%s/retained/%d/%d", n.run, i%300, i) })
		c.disconnect()
	})
	timed("one subscription gets them all", count, func() {
		c := n.connect(1, "collector", false)
		c.subscribe(n.run + "/retained/#")
		c.receive(count)
		c.disconnect()
	})
}

func (n network) subscriptions() {
	const count = 100_000
	for _, kind := range []string{"clean", "persistent"} {
		filters := make([]string, count)
		for i := range filters {
			filters[i] = fmt.Sprintf("%s/%s/%d/%d", n.run, kind, i%300, i)
		}
		c := n.connect(0, kind, kind == "persistent")
		timed("a "+kind+" session makes 100,000 subscriptions", count, func() {
			for chunk := range slices.Chunk(filters, 1000) {
				c.subscribe(chunk...)
			}
		})
		timed("a message to each arrives", count, func() {
			var publishing sync.WaitGroup
			publisher := n.connect(1, "publisher", false)
			publishing.Go(func() { publisher.publishAll(count, false, func(i int) string { return filters[i] }) })
			c.receive(count)
			publishing.Wait()
			publisher.disconnect()
		})
		c.disconnect()
		n.connect(0, kind, false).disconnect()
	}
}

// stuck alternates, so that a drift in the machine's speed does not pass for a cost.
func (n network) stuck() {
	const rounds, count = 3, 200_000
	var free, hampered float64
	n.load("stuck", count)
	for range rounds {
		free += n.load("stuck", count) / rounds
		var idlers []*client
		for i := range n.brokers {
			idlers = append(idlers, n.connect(i, fmt.Sprint("stuck", i), false))
			idlers[i].subscribe(n.run + "/stuck/#")
		}
		hampered += n.load("stuck", count) / rounds
		for _, c := range idlers {
			check(c.socket.Close())
		}
	}
	fmt.Printf("%-62s %18.0f/s\n%-62s %18.0f/s\n", "the main workload", free, "the same with a stuck subscriber on every node", hampered)
}
