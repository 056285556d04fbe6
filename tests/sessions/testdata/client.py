"""Publish one retained message at QoS 2, or print each message as "<retain flag> <payload>".

Usage: client.py PROTOCOL_LEVEL HOST:PORT publish TOPIC PAYLOAD
       client.py PROTOCOL_LEVEL HOST:PORT subscribe CLIENT_ID PERSISTENT WILL_TOPIC FILTER...
"""
import sys

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

level = int(sys.argv[1])
host, port = sys.argv[2].rsplit(":", 1)


def publish(topic, payload):
    client = mqtt.Client(protocol=level)
    client.on_connect = lambda *_: client.publish(topic, payload, qos=2, retain=True)
    client.on_publish = lambda *_: client.disconnect()
    client.connect(host, int(port))
    client.loop_forever()


def subscribe(client_id, persistent, will, *filters):
    clean, options = persistent != "true", {}
    if level == mqtt.MQTTv5:
        client = mqtt.Client(client_id=client_id, protocol=level)
        options = {"clean_start": clean, "properties": Properties(PacketTypes.CONNECT)}
        options["properties"].SessionExpiryInterval = 0 if clean else 3600
    else:
        client = mqtt.Client(client_id=client_id, protocol=level, clean_session=clean)
    if will:
        client.will_set(will, "gone", qos=1)
    client.on_connect = lambda *_: client.subscribe([(name, 1) for name in filters])
    client.on_message = lambda _client, _data, message: print(int(message.retain), message.payload.decode(), flush=True)
    client.connect(host, int(port), **options)
    client.loop_forever()


{"publish": publish, "subscribe": subscribe}[sys.argv[3]](*sys.argv[4:])
