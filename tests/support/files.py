"""Small input files, made on the spot."""

import struct

import numpy as np
import pytest
from openpyxl import Workbook

from riskglass.core.errors import InputError
from riskglass.read.tables import read_table


def saved(folder, content, *, name="clinic.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def workbook(folder, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "clinic.xlsx")
    return folder / "clinic.xlsx"


def cells(table, name):
    """A column as a list, with None for missing."""
    column = table.frame[name]
    return column.astype(object).where(column.notna(), None).tolist()


def codes(result):
    return [finding.code for finding in result.findings]


def ledger(table):
    return {entry.reason: entry.lines for entry in table.ledger}


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        read_table(source, **options)
    return str(caught.value)


def sas_number(value, width=8):
    """A number or a special missing value (a letter) as a sas7bdat file stores it."""
    if isinstance(value, str):
        return (bytes(5) + bytes([~ord(value) & 0xFF, 0xFF, 0xFF]))[-width:]
    return np.float64(value).tobytes()[-width:]


def sas7bdat(columns):
    """A 32-bit, little-endian SAS data set of numeric columns: {name: (bytes wide, values)}."""
    size, count = 4096, len(columns)
    row_length = sum(width for width, _ in columns.values())
    rows = len(next(iter(columns.values()))[1])
    header = bytearray(1024)
    header[12:32] = bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
    header[32:40] = b"\x22\x22\x00\x22\x22\x01\x021"
    header[70] = 20  # UTF-8
    struct.pack_into("<3I", header, 196, len(header), size, 2)
    header[216:224] = b"9.0401M2"

    row_size = bytearray(b"\xf7" * 4 + bytes(476))
    struct.pack_into("<2I", row_size, 20, row_length, rows)
    names = attributes = b""
    text, offset = bytes(24), 0
    for name, (width, _) in columns.items():
        names += struct.pack("<4H", 0, len(text) + 8, len(name), 0)
        attributes += struct.pack("<2IHBB", offset, width, 0, 1, 0)
        text, offset = text + name.encode().ljust(8), offset + width

    def block(signature, payload):
        length = len(payload) + 8
        return struct.pack("<iH6x", signature, length) + payload + bytes(8)

    subheaders = [bytes(row_size), b"\xf6" * 4 + struct.pack("<2I", count, 0)]
    subheaders += [block(-3, text), block(-1, names), block(-4, attributes)]
    subheaders += [b"\xfe\xfb\xff\xff" + bytes(48)] * count
    meta, end = bytearray(size), size
    struct.pack_into("<3H", meta, 16, 0, len(subheaders), len(subheaders))
    for place, subheader in enumerate(subheaders):
        end -= len(subheader)
        meta[end : end + len(subheader)] = subheader
        struct.pack_into("<2I", meta, 24 + 12 * place, end, len(subheader))
    data = bytes(16) + struct.pack("<4H", 0x100, rows, 0, 0)
    for row in range(rows):
        data += b"".join(sas_number(values[row], width) for width, values in columns.values())
    return bytes(header + meta) + data.ljust(size, b"\0")
