#!/usr/bin/python3
"""Checks a SealMQ proof or bundle: python3 verify.py GENESIS FILE

It follows docs/ledger-format.md and shares no code with the nodes. It needs python3-cryptography.
"""
import base64
import hashlib
import json
import re
import sys
from datetime import datetime
from types import SimpleNamespace

try:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
except ImportError:
    sys.exit("verify.py needs the module cryptography (on Debian: apt-get install python3-cryptography)")


def need(condition, cause):
    if not condition:
        raise ValueError(cause)


# Reading JSON. A shape is a dict of fields ("name?" may be left out), a list of one shape, or a function.

def read(shape, value, at):
    if isinstance(shape, dict):
        need(type(value) is dict, f"{at} is not an object")
        fields = {name.rstrip("?"): inner for name, inner in shape.items()}
        for name in value:
            need(name in fields, f"{at} has the unexpected field {name!r}")
        for name in shape:
            need(name in value or name.endswith("?"), f"{at} lacks the field {name!r}")
        return SimpleNamespace(**{name: read(inner, value[name], f"{at}.{name}") if name in value else None
                                  for name, inner in fields.items()})
    if isinstance(shape, list):
        need(type(value) is list, f"{at} is not a list")
        return [read(shape[0], item, f"{at}[{i}]") for i, item in enumerate(value)]
    return shape(value, at)


def scalar(what, kind, valid=lambda _: True, convert=lambda v: v):
    def shape(value, at):
        try:
            need(type(value) is kind and valid(value), what)
            return convert(value)
        except ValueError:
            raise ValueError(f"{at} is not {what}") from None
    return shape


def number(bits):
    return scalar(f"an unsigned number of {bits} bits", int, lambda n: 0 <= n < 1 << bits)


def hexadecimal(*sizes):
    return scalar(f"{sizes[0]} bytes in lower-case hexadecimal", str,
                  lambda s: len(s) / 2 in sizes and re.fullmatch("[0-9a-f]*", s), bytes.fromhex)


def one_of(*names):
    return scalar("one of " + ", ".join(names), str, lambda s: s in names, lambda s: names.index(s) + 1)


def nanoseconds(text):
    match = re.fullmatch(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:[0-5]\d)", text, re.ASCII)
    need(match, "not RFC 3339")
    seconds = int(datetime.fromisoformat(match[1] + match[3].replace("Z", "+00:00")).timestamp())
    need(seconds >= 0, "before 1970")
    return seconds * 10**9 + int((match[2] or "").ljust(9, "0"))


def record_shape(value, at):
    withheld = type(value) is dict and "commitment" in value
    return read(RECORD | ({"commitment": HASH} if withheld else BODY | {"commitment?": HASH}), value, at)


def load(path):
    def unique(pairs):
        need(len(dict(pairs)) == len(pairs), "an object repeats a field")
        return dict(pairs)
    with open(path, encoding="utf-8") as file:
        try:
            return json.load(file, object_pairs_hook=unique)
        except (ValueError, RecursionError) as cause:
            raise ValueError(f"{path} is not valid JSON: {cause}") from None


UINT, HASH, KEY, HASH_OR_EMPTY = number(64), hexadecimal(32), hexadecimal(32), hexadecimal(32, 0)
FORMAT = scalar("1", int, lambda n: n == 1)
BOOL = scalar("true or false", bool)
TEXT = scalar("text", str, convert=str.encode)
BASE64 = scalar("base64 in its one spelling", str,
                lambda s: base64.b64encode(base64.b64decode(s)).decode() == s, base64.b64decode)
