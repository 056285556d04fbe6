package mesh

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/sealmq/sealmq/ledger"
)

// target is a name to dial. It is listed if the name is a node's.
type target struct {
	address string
	listed  bool
}

func (m *Mesh) targets() map[string]target {
	targets := map[string]target{}
	for name, address := range m.cfg.Dial {
		targets[name] = target{address: address}
	}
	for _, node := range m.cfg.Nodes() {
		targets[node.Name] = target{cmp.Or(m.cfg.Dial[node.Name], node.Address), true}
	}
	delete(targets, m.nameOf(ledger.PublicKeyOf(m.cfg.Key)))
	return targets
}

// dialAll keeps one dialer running for each target.
func (m *Mesh) dialAll(ctx context.Context, open func(*Link) Receiver) {
	var group sync.WaitGroup
	defer group.Wait()
	running := map[string]context.CancelFunc{}
	for {
		targets := m.targets()
		for name, stop := range running {
			if _, wanted := targets[name]; !wanted {
				stop()
				delete(running, name)
			}
		}
		for name := range targets {
			if running[name] == nil {
				dialing, stop := context.WithCancel(ctx)
				running[name] = stop
				group.Go(func() { m.redial(dialing, name, open) })
			}
		}
		select {
		case <-m.relisted:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Mesh) redial(ctx context.Context, name string, open func(*Link) Receiver) {
	for ; ctx.Err() == nil; pause(ctx) {
		m.mu.Lock()
		c := m.contact(name)
		link := c.link
		m.mu.Unlock()
		if link != nil {
			<-link.done
			continue
		}
		to := m.targets()[name]
		if !to.listed && !m.cfg.Lost() {
			continue
		}
		link, err := m.dial(ctx, name, to.address)
		if err == nil {
			m.serve(ctx, link, open)
			continue
		}
		m.mu.Lock()
		if c.link == nil {
			c.err = err
		}
		m.mu.Unlock()
	}
}

func (m *Mesh) dial(ctx context.Context, name, address string) (*Link, error) {
	if address == "" {
		return nil, errors.New("it has not called, and its address is unknown; add it to the list of peers")
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	link, err := m.handshake(ctx, tls.Client(conn, m.dialing), true)
	switch {
	case err != nil:
		return nil, fmt.Errorf("handshake with %s: %w; check the address, and that both nodes have the same genesis file", address, err)
	case link.Name == name:
		return link, nil
	case link.Name != "":
		err = fmt.Errorf("%s is the address of %s; correct the list of peers", address, link.Name)
	case m.cfg.Lost():
		link.Name, link.Guide = name+" (unconfirmed)", true
		return link, nil
	default:
		err = fmt.Errorf("%s answers, but %w", address, errStranger)
	}
	conn.Close()
	return nil, err
}
