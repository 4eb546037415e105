"""A data file, plain, compressed or in an archive: listing it, its bytes, and their limits.

Nothing is ever extracted.
"""

import atexit
import gzip
import hashlib
import lzma
import os
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from lineage.model import LineageError, Location, fault
from lineage.model.loading import Copy, Doubt

MEGABYTE = 1 << 20

CHUNK_BYTES = 2 * MEGABYTE
"""How much of a file is read at a time."""
RECORD_BYTES = 32 * MEGABYTE
RECORD_SIZE = f"{RECORD_BYTES // MEGABYTE} MB"
COLUMNS = 10_000
ARCHIVE_MEMBERS = 100_000
EXPANSION_RATIO = 500
FREE_EXPANSION = 128 * MEGABYTE
"""Up to this size, compressed data may expand at any ratio."""

ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD, ".zstd": _ZSTD}
"""Each with the module that opens it."""
_ENCRYPTED = 1
_EXTENDED_HEADERS = (b"L", b"K", b"x", b"X", b"g")
_UNPACK = "if you trust it, unpack it into the data folder"
_DAMAGE = (
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,  # of a member's name
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True, slots=True)
class DataFile:
    name: str
    """FILE: the path under the data folder, continued by the path inside an archive."""
    path: Path
    size: int
    member: zipfile.ZipInfo | tarfile.TarInfo | None = field(default=None, compare=False)
    known_hash: str = ""
    """A tar archive has no index, so its members are hashed in the one pass that lists them."""
    share: float = 1
    """A member's part of its archive, and so of the archive's limit on expansion."""
    accepted: frozenset[Doubt] = frozenset()
    moved_to: str = ""
    """Its name in the folder, if it was loaded under another."""
    sheet: str = ""
    """Which sheet of a workbook it is."""
    copy: Copy | None = None
    """The statement that names it."""
    fts: "DataFile | None" = field(default=None, compare=False)
    """The File Transfer Summary that describes it."""
    parts: "tuple[DataFile, ...]" = field(default=(), compare=False)
    """All the files that its FTS describes."""
    fts_layout: str = field(default="", compare=False)
    """Where its FTS places the fields, if their widths are fixed."""

    @property
    def extension(self) -> str:
        """What names the format, such as `.csv` in `a.CSV.gz`."""
        return extension_of(self.moved_to or self.name)

    @property
    def whole_name(self) -> str:
        """For a sheet, its workbook's."""
        return (self.moved_to or self.name).removesuffix(f"/{self.sheet}")

    @property
    def anywhere(self) -> "DataFile":
        """The same file, for a process that has another working folder."""
        return replace(self, path=self.path.absolute())

    def fault(self, message: str, line: int = 0, fix: str = "") -> LineageError:
        return fault(message, Location(self.name, line), fix)


@lru_cache(maxsize=1 << 14)
def extension_of(name: str) -> str:
    """A sheet has that of its workbook."""
    outer, own = (_suffix(without_compression(n)) for n in (name.rpartition("/")[0], name))
    return outer if outer in WORKBOOKS else own


def without_compression(name: str) -> str:
    return name.rpartition(".")[0] if _suffix(name) in COMPRESSIONS else name


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path costs ten times as much)


@dataclass(frozen=True, slots=True)
class Opened:
    file: DataFile
    content: IO[bytes]
    stored: IO[bytes]
    """The stream before it is decompressed, whose position counts towards `file.size`."""

    def chunks(self) -> Iterator[bytes]:
        while chunk := self.content.read(CHUNK_BYTES):
            self.check_expansion()
            yield chunk

    def check_expansion(self) -> None:
        file = self.file
        stored_bytes = file.path.stat().st_size if file.member else self.stored.tell()
        check_expansion(file.name, stored_bytes, self.content.tell() / file.share)


