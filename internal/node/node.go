// Package node reads a node's configuration and wires its parts together.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/abci"
	"github.com/sealmq/sealmq/broker"
	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/internal/consensus"
	"github.com/sealmq/sealmq/internal/durable"
	"github.com/sealmq/sealmq/internal/outbox"
	"github.com/sealmq/sealmq/internal/quota"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/store"
)

// drainTimeout is how long a stopping node waits for its clients' last entries to be committed.
const drainTimeout = 2 * time.Second

// Node is one running server.
type Node struct {
	home   *Home
	logger *zap.Logger
	store  *store.Store
	app    *abci.App
	outbox *outbox.Outbox
	broker *broker.Broker
	engine *consensus.Engine
	guard  *access.Guard
	quotas *quota.Meter
	tls    *tls.Config // nil without a certificate

	mqtt     []net.Listener
	draining atomic.Bool
	drain    func()
	cleanUps []func() error // run last to first
}

// Start starts a node. It returns once the node listens, without waiting for the others.
func Start(home *Home, logger *zap.Logger) (*Node, error) {
	n := &Node{home: home, logger: logger.With(zap.String("node", home.Self.Name))}
	n.drain = sync.OnceFunc(n.closeClients)
	if err := n.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", home.Self.Name, err), n.cleanUp())
	}
	return n, nil
}

func (n *Node) start() (err error) {
	home, data := n.home, filepath.Join(n.home.Dir, dataDir)
	if err := n.lock(data); err != nil {
		return err
	}
	mqttListener, err := n.listen("mqtt.listen", home.Config.MQTT.Listen)
	if err != nil {
		return err
	}
	if address := home.Config.MQTT.PlainListen; address != "" {
		plain, err := n.listen("mqtt.plain_listen", address)
		if err != nil {
			return err
		}
		n.mqtt = append(n.mqtt, access.Listen(plain, nil))
	}
	httpListener, err := n.listen("http.listen", home.Config.HTTP.Listen)
	if err != nil {
		return err
	}
	if n.store, err = store.Open(filepath.Join(data, "ledger")); err != nil {
		return err
	}
	n.onStop(n.store.Close)

	if n.app, err = abci.New(n.store, home.Genesis, home.Self.Name, n.follow); err != nil {
		return fmt.Errorf("%s: %w", data, err)
	}
	_, turn, _ := n.app.Origin(home.Self.Name)
	n.outbox = outbox.New(outbox.Config{
		ChainID: home.Genesis.ChainID(), Node: home.Self.Name, Key: home.key, Turn: turn,
		Greeting: &ledger.Entry{Kind: ledger.EntryHello, Rules: contracts.RulesVersion},
	})
	if err := n.startGuard(); err != nil {
		return err
	}
	n.mqtt, n.quotas = append(n.mqtt, access.Listen(mqttListener, n.tls)), quota.New(n.app.Charter)
	n.broker = broker.New(broker.Config{
		Node: home.Self.Name, Chain: n.outbox, Log: n.store, Logger: n.logger,
		Guard: n.guard, RequireCertificate: home.Config.TLS.RequireClientCertificate, Quotas: n.quotas, CanCommit: func() bool { return n.Health() == nil },
		MaxPacketBytes: home.Config.MQTT.MaxPacketBytes, MaxConnections: home.Config.MQTT.MaxConnections, MaxKeepAlive: home.Config.MQTT.MaxKeepAlive,
	})
	if err := notary.Retained(n.store, n.broker.RestoreRetained); err != nil {
		return err
	}
	n.spawn(n.broker.Run) // before consensus, which replays blocks through it

	n.engine, err = consensus.Start(consensus.Config{
		Dir: filepath.Join(data, "consensus"), Genesis: home.Genesis, Key: home.key,
		Listen: home.Config.P2P.Listen, Peers: home.Config.P2P.Peers, Logger: n.logger, BeforeBlock: n.outbox.Hurry, Hold: n.quotas.Hold,
	}, n.app)
	if fault, ok := errors.AsType[*net.OpError](err); ok && fault.Op == "listen" {
		return n.cannotListen("p2p.listen", fault)
	}
	if err != nil {
		return err
	}
	n.onStop(n.engine.Stop)
	n.spawn(n.runOutbox)
	n.spawn(n.watch)
	n.serveHTTP(httpListener)
	n.spawn(func(ctx context.Context) { n.guard.Run(ctx, n.broker.ReviewLogins) })
	for _, listener := range n.mqtt {
		go n.broker.Serve(listener)
	}
	return nil
}

// follow takes each committed block.
func (n *Node) follow(update *session.Update) {
	n.quotas.Follow(update.Records)
	n.broker.Follow(update)
}

// lock keeps a second process off the data, where it could make the validator sign twice.
func (n *Node) lock(dir string) error {
	if err := errors.Join(os.MkdirAll(dir, 0o700), durable.SyncDir(n.home.Dir)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another sealmq is running in %s: stop it first", n.home.Dir)
	}
	n.onStop(lock.Close)
	return err
}

func (n *Node) listen(key, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, n.cannotListen(key, err)
	}
	n.onStop(func() error {
		_ = listener.Close() // its server may have closed it already
		return nil
	})
	return listener, nil
}

func (n *Node) cannotListen(key string, cause error) error {
	return fmt.Errorf("%w: free the port, or change %s in %s", cause, key, filepath.Join(n.home.Dir, configFile))
}

func (n *Node) onStop(cleanUp func() error) { n.cleanUps = append(n.cleanUps, cleanUp) }

// spawn runs a goroutine that is ended, and waited for, when the node stops.
func (n *Node) spawn(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	n.onStop(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

func (n *Node) cleanUp() (err error) {
	for _, cleanUp := range slices.Backward(n.cleanUps) {
		err = errors.Join(err, cleanUp())
	}
	n.cleanUps = nil
	return err
}

// Failed is closed if consensus has died. The node must then be stopped, and Stop says why.
func (n *Node) Failed() <-chan struct{} { return n.engine.Done() }

// Drain closes the node's clients and lets their last entries commit. The node goes on voting.
func (n *Node) Drain() { n.drain() }

func (n *Node) closeClients() {
	patience := drainTimeout
	if n.Health() != nil {
		patience = 100 * time.Millisecond // enough to say goodbye; nothing can commit
	}
	n.draining.Store(true)
	for _, listener := range n.mqtt {
		_ = listener.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	n.broker.Shutdown(ctx)
}

// Stop drains the node, stops it and makes its data durable.
func (n *Node) Stop() error {
	n.Drain()
	return errors.Join(n.engine.Err(), n.cleanUp())
}
