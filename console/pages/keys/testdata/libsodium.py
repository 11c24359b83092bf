#!/usr/bin/env python3
"""Prints libsodium.json: boxes that the system's libsodium sealed to a throwaway identity.

    python3 libsodium.py > libsodium.json
"""
import base64
import ctypes
import ctypes.util
import json

sodium = ctypes.CDLL(ctypes.util.find_library("sodium"))
assert sodium.sodium_init() >= 0
sodium.sodium_version_string.restype = ctypes.c_char_p

public, private = ctypes.create_string_buffer(32), ctypes.create_string_buffer(32)
assert sodium.crypto_box_keypair(public, private) == 0


def text(buffer):
    return base64.b64encode(buffer.raw).decode()


def sealed(name, value, *destinations):
    key = {"name": name, "value": value, "destinations": destinations}
    plain = json.dumps({"version": 1, **key}, ensure_ascii=False).encode()
    box = ctypes.create_string_buffer(len(plain) + sodium.crypto_box_sealbytes())
    assert sodium.crypto_box_seal(box, plain, ctypes.c_ulonglong(len(plain)), public) == 0
    return {**key, "box": text(box)}


print(json.dumps({
    "libsodium": sodium.sodium_version_string().decode(),
    "identity": {"version": 1, "public": text(public), "private": text(private)},
    "keys": [
        sealed("shortest", "12345678", "https://example.com"),
        sealed("unicode", 'pässwörd "🔑" \\ \u2028 <b>', "npm:@scope/server", "https://example.com:8443"),
        sealed("lines", "first line\nsecond line\n" * 12, "pypi:server"),
    ],
}, indent=2))
