package node

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/internal/explorer"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// maxHTTPConnections is the room beyond that for WebSocket clients. Past it, new connections wait.
const maxHTTPConnections = 4096

func (n *Node) serveHTTP(listener net.Listener) {
	calls := rpc.NewHandler(rpc.Config{
		ChainID: n.home.Genesis.ChainID(), Node: n.home.Self.Name, Ledger: n.store, Network: n, Gate: n.guardCalls, Contracts: n.app, Governance: n,
		MaxPayloadBytes: n.home.Config.MQTT.MaxPacketBytes,
	})
	mux := http.NewServeMux()
	mux.Handle("/rpc", calls)
	mux.Handle("/rpc/", calls)
	mux.Handle("GET /mqtt", n.broker) // its client logs in by CONNECT
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if fault := n.Health(); fault != nil {
			http.Error(w, fault.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	pages, page := http.NewServeMux(), explorer.Handler()
	pages.Handle("GET /{$}", page)
	pages.Handle("GET /assets/", page)
	mux.Handle("/", n.guardPages(pages))
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(httpLog{n.logger}, "", 0), ConnContext: access.WithConn,
	}
	listener = access.Listen(netutil.LimitListener(listener, n.home.Config.MQTT.MaxConnections+maxHTTPConnections), n.httpTLS())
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

// httpLog gives the server's complaints one message, so that the logger can thin out a flood of failed handshakes.
type httpLog struct{ logger *zap.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	l.logger.Info("an HTTP connection failed", zap.String("cause", strings.TrimSpace(string(line))))
	return len(line), nil
}
