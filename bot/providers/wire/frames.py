"""AWS's binary event stream. botocore reads it too, at several times the cost, and a bearer token needs no botocore."""

import re
import struct
from zlib import crc32

PRELUDE = struct.Struct(">III")  # the frame's length, the headers' length, and a checksum of those two
CHECKSUM_BYTES = 4
MAX_FRAME_BYTES = 16 << 20
# A header is its name, the type 7 for a string, two bytes of length, and the value.
FAILURE_NAME = re.compile(rb":(?:exception-type|error-code)\x07..([A-Za-z]+)", re.DOTALL)


class FrameSplitter:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def split(self, chunk: bytes) -> tuple[list[bytes], tuple[str, str] | None]:
        """The payloads of the events that `chunk` completes, and the name and payload of a failure after them."""
        buffer, at = self._buffer, 0
        buffer += chunk
        payloads: list[bytes] = []
        while len(buffer) - at >= PRELUDE.size:
            size, headers_size, _ = PRELUDE.unpack_from(buffer, at)
            body = PRELUDE.size + headers_size
            if not body + CHECKSUM_BYTES <= size <= MAX_FRAME_BYTES:
                raise ValueError("a frame has an impossible length")
            if len(buffer) - at < size:
                break
            frame = bytes(buffer[at : at + size - CHECKSUM_BYTES])
            at += size
            if crc32(frame) != int.from_bytes(buffer[at - CHECKSUM_BYTES : at]):
                raise ValueError("a frame has a wrong checksum")
            if b":event-type" not in frame[:body]:
                name = FAILURE_NAME.search(frame, 0, body)
                return payloads, (name[1].decode() if name else "error", frame[body:].decode(errors="replace"))
            payloads.append(frame[body:])
        del buffer[:at]
        return payloads, None
