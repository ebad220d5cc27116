"""Copies a recording without the name and the paths of its machine, so that it can join tests/data.

python tests/scrub.py RECORDING COPY TEXT...

Each TEXT, such as /home/me/kernlight/, is cut from the command, the names, the notes and the artifacts' paths.
"""

import io
import struct
import sys
from pathlib import Path

import xxhash
import zstandard

FILE_HEADER_BYTES = 12
CHUNK_HEADER = struct.Struct("<4sIQQI")  # without its own checksum
# As (kind, column) of docs/format.md.
HOST, COMMAND, NAME, NOTE, ARTIFACT_PATH = (1, 6), (1, 7), (2, 3), (13, 0), (18, 2)


def read_number(source):
    number = shift = 0
    while (byte := source.read(1)[0]) & 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def sized(data):
    return number(len(data)) + data


def pieces(source):
    while source.tell() < len(source.getbuffer()):
        yield source.read(read_number(source))


def scrub_column(place, column, unwanted):
    if place not in (HOST, COMMAND, NAME, NOTE, ARTIFACT_PATH):
        return column
    texts = [b"example" if place == HOST else text for text in pieces(io.BytesIO(column))]
    for each in unwanted:
        texts = [text.replace(each, b"") for text in texts]
    return b"".join(map(sized, texts))


def scrub_tables(data, unwanted):
    source, out = io.BytesIO(data), b""
    while source.tell() < len(data):
        kind, table = read_number(source), io.BytesIO(next(pieces(source)))
        rows = number(read_number(table))
        columns = b"".join(sized(scrub_column((kind, at), each, unwanted)) for at, each in enumerate(pieces(table)))
        if left := [text for text in unwanted if text in columns]:
            sys.exit(
                f"{left[0].decode()} stays in a record of kind {kind}. Record with --no-source, or in another folder."
            )
        out += number(kind) + sized(rows + columns)
    return out


def scrub(recording, unwanted):
    source = io.BytesIO(recording)
    out = source.read(FILE_HEADER_BYTES)
    while header := source.read(CHUNK_HEADER.size + 4):
        magic, stored_bytes, sequence, _, plain_bytes = CHUNK_HEADER.unpack_from(header)
        plain = scrub_tables(zstandard.decompress(source.read(stored_bytes), plain_bytes), unwanted)
        stored = zstandard.compress(plain, 19)
        header = CHUNK_HEADER.pack(magic, len(stored), sequence, xxhash.xxh3_64_intdigest(stored), len(plain))
        out += header + struct.pack("<I", xxhash.xxh3_64_intdigest(header) & 0xFFFFFFFF) + stored
    return out


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    longest_first = sorted(map(str.encode, sys.argv[3:]), key=len, reverse=True)
    Path(sys.argv[2]).write_bytes(scrub(Path(sys.argv[1]).read_bytes(), longest_first))