@contextmanager
def open_file(file: DataFile) -> Iterator[Opened]:
    with reporting_damage(file.name), ExitStack() as stack:
        opening = _open_member(file.path, file.member) if file.member else file.path.open("rb")
        content = stored = stack.enter_context(opening)
        if module := COMPRESSIONS.get(_suffix(file.whole_name)):
            content = stack.enter_context(_decompressed(import_module(module), stored))
        yield Opened(file, content, stored)


@contextmanager
def _decompressed(codec: Any, stored: IO[bytes]) -> Iterator[IO[bytes]]:
    with codec.open(stored) as content:
        # Otherwise bz2 and lzma take a damaged second stream for the end of the file.
        content._buffer.raw._trailing_error = ()
        try:
            yield content
        except OSError as error:
            raise error if error.errno else EOFError(error) from None


def content_hash(file: DataFile) -> str:
    """A hash of the file's bytes, and of what picks the values from them. Packing keeps it."""
    picking = file.sheet + file.fts_layout
    if file.known_hash and not picking:
        return file.known_hash
    digest = hashlib.sha256(picking.encode())
    with open_file(file) as opened:
        for chunk in opened.chunks():
            digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turn what reading a damaged file or archive raises into a LineageError."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (*_DAMAGE, import_module(_ZSTD).ZstdError)):
            reason = str(error).partition("\n")[0].rstrip(":") or "it ends early"
            message = f"this file is truncated or damaged: {reason}"
            raise fault(message, Location(name), "copy or download it again") from None
        if isinstance(error, OSError):
            message = f"cannot read this file: {error.strerror or error}"
            raise fault(message, Location(name), "check the file and its permissions") from None
        raise


def check_expansion(name: str, stored_bytes: int, expanded: float, fix: str = _UNPACK) -> None:
    if expanded > max(FREE_EXPANSION, stored_bytes * EXPANSION_RATIO):
        raise fault(
            f"this file expands to more than {EXPANSION_RATIO} times its size, the limit",
            Location(name),
            fix,
        )


_Version = tuple[Path, int, int, int]

_IDLE_TARS = 8
_idle: list[tuple[_Version, tarfile.TarFile]] = []
"""A compressed tar can only be read forwards, so a few are kept open where they stopped."""


@contextmanager
def _open_member(path: Path, member: zipfile.ZipInfo | tarfile.TarInfo) -> Iterator[IO[bytes]]:
    """Without going through the whole archive for each member."""
    status = path.stat()
    # On Windows, st_ctime is the time of creation.
    version = path, status.st_ctime_ns, status.st_mtime_ns, status.st_size
    if isinstance(member, zipfile.ZipInfo):
        with _zip(version).open(member) as content:
            yield content
        return
    archive = _tar_before(version, member.offset_data)
    try:
        with cast(IO[bytes], archive.extractfile(member)) as content:
            yield content
    finally:
        _idle.append((version, archive))
        _close_idle(keep=_IDLE_TARS)


@lru_cache(maxsize=1)
def _zip(version: _Version) -> zipfile.ZipFile:
    return zipfile.ZipFile(version[0])


def _tar_before(version: _Version, offset: int) -> tarfile.TarFile:
    usable = [each for each in _idle if each[0] == version and each[1].fileobj.tell() <= offset]
    if not usable:
        return _open_tar(version[0])
    nearest = max(usable, key=lambda each: each[1].fileobj.tell())
    _idle.remove(nearest)
    return nearest[1]


@atexit.register
def _close_idle(keep: int = 0) -> None:
    while len(_idle) > keep:
        _idle.pop(0)[1].close()


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_ENDINGS)


def is_tar(name: str) -> bool:
    return is_archive(name) and not name.lower().endswith(".zip")


def is_system_file(name: str) -> bool:
    """Whether this is what systems and programs leave beside data, such as `.DS_Store`."""
    return any(
        part in ("__MACOSX", "_SUCCESS", "Thumbs.db", "desktop.ini")
        or (part.startswith((".", "~$")) and part not in (".", ".."))
        for part in name.split("/")
    )


