"""From a path to its bytes, from bytes to the name of their format, and from bytes to UTF-8 text."""

import codecs
import importlib
import io
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from jaxml.data import limits
from jaxml.data.course import MissingDataError
from jaxml.errors import InputError, counted, listed

MAX_EXPANSION, ANY_EXPANSION_BYTES = 100, 1 << 27  # a compressed file may unpack to the larger of the two
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_UNICODE = ("utf_8", "utf_16")
_CODE_PAGES = ("cp1252", "cp1251", "gb18030", "cp932", "cp949", "big5")
_SIGNATURES = {  # how a file starts, for those whose names do not say what they are
    ".gz": rb"\x1f\x8b",
    ".zip": rb"PK\x03\x04",
    ".parquet": rb"PAR1\x15",
    ".pdf": rb"%PDF-",
    ".html": rb"(?i)\s*<(!doctype|html|table)\b",
    ".xml": rb"\s*<\?xml",
    ".json": rb'\s*(\[\s*)?\{\s*"',
    ".arff": rb"(?i)(\s*%.*\n)*\s*@relation\s",
    ".libsvm": rb"[-+\d.]+ +\d+:[-+\d.e]+ +[1-9]\d*:[-+\d.e]+( +\d+:|\s*\n)(?<!:\d\d\n)",
}


def contents(path: Path) -> tuple[Any, str]:
    """A file's bytes, unpacked if it is compressed, and the suffix of their format. A large file is not copied."""
    try:
        with path.open("rb") as file:
            is_large = path.stat().st_size > 1 << 20
            data: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
    except FileNotFoundError:
        raise MissingDataError(f"There is no file {path}. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror or error}). Give a file that you can open.") from None
    suffix = _format(path.name, data)
    if suffix not in (".zip", *_PACKERS):
        return data, suffix
    most = max(MAX_EXPANSION * len(data), ANY_EXPANSION_BYTES)
    with naming_damage(path.name, suffix):
        if suffix == ".zip":
            name, stream = _only_table(path.name, data)
        else:
            name, stream = path.stem, importlib.import_module(_PACKERS[suffix]).open(io.BytesIO(data))
        unpacked = io.BytesIO()
        while unpacked.write(stream.read(1 << 24)):
            limits.require_room(path.name, unpacked.tell())
            if unpacked.tell() > most:
                raise InputError(
                    f"{path.name} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
                    "If it really is a table, unpack it first."
                )
    return unpacked.getvalue(), _format(name, unpacked.getvalue())


def _format(name: str, data: Any) -> str:
    suffix = PurePath(name).suffix.lower()
    if suffix in (*SPREADSHEETS, ".npz") and data[:2] == b"PK":  # these are zips
        return suffix
    return next((found for found, start in _SIGNATURES.items() if re.match(start, data[:8192])), suffix)


def _only_table(source: str, data: Any) -> tuple[str, Any]:
    from zipfile import ZipFile

    archive = ZipFile(io.BytesIO(data))
    beside = re.compile(r"(?i)(^|/)(\.|__MACOSX|readme|licen[sc]e)|(/|\.md|\.names|\.pdf)$")
    names = [name for name in archive.namelist() if not beside.search(name)]
    if "[Content_Types].xml" in names:
        raise InputError(f"{source} is an Office file. If it is a spreadsheet, end its name with .xlsx.")
    if len(names) != 1:
        raise InputError(f"{source} holds {counted(len(names), 'file')} ({listed(names)}). Unpack it, and give one.")
    return names[0], archive.open(names[0])


def require_room_to_unzip(source: str, data: Any) -> None:
    """Refuse a sheet or an .npz, both of which are zips, that would not fit in memory."""
    from zipfile import ZipFile, is_zipfile

    if is_zipfile(stream := io.BytesIO(data)):
        limits.require_room(source, sum(member.file_size for member in ZipFile(stream).infolist()))


@contextmanager
def naming_damage(source: str, suffix: str) -> Iterator[None]:
    """Give one kind of error for all that a library's reader may raise on a damaged file."""
    try:
        yield
    except InputError, ImportError:
        raise
    except Exception as error:
        advice = {".mat": "with save -v7", ".npz": "with no objects", ".npy": "with no objects"}.get(suffix, "as CSV")
        cause = str(error) or "it ends too soon"
        raise InputError(f"{source} cannot be read as a {suffix} file ({cause}). Save it again {advice}.") from None


def as_utf8(source: str, data: Any, encoding: str | None, code_page: str | None = None) -> tuple[Any, str | None]:
    """Text as UTF-8 bytes, and the code page that it was in, or None for Unicode.

    With no `encoding` stated, the library picks among the encodings of Unicode and one known or all usual code pages.
    """
    if encoding is not None:
        try:
            text, codec = str(data, encoding).removeprefix("\ufeff"), codecs.lookup(encoding).name
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{source} cannot be read as {encoding} ({error}). Correct `data.encoding`.") from None
        return text.encode(), None if codec.startswith(("utf-8", "ascii")) else codec
    codes = np.frombuffer(data, np.uint8)
    if codes.max(initial=0) < 128:  # ASCII is UTF-8 already
        return data, None
    from charset_normalizer import from_bytes

    choices = [*_UNICODE, *([code_page] if code_page else _likely_code_pages(codes))]
    # A table is mostly digits, which the library takes for a mess. So no reading is dropped, and Unicode comes first.
    readings = from_bytes(bytes(data), threshold=100, cp_isolation=choices, preemptive_behaviour=False)
    if not readings:
        raise InputError(f"{source} is not text in a usual encoding. Save it as CSV UTF-8, or state `data.encoding`.")
    best = min(readings, key=lambda r: (r.encoding not in _UNICODE, r.chaos, "cp1252" not in r.could_be_from_charset))
    found = "cp1252" if "cp1252" in best.could_be_from_charset else best.encoding
    return data if found == "utf_8" and not best.bom else str(best).encode(), None if found in _UNICODE else found


def text_of(path: Path, encoding: str | None = None) -> str:
    """The whole of a text file."""
    return str(as_utf8(path.name, contents(path)[0], encoding)[0], "utf-8")


def _likely_code_pages(codes: np.ndarray) -> tuple[str, ...]:
    """Other scripts leave ASCII for whole words. Offered them for a lone £ or é, the library often finds Japanese."""
    beyond_ascii = codes[np.argmax(codes > 127) :][: 1 << 16] > 127
    in_runs = np.count_nonzero(beyond_ascii[1:] & beyond_ascii[:-1]) > np.count_nonzero(beyond_ascii) / 5
    return _CODE_PAGES if in_runs else _CODE_PAGES[:1]
