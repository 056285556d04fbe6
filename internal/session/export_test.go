package session

const MaxTimersPerBlock = maxTimersPerBlock

// SetMaxSessions spares a test from making millions of sessions.
func (g *Registry) SetMaxSessions(limit int) { g.maxSessions = limit }
