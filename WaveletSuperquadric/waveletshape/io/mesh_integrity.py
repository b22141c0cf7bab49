"""Detecting truncated mesh files, on which VTK's readers crash or return part of the surface."""

import re
from collections.abc import Callable
from pathlib import Path

_STL_HEADER_BYTES, _STL_TRIANGLE_BYTES = 84, 50
_PLY_TYPE_BYTES = {
    **dict.fromkeys((b"char", b"uchar", b"int8", b"uint8"), 1),
    **dict.fromkeys((b"short", b"ushort", b"int16", b"uint16"), 2),
    **dict.fromkeys((b"int", b"uint", b"int32", b"uint32", b"float", b"float32"), 4),
    **dict.fromkeys((b"double", b"float64"), 8),
}
_VTK_SECTION_PATTERN = re.compile(
    rb"^(POINTS|VERTICES|LINES|POLYGONS|TRIANGLE_STRIPS) +(\d+) +(\w+) *\r?\n", re.MULTILINE
)
_VTK_CUT_HEADING_PATTERN = re.compile(rb"\n(POL|TRI)[A-Z_]*[ \d]*\Z")


def is_complete_mesh_file(path: Path) -> bool:
    """Return whether `path` holds all the vertices and faces that it declares."""
    check = _CHECKS_BY_SUFFIX.get(path.suffix.lower())
    try:
        return not check or check(path.read_bytes())
    except (ValueError, KeyError, IndexError):
        return False


def _is_complete_stl(content: bytes) -> bool:
    triangle_count = int.from_bytes(content[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    is_binary = len(content) >= _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * triangle_count
    return is_binary or content.rstrip().rpartition(b"\n")[2].lower().split()[0] == b"endsolid"


def _is_complete_ply(content: bytes) -> bool:
    """Walk the elements, counting tokens in an ASCII file and bytes in a binary one."""
    header, body = re.split(rb"end_header *\r?\n", content, maxsplit=1)
    elements: list[tuple[int, list[list[bytes]]]] = []
    for words in map(bytes.split, header.splitlines()):
        if words[:1] == [b"element"]:
            elements.append((int(words[2]), []))
        elif words[:1] == [b"property"]:
            elements[-1][1].append(words[2:4] if words[1] == b"list" else words[1:2])
    if b"format ascii" in header:
        return _is_complete_ascii_ply(body, [element for element in elements if element[0]])
    offset, is_big_endian = 0, b"big_endian" in header
    for count, properties in elements:
        sizes = [[_PLY_TYPE_BYTES[name] for name in types] for types in properties]
        if all(len(types) == 1 for types in sizes):
            offset += count * sum(types[0] for types in sizes)
            continue
        for _ in range(count):
            for size, *item_size in sizes:
                field = body[offset : offset + size]
                length = int.from_bytes(field, "big" if is_big_endian else "little")
                offset += size + length * sum(item_size)
            if offset > len(body):
                return False
    return offset <= len(body)


def _is_complete_ascii_ply(body: bytes, elements: list[tuple[int, list[list[bytes]]]]) -> bool:
    lines = [line for line in body.splitlines() if line.strip()]
    tokens, offset = lines[sum(count for count, _ in elements) - 1].split(), 0
    for types in elements[-1][1]:
        offset += 1 + (int(tokens[offset]) if len(types) > 1 else 0)
    return offset <= len(tokens)


def _is_complete_vtk(content: bytes) -> bool:
    """Check the length of the last geometry section of a legacy file, in version 4 or 5."""
    *_, section = _VTK_SECTION_PATTERN.finditer(content)
    body, count, item_type = content[section.end() :], int(section[2]), section[3]
    if section[1] == b"POINTS":
        count *= 3
    else:
        count = int(section[3])
        if b"Version 5" in content[:32]:
            item_type, body = body[body.index(b"CONNECTIVITY") :].split(b"\n", 1)
    if _VTK_CUT_HEADING_PATTERN.search(content[-40:]):
        return False
    if re.search(rb"^ASCII", content[:1024], re.MULTILINE | re.IGNORECASE):
        return len(body.split(maxsplit=count)) >= count
    return len(body) >= count * (8 if re.search(rb"double|int64", item_type) else 4)


def _is_complete_obj(content: bytes) -> bool:
    """OBJ declares no counts. If it ends within a line, its faces must pair up all their edges."""
    if content.endswith((b"\n", b"\r")):
        return True
    unpaired_edges: set[frozenset[bytes]] = set()
    faces = re.findall(rb"^f[ \t](.*)", re.sub(rb"/\S*", b"", content), re.MULTILINE)
    for indices in map(bytes.split, faces):
        unpaired_edges ^= set(map(frozenset, zip(indices, indices[1:] + indices[:1], strict=True)))
    return bool(faces) and not unpaired_edges


_CHECKS_BY_SUFFIX: dict[str, Callable[[bytes], bool]] = {
    ".stl": _is_complete_stl,
    ".ply": _is_complete_ply,
    ".vtk": _is_complete_vtk,
    ".obj": _is_complete_obj,
}
