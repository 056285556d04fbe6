package broker

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
)

// ServeHTTP serves one MQTT connection over WebSocket (MQTT 5, section 6).
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols: []string{"mqtt", "mqttv3.1"},
		// A page from any origin may connect. It gains nothing by the browser: no cookie or header counts as a credential.
		OriginPatterns: []string{"*"},
	})
	if err != nil {
		return // Accept has answered with the cause
	}
	b.serve(websocket.NetConn(context.Background(), socket, websocket.MessageBinary))
}
