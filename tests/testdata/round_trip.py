"""Publish at each QoS on one node, and print what arrives on another.

Usage: round_trip.py PROTOCOL_LEVEL PUBLISHER_HOST:PORT SUBSCRIBER_HOST:PORT
"""
import queue
import sys

import paho.mqtt.client as mqtt

TIMEOUT = 60
level = int(sys.argv[1])
events = queue.Queue()


def connect(role, address):
    host, port = address.rsplit(":", 1)
    client = mqtt.Client(client_id=f"python-{role}-{level}", protocol=level)
    client.on_connect = client.on_subscribe = lambda *_: events.put(None)
    client.on_message = lambda _client, _data, message: events.put(message)
    client.connect(host, int(port))
    client.loop_start()
    events.get(timeout=TIMEOUT)
    return client


publisher, subscriber = connect("pub", sys.argv[2]), connect("sub", sys.argv[3])
subscriber.subscribe("python/+/temp/#", qos=2)
events.get(timeout=TIMEOUT)
for qos in range(3):
    sent = publisher.publish("python/room1/temp", "28.51", qos=qos)
    sent.wait_for_publish(TIMEOUT)
    assert sent.is_published()
    message = events.get(timeout=TIMEOUT)
    print(message.topic, message.qos, message.payload.decode())
publisher.disconnect()
subscriber.disconnect()
