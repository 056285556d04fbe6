package access

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestAFullLobbyClosesTheOldestStrangerThatKeepsItWaiting(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &lobby{Listener: inner, size: 2}
	defer l.Close()
	arrive := func() (client, server net.Conn) {
		client, err := net.Dial("tcp", inner.Addr().String())
		must(t, err)
		server, err = l.Accept()
		must(t, err)
		t.Cleanup(func() { must(t, client.Close()); server.Close() })
		must(t, client.SetDeadline(time.Now().Add(time.Minute)))
		return client, server
	}
	_, admitted := arrive()
	Admit(admitted)
	go func() { _, _ = io.Copy(io.Discard, admitted) }()
	_, beingServed := arrive()
	silent, awaited := arrive()
	go func() { _, _ = io.Copy(io.Discard, awaited) }()

	arrive()
	if _, err := silent.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the silent stranger got %v", err)
	}
	for _, kept := range []net.Conn{admitted, beingServed} {
		_, err := kept.Write([]byte{0})
		must(t, err)
	}
}
