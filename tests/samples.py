"""Pictures and PDFs to send, sound and hostile."""

import io
import random
import struct
import zlib

from PIL import Image


def picture(kind="PNG", size=(64, 48), colour="red", **options):
    Image.new("RGBA" if len(colour) == 4 and kind != "JPEG" else "RGB", size, colour).save(
        file := io.BytesIO(), kind, **options
    )
    return file.getvalue()


def noise(size, kind="PNG", **options):
    pixels = random.Random(1).randbytes(size[0] * size[1] * 3)
    Image.frombytes("RGB", size, pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def picture_bomb(side=60_000):
    """A small PNG whose header promises billions of pixels."""
    sound = picture()
    header = b"IHDR" + struct.pack(">II", side, side) + sound[24:29]
    return sound[:12] + header + struct.pack(">I", zlib.crc32(header)) + sound[33:]


def pdf(*pages, password=None, packed=None):
    """A page for each text. `packed` is a deflated content stream for one more."""
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    lines = ("".join(f"({line}) Tj T* " for line in text.splitlines()) for text in pages)
    streams = [zlib.compress(f"BT /F1 9 Tf 11 TL 20 760 Td {shown}ET".encode()) for shown in lines]
    for data in streams + [packed] * bool(packed):
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = named(Font=named(F1=font))
        stream = StreamObject.initialize_from_dictionary(
            named(Filter=NameObject("/FlateDecode")) | {"__streamdata__": data}
        )
        page[NameObject("/Contents")] = writer._add_object(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="RC4-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def pdf_bomb(megabytes=900):
    """A page that unpacks to that many. A flushed block can be repeated, which saves packing them all."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(b"BT (boom) Tj ET " * 65536) + packer.flush(zlib.Z_FULL_FLUSH)
    return pdf(packed=b"\x78\x9c" + block * megabytes + packer.flush())
