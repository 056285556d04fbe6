package rawmqtt

import (
	"fmt"
	"io"

	"github.com/eclipse/paho.golang/packets"
	v3 "github.com/eclipse/paho.mqtt.golang/packets"
)

// writeV3 writes a client's packet without what only MQTT 5 has.
func writeV3(w io.Writer, packet packets.Packet) error {
	header := func(kind, qos byte) v3.FixedHeader { return v3.FixedHeader{MessageType: kind, Qos: qos} }
	var out v3.ControlPacket
	switch p := packet.(type) {
	case *packets.Connect:
		out = &v3.ConnectPacket{
			FixedHeader: header(v3.Connect, 0), ProtocolName: p.ProtocolName, ProtocolVersion: p.ProtocolVersion,
			ClientIdentifier: p.ClientID, CleanSession: p.CleanStart, Keepalive: p.KeepAlive,
			WillFlag: p.WillFlag, WillQos: p.WillQOS, WillRetain: p.WillRetain, WillTopic: p.WillTopic, WillMessage: p.WillMessage,
			UsernameFlag: p.UsernameFlag, Username: p.Username, PasswordFlag: p.PasswordFlag, Password: p.Password,
		}
	case *packets.Publish:
		out = &v3.PublishPacket{
			FixedHeader: v3.FixedHeader{MessageType: v3.Publish, Qos: p.QoS, Dup: p.Duplicate, Retain: p.Retain},
			TopicName:   p.Topic, MessageID: p.PacketID, Payload: p.Payload,
		}
	case *packets.Puback:
		out = &v3.PubackPacket{FixedHeader: header(v3.Puback, 0), MessageID: p.PacketID}
	case *packets.Pubrec:
		out = &v3.PubrecPacket{FixedHeader: header(v3.Pubrec, 0), MessageID: p.PacketID}
	case *packets.Pubrel:
		out = &v3.PubrelPacket{FixedHeader: header(v3.Pubrel, 1), MessageID: p.PacketID}
	case *packets.Pubcomp:
		out = &v3.PubcompPacket{FixedHeader: header(v3.Pubcomp, 0), MessageID: p.PacketID}
	case *packets.Subscribe:
		subscribe := &v3.SubscribePacket{FixedHeader: header(v3.Subscribe, 1), MessageID: p.PacketID}
		for _, s := range p.Subscriptions {
			subscribe.Topics, subscribe.Qoss = append(subscribe.Topics, s.Topic), append(subscribe.Qoss, s.QoS)
		}
		out = subscribe
	case *packets.Unsubscribe:
		out = &v3.UnsubscribePacket{FixedHeader: header(v3.Unsubscribe, 1), MessageID: p.PacketID, Topics: p.Topics}
	case *packets.Pingreq:
		out = v3.NewControlPacket(v3.Pingreq)
	case *packets.Disconnect:
		out = v3.NewControlPacket(v3.Disconnect)
	default:
		return fmt.Errorf("an MQTT 3 client cannot send a %T", packet)
	}
	return out.Write(w)
}

// readV3 reads a server's packet, and gives it empty properties.
func readV3(r io.Reader) (packets.Packet, error) {
	packet, err := v3.ReadPacket(r)
	if err != nil {
		return nil, err
	}
	none := &packets.Properties{}
	switch p := packet.(type) {
	case *v3.ConnackPacket:
		return &packets.Connack{Properties: none, ReasonCode: p.ReturnCode, SessionPresent: p.SessionPresent}, nil
	case *v3.PublishPacket:
		return &packets.Publish{
			Properties: none, PacketID: p.MessageID, Topic: p.TopicName, Payload: p.Payload, QoS: p.Qos, Duplicate: p.Dup, Retain: p.Retain,
		}, nil
	case *v3.PubackPacket:
		return &packets.Puback{Properties: none, PacketID: p.MessageID}, nil
	case *v3.PubrecPacket:
		return &packets.Pubrec{Properties: none, PacketID: p.MessageID}, nil
	case *v3.PubrelPacket:
		return &packets.Pubrel{Properties: none, PacketID: p.MessageID}, nil
	case *v3.PubcompPacket:
		return &packets.Pubcomp{Properties: none, PacketID: p.MessageID}, nil
	case *v3.SubackPacket:
		return &packets.Suback{Properties: none, PacketID: p.MessageID, Reasons: p.ReturnCodes}, nil
	case *v3.UnsubackPacket:
		return &packets.Unsuback{Properties: none, PacketID: p.MessageID}, nil
	case *v3.PingrespPacket:
		return &packets.Pingresp{}, nil
	}
	return nil, fmt.Errorf("an MQTT 3 server may not send %v", packet)
}
