// Package session holds the rules of an MQTT session that spans the network.
// It has no clock and does no I/O.
//
// The Registry is the replicated half: every validator feeds it the same Events
// and reaches the same sessions. Stream and Window are the half that runs on the
// client's node: they turn a session and the log into packets to send, and the
// client's acknowledgements into Progress, from which any node can carry on.
package session

// Bounds that every validator enforces alike.
const (
	MaxSessions      = 2_000_000 // in one realm
	MaxSubscriptions = 200_000   // in one session, with ended ones that still have messages to deliver
	MaxGroupMembers  = 2_000     // in one shared subscription
	MaxFilters       = 10_000    // in one SUBSCRIBE or UNSUBSCRIBE
	// MaxWindow bounds the deliveries from the oldest unacknowledged one to the newest.
	MaxWindow = 8192
)