def files_in(path: Path, name: str) -> list[DataFile]:
    """The file itself, or each member if it is an archive.

    Raises LineageError for an archive that is damaged or past a limit.
    """
    with reporting_damage(name):
        size = path.stat().st_size
        if not is_archive(name):
            return [DataFile(name, path, size)]
        members = _tar_members if is_tar(name) else _zip_members
        found: dict[str, DataFile] = {}
        expanded = 0
        for member in members(path, name):
            expanded += member.size
            check_expansion(name, size, expanded)
            if found.setdefault(member.name, member) is not member:
                raise member.fault("the archive holds two files of this name", fix="rename one")
    return [
        replace(file, share=(file.size + 1) / (expanded + 1))
        for file in found.values()
        if not is_system_file(file.name.removeprefix(name))
    ]


def _zip_members(path: Path, name: str) -> Iterator[DataFile]:
    with zipfile.ZipFile(path) as archive:
        _check_count(name, len(archive.infolist()))
        for member in archive.infolist():
            file = DataFile(_member_name(name, member.filename), path, member.file_size, member)
            if member.flag_bits & _ENCRYPTED:
                raise file.fault("this file is encrypted", fix="unpack it into the data folder")
            if not member.filename.endswith("/"):
                yield file


class _TarMember(tarfile.TarInfo):
    """tarfile reads a long name or other extended header into memory, whatever its size."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.type in _EXTENDED_HEADERS and self.size > MEGABYTE:
            raise tarfile.TarError("a header is larger than 1 MB, the limit")
        return super()._proc_member(archive)  # type: ignore[misc]


def _open_tar(path: Path) -> tarfile.TarFile:
    if _suffix(path.name) != ".zst":
        return tarfile.open(path, tarinfo=_TarMember)
    archive = tarfile.TarFile(fileobj=import_module(_ZSTD).open(path), tarinfo=_TarMember)
    archive._extfileobj = False  # type: ignore[attr-defined]  # so that it closes the stream
    return archive


def _tar_members(path: Path, name: str) -> Iterator[DataFile]:
    size = path.stat().st_size
    with _open_tar(path) as archive:
        for count, member in enumerate(archive, 1):
            _check_count(name, count)
            check_expansion(name, size, member.offset_data + member.size)
            member_name = _member_name(name, member.name)
            if member.isfile():
                content = cast(BufferedReader, archive.extractfile(member))
                digest = hashlib.file_digest(content, "sha256").hexdigest()
                yield DataFile(member_name, path, member.size, member, digest)
            elif not member.isdir():
                fix = "pack the file itself, as `tar --dereference --hard-dereference` does"
                raise fault("this member is a link or a device", Location(member_name), fix)
        _check_end(archive, name, size)


def _check_end(archive: tarfile.TarFile, name: str, size: int) -> None:
    """tarfile takes a cut or damaged header for the end, and would lose the files after it."""
    stream = archive.fileobj
    if stream.tell() - archive.offset < tarfile.BLOCKSIZE:
        raise tarfile.ReadError("the archive has no end marker")
    while rest := stream.read(CHUNK_BYTES):
        check_expansion(name, size, stream.tell())
        if rest.strip(b"\0"):
            raise tarfile.ReadError("data follows the last readable member")


def _member_name(archive: str, member: str) -> str:
    inside = PurePosixPath(member.replace("\\", "/").lstrip("/"))
    return f"{archive}/{printable_name(str(inside))}"


def printable_name(name: str) -> str:
    """A name whose bytes are not UTF-8, spelt so that a database can hold it."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _check_count(name: str, count: int) -> None:
    if count > ARCHIVE_MEMBERS:
        message = f"this archive has more than {ARCHIVE_MEMBERS:,} members, the limit"
        raise fault(message, Location(name), "split it, or unpack it into the data folder")
