package broker

import (
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
)

// renderer turns deliveries into PUBLISH packets for one client.
type renderer struct {
	encoder codec.Encoder
	now     ledger.Time
	publish codec.Publish
}

// render returns the packet, valid until the next call, and whether it
// may be sent: not if it has expired [MQTT-3.3.2-5] or is too large [MQTT-3.1.2-25].
func (x *renderer) render(d *session.Delivery) (*codec.Publish, bool) {
	r, p := d.Record, &x.publish
	*p = codec.Publish{Topic: d.Topic, QoS: d.QoS, Retain: d.Retain, Payload: r.Payload, Properties: p.Properties[:0]}
	var properties ledger.Properties
	if d.Notice {
		p.Payload = notice(r)
		properties.ContentType = new("application/json")
	} else if r.Properties != nil {
		properties = *r.Properties
		if expiry, expires := r.Expiry(); expires {
			if expiry <= x.now {
				return p, false
			}
			const second = ledger.Time(time.Second / time.Microsecond)
			left := min((expiry-x.now+second-1)/second, ledger.Time(*properties.ExpirySeconds))
			properties.ExpirySeconds = new(uint32(left)) // [MQTT-3.3.2-6]
		}
	}
	if x.encoder.Version == codec.MQTT5 {
		if d.Annotate && !session.IsNodeTopic(d.Topic) {
			properties.User = slices.Concat(properties.User, annotations(r))
		}
		p.Properties = codec.AppendProperties(p.Properties, &properties, d.IDs)
	}
	return p, x.encoder.Fits(p)
}

func annotations(r *ledger.Record) []ledger.UserProperty {
	const prefix = ledger.ReservedPropertyPrefix
	return []ledger.UserProperty{
		{Name: prefix + "index", Value: strconv.FormatUint(r.Index, 10)},
		{Name: prefix + "height", Value: strconv.FormatUint(r.Height, 10)},
		{Name: prefix + "time", Value: r.Time.UTC().Format(time.RFC3339Nano)},
		{Name: prefix + "member", Value: r.Member},
		{Name: prefix + "verdict", Value: r.Verdict.String()},
	}
}

// notice tells of a flagged or rejected record. It shows the header alone, so a rejected payload reaches nobody.
func notice(r *ledger.Record) []byte {
	// Every field was checked to be valid text before it was recorded, so this cannot fail.
	payload, _ := json.Marshal(struct {
		Index   uint64         `json:"index"`
		Height  uint64         `json:"height"`
		Time    time.Time      `json:"time"`
		Topic   string         `json:"topic"`
		Member  string         `json:"member"`
		Verdict ledger.Verdict `json:"verdict"`
		Checks  []ledger.Check `json:"checks"`
	}{r.Index, r.Height, r.Time.UTC(), r.Topic, r.Member, r.Verdict, r.Checks})
	return payload
}
