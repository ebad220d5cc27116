"""Scopes without a GPU: kernlight run -- python host_scopes.py"""

import hashlib
import zlib

import kernlight

data = bytes(range(256)) * 4096

for _ in range(20):
    with kernlight.scope("step", {"bytes": len(data)}):
        with kernlight.scope("compress"):
            zlib.compress(data)
        with kernlight.scope("hash"):
            hashlib.sha256(data).digest()
