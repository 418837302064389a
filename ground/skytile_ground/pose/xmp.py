"""The properties in a picture's XMP packets."""

import re
from collections.abc import Iterable
from contextlib import suppress
from xml.parsers import expat

_STANDARD, _EXTENDED = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_GUID, _CHUNK_HEAD = 32, 40  # bytes; the whole length and the chunk's offset follow the GUID
_LONGEST_KEY = 200  # or a deeply nested packet would fill the memory
_NOT_CONTENT = re.compile(r"<\?[^<>]*\?>|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)")
_PREFIXES = {
    # A word of a namespace, which makers spell in many ways; and the prefix that it gets here.
    "pix4d": "camera",
    "sensefly": "camera",
    "dji": "drone-dji",
    "parrot": "drone-parrot",
    "skydio": "drone-skydio",
    "yuneec": "drone-yuneec",
    "adobe.com/exif/1.0/": "exif",
    "adobe.com/tiff/": "tiff",
}


def jpeg_packets(segments: Iterable[bytes]) -> list[bytes]:
    """A packet that is too long for one segment lies in chunks, in any order."""
    packets, chunks, extended = [], [], dict[bytes, bytes]()
    for segment in segments:
        if segment.startswith(_EXTENDED):
            chunks.append(segment.removeprefix(_EXTENDED))
        elif segment.startswith(_STANDARD) or b"<rdf:" in segment:
            packets.append(segment.removeprefix(_STANDARD))
    for chunk in sorted(chunks):
        extended[chunk[:_GUID]] = extended.get(chunk[:_GUID], b"") + chunk[_CHUNK_HEAD:]
    return [*packets, *extended.values()]


class Packet:
    """Cameras use prefixes that they never declare, so the namespaces are followed here and not by expat."""

    def __init__(self, content: bytes | str) -> None:
        self.values: dict[str, str] = {}
        """By `prefix:name`, or `prefix:name/field`, in lower case. A list's items are joined by commas."""
        self.is_whole = False
        self._namespaces: dict[str, str] = {}
        self._open: list[str] = []
        self._text = ""
        text = content.decode(errors="replace") if isinstance(content, bytes) else content
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.buffer_text = self._characters, True
        # Inside an element of ours there can be no DTD, and so no entity.
        with suppress(expat.ExpatError):  # anything may follow a packet's end
            parser.Parse("<packet>" + _BARE_AMPERSAND.sub("&amp;", _NOT_CONTENT.sub("", text)))

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._namespaces |= {key[6:]: value for key, value in attributes.items() if key.startswith("xmlns:")}
        self._open.append(self._key(name))
        self._text = ""
        for key, value in attributes.items():
            if not key.startswith(("xml", "rdf:")):
                self.values[self._key(key)] = value.strip()

    def _characters(self, text: str) -> None:
        self._text += text

    def _end(self, name: str) -> None:
        key, value, self._text = self._open.pop(), self._text.strip(), ""
        self.is_whole |= name.endswith(":RDF")
        if key and value:
            is_next_item = name.endswith(":li") and key in self.values
            self.values[key] = f"{self.values[key]},{value}" if is_next_item else value

    def _key(self, name: str) -> str:
        """RDF's own elements only wrap a property, and go by its key."""
        outer = self._open[-1] if self._open else ""
        prefix, _, local = name.rpartition(":")
        namespace = self._namespaces.get(prefix, prefix).lower()
        if prefix in ("", "x", "rdf") or "rdf-syntax" in namespace or namespace == "adobe:ns:meta/":
            return outer
        if outer:
            return f"{outer}/{local.lower()}"[:_LONGEST_KEY]
        usual = next((usual for word, usual in _PREFIXES.items() if word in namespace), prefix)
        return f"{usual}:{local}".lower()