NANOS = scalar("a time since 1970", str, convert=nanoseconds)
MICROS = scalar("a time since 1970 in whole microseconds", str,
                lambda s: nanoseconds(s) % 1000 == 0, lambda s: nanoseconds(s) // 1000)

GENESIS = {"format": FORMAT, "rules": UINT, "time": MICROS, "open": BOOL, "members": [{"name": TEXT, "key": KEY}],
           "nodes": [{"name": TEXT, "member": TEXT, "key": KEY, "validator": BOOL, "address?": TEXT}],
           "contracts": [TEXT]}
REASON = one_of("unmet", "not-evaluable", "bad-payload", "too-costly", "missed", "reserved")
RECORD = {"kind": one_of("genesis", "publish", "will", "contract", "emit", "deadline", "act"),
          "verdict": one_of("accepted", "flagged", "rejected"), "index": UINT, "height": UINT, "time": MICROS,
          "node": TEXT, "member": TEXT, "topic": TEXT, "seq": UINT, "replaces": UINT,
          "checks": [{"contract": TEXT, "version": UINT, "failed?": [{"rule": TEXT, "reason": REASON}]}]}
PROPERTIES = {"payload_format?": UINT, "message_expiry?": UINT, "content_type?": TEXT, "response_topic?": TEXT,
              "correlation_data?": BASE64, "user?": [{"name": TEXT, "value": TEXT}]}
BODY = {"qos": number(8), "retain": BOOL, "device": TEXT, "received": MICROS, "payload": BASE64,
        "salt": hexadecimal(16), "properties": lambda v, at: None if v is None else read(PROPERTIES, v, at)}
HEADER_HASHES = ("last_commit_hash", "data_hash", "validators_hash", "next_validators_hash", "consensus_hash",
                 "app_hash", "last_results_hash", "evidence_hash")  # in the order in which they are hashed
HEADER = {"block_version": UINT, "app_version": UINT, "chain_id": TEXT, "height": UINT, "time": NANOS,
          "last_block_hash": HASH_OR_EMPTY, "last_parts": {"total": UINT, "hash": HASH_OR_EMPTY},
          "proposer": hexadecimal(20), **dict.fromkeys(HEADER_HASHES, HASH_OR_EMPTY)}
SIGNED = {"header": HEADER, "round": UINT, "parts": {"total": UINT, "hash": HASH},
          "validators": [{"key": KEY, "power": UINT, "vote?": {"time": NANOS, "signature": hexadecimal(64)}}]}
CHECKPOINT = {"size": UINT, "root": HASH, "time": MICROS, "state": HASH, "signed": SIGNED, "changes": [SIGNED]}
ITEM = {"record": record_shape, "path": [HASH]}
PROOF = {"format": FORMAT, **ITEM, "checkpoint": CHECKPOINT}
BUNDLE = {"format": FORMAT, "records": [ITEM], "checkpoint": CHECKPOINT}


# The page's notation, with blob for its bytes, each for its list, varint for its int and string for its str.

def H(b): return hashlib.sha256(b).digest()
def byte(n): return bytes([n])
def uint(n): return byte(n) if n < 128 else byte(n & 127 | 128) + uint(n >> 7)
def blob(b): return uint(len(b)) + b
def flags(*bits): return byte(sum(bit << i for i, bit in enumerate(bits)))
def each(xs, encode): return uint(len(xs)) + b"".join(map(encode, xs))
def tag(p): return blob(b"sealmq/" + p) + byte(1)
def varint(f, n): return uint(8 * f) + uint(n) if n else b""
def fix(f, n): return uint(8 * f + 1) + n.to_bytes(8, "little") if n else b""
def msg(f, b): return uint(8 * f + 2) + blob(b)
def string(f, b): return msg(f, b) if b else b""
def stamp(t): return varint(1, t // 10**9) + varint(2, t % 10**9)
def block_id(digest, parts): return string(1, digest) + msg(2, varint(1, parts.total) + string(2, parts.hash))
def split(n): return 1 << (n - 1).bit_length() - 1  # the largest power of two that is less than n


def tree(items):
    if len(items) < 2:
        return H(byte(0) + items[0] if items else b"")
    k = split(len(items))
    return H(byte(1) + tree(items[:k]) + tree(items[k:]))


def chain_id(g):
    digest = H(tag(b"genesis") + uint(g.rules) + uint(g.time) + flags(g.open)
               + each(g.members, lambda m: blob(m.name) + m.key)
               + each(g.nodes, lambda n: blob(n.name) + blob(n.member) + n.key + flags(n.validator))
               + each(g.contracts, blob))
    return b"sealmq-" + digest.hex()[:40].encode()


# Records

def properties(p):
    optional = [(p.payload_format, uint), (p.message_expiry, uint), (p.content_type, blob),
                (p.response_topic, blob), (p.correlation_data, blob)]
    return (flags(*(value is not None for value, _ in optional))
            + b"".join(encode(value) for value, encode in optional if value is not None)
            + each(p.user or [], lambda u: blob(u.name) + blob(u.value)))


def body(r):
    return (byte(r.qos) + flags(r.retain, r.properties is not None) + blob(r.device) + uint(r.received)
            + (properties(r.properties) if r.properties else b"") + blob(r.payload))


def leaf_hash(r):
    def check(c):
        return blob(c.contract) + uint(c.version) + each(c.failed or [], lambda f: blob(f.rule) + byte(f.reason))
    header = (byte(1) + byte(r.kind) + byte(r.verdict) + uint(r.index) + uint(r.height) + uint(r.time) + blob(r.node)
              + blob(r.member) + blob(r.topic) + uint(r.seq) + uint(r.replaces) + each(r.checks, check))
    return H(byte(0) + header + (r.commitment or H(r.salt + body(r))))


def root_from(leaf, index, size, path):
    need(bool(path) == (size > 1), "a path has the wrong length")
    if size == 1:
        return leaf
    k = split(size)
    if index < k:
        return H(byte(1) + root_from(leaf, index, k, path[:-1]) + path[-1])
    return H(byte(1) + path[-1] + root_from(leaf, index - k, size - k, path[:-1]))


def verify_records(items, checkpoint):
    need(items, "the bundle has no record")
    last_index, last_seq = -1, {}
    for item in items:
        r = item.record
        need(r.index < checkpoint.size, f"record {r.index} is past the end of the log")
        need(root_from(leaf_hash(r), r.index, checkpoint.size, item.path) == checkpoint.root,
             f"record {r.index} and its path do not give the checkpoint's root")
        need(r.index > last_index, f"record {r.index} is repeated or out of order")
        need(r.topic not in last_seq or r.seq == last_seq[r.topic] + 1,
             f"a record of {r.topic.decode()!r} is left out before record {r.index}")
        last_index, last_seq[r.topic] = r.index, r.seq


# Checkpoints

def validators_hash(validators):
    return tree([msg(1, string(1, v.key)) + varint(2, v.power) for v in validators])


def header_hash(h):
    return tree([varint(1, h.block_version) + varint(2, h.app_version), string(1, h.chain_id), varint(1, h.height),
                 stamp(h.time), block_id(h.last_block_hash, h.last_parts),
                 *(string(1, getattr(h, name)) for name in HEADER_HASHES), string(1, h.proposer)])


def verify_votes(signed):
    h = signed.header
    start = varint(1, 2) + fix(2, h.height) + fix(3, signed.round) + msg(4, block_id(header_hash(h), signed.parts))
    voters = [v for v in signed.validators if v.vote]
    for v in voters:
        message = blob(start + msg(5, stamp(v.vote.time)) + string(6, h.chain_id))
        try:
            Ed25519PublicKey.from_public_bytes(v.key).verify(v.vote.signature, message)
        except InvalidSignature:
            raise ValueError(f"header {h.height} has a false vote for {v.key.hex()}") from None
    need(3 * sum(v.power for v in voters) > 2 * sum(v.power for v in signed.validators),
         f"header {h.height} is signed by no more than two thirds of the power")


def verify_checkpoint(c, genesis):
    founders = [SimpleNamespace(key=n.key, power=100) for n in genesis.nodes if n.validator]
    trusted = validators_hash(sorted(founders, key=lambda v: H(v.key)[:20]))
    chain, height = chain_id(genesis), 0
    for signed in c.changes + [c.signed]:
        h = signed.header
        need(h.chain_id == chain, f"header {h.height} is of another network")
        need(h.height > height, f"header {h.height} does not come after height {height}")
        need(validators_hash(signed.validators) == h.validators_hash, f"header {h.height} names other validators")
        need(h.validators_hash == trusted, f"the validators of header {h.height} are not the trusted ones")
        verify_votes(signed)
        trusted, height = h.next_validators_hash, h.height
    need(c.signed.header.app_hash == H(tag(b"app") + uint(c.size) + c.root + uint(c.time) + c.state),
         "the signed app hash is not that of the checkpoint")


def verify(genesis_path, path):
    genesis, raw = read(GENESIS, load(genesis_path), "genesis"), load(path)
    if type(raw) is dict and "records" in raw:
        file = read(BUNDLE, raw, "bundle")
        items, what = file.records, f"a bundle of {len(file.records)} record(s), with no gap in any topic,"
    else:
        file = read(PROOF, raw, "proof")
        items, what = [file], f"record {file.record.index} on {file.record.topic.decode()!r}"
    verify_checkpoint(file.checkpoint, genesis)
    verify_records(items, file.checkpoint)
    withheld = sum(item.record.commitment is not None for item in items)
    return (f"proved: {what} is among the {file.checkpoint.size} records of {chain_id(genesis).decode()}"
            f" as of {raw['checkpoint']['signed']['header']['time']}; bodies withheld: {withheld}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: verify.py GENESIS FILE")
    try:
        print(verify(*sys.argv[1:]))
    except (OSError, ValueError) as error:
        sys.exit(f"refused: {error}")
