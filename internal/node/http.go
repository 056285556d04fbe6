package node

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/sealmq/sealmq/internal/explorer"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// maxHTTPConnections is the room beyond that for WebSocket clients. Past it, new connections wait.
const maxHTTPConnections = 4096

func (n *Node) serveHTTP(listener net.Listener) {
	calls := rpc.NewHandler(rpc.Config{
		ChainID: n.home.Genesis.ChainID(), Node: n.home.Self.Name, Ledger: n.store, Network: n, Publisher: n, Contracts: n.app, Governance: n,
		MaxPayloadBytes: n.home.Config.MQTT.MaxPacketBytes,
	})
	mux := http.NewServeMux()
	mux.Handle("/rpc", calls)
	mux.Handle("/rpc/", calls)
	mux.Handle("GET /mqtt", n.broker)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if fault := n.Health(); fault != nil {
			http.Error(w, fault.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	page := explorer.Handler()
	mux.Handle("GET /{$}", page)
	mux.Handle("GET /assets/", page)
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: zap.NewStdLog(n.logger),
	}
	listener = netutil.LimitListener(listener, n.home.Config.MQTT.MaxConnections+maxHTTPConnections)
	go func() { _ = server.Serve(listener) }() // it retries what can pass, and else ends only when it is closed
	n.onStop(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	})
}

// Publish records a message that came by RPC, and returns its record once it is committed.
func (n *Node) Publish(ctx context.Context, topic string, body ledger.Body) (*ledger.Record, error) {
	body.Received = ledger.TimeOf(time.Now())
	if err := ledger.CheckMessage(topic, &body); err != nil {
		return nil, err
	}
	outcome, err := n.submit(ctx, &ledger.Entry{Kind: ledger.EntryPublish, Member: n.home.Self.Member, Topic: topic, Body: body})
	return outcome.Record, err
}
