package quota

import (
	"context"
	"errors"
	"time"
)

var errChanged = errors.New("the quota has changed")

// Client is one publisher. It holds no count of its own, so making another refills nothing.
type Client struct {
	meter      *Meter
	member, id string
}

// Client returns a member's publisher with the given client id, which its records name as their device.
func (m *Meter) Client(member, client string) *Client { return &Client{m, member, client} }

// Wait returns when the client may publish a message of this Size, and counts it. Only ctx can make it fail.
func (c *Client) Wait(ctx context.Context, bytes int) error {
	for {
		a := c.meter.accounts()[c.member]
		if a == nil {
			return nil
		}
		err := c.waitAsClient(ctx, a, bytes)
		if err == nil {
			err = c.waitAsMember(ctx, a, bytes)
		}
		if !errors.Is(err, errChanged) {
			return err
		}
	}
}

func (c *Client) waitAsClient(ctx context.Context, a *account, bytes int) error {
	if a.client == (rate{}) {
		return nil
	}
	for {
		c.meter.mu.Lock()
		own, now := c.meter.clientAllowance(a, c.id), time.Now()
		delay := own.delay(now)
		if delay <= 0 {
			own.admit(a.client, now, bytes)
		}
		c.meter.mu.Unlock()
		if delay <= 0 {
			return nil
		}
		if err := a.sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// waitAsMember serves a member's clients in order of arrival. The first in line waits
// only for the debt that it finds, so that another node's clients cannot starve it.
func (c *Client) waitAsMember(ctx context.Context, a *account, bytes int) error {
	if a.member == (rate{}) {
		return nil
	}
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-a.closed:
		return errChanged
	case <-ctx.Done():
		return ctx.Err()
	}
	c.meter.mu.Lock()
	delay := a.total.delay(time.Now())
	c.meter.mu.Unlock()
	if delay > 0 {
		if err := a.sleep(ctx, delay); err != nil {
			return err
		}
	}
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	a.total.admit(a.member, time.Now(), bytes)
	return nil
}

func (a *account) sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-a.closed:
		return errChanged
	case <-ctx.Done():
		return ctx.Err()
	}
}
