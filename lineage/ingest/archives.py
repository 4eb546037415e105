"""The members of zip and tar archives. Nothing is ever extracted."""

import hashlib
import io
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, cast

from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile, check_expansion, reporting_damage
from lineage.model import Location, fault

ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_ENCRYPTED = 1
_EXTENDED_HEADERS = (b"L", b"K", b"x", b"X", b"g")


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_ENDINGS)


def is_tar(name: str) -> bool:
    return is_archive(name) and not name.lower().endswith(".zip")


def is_system_file(name: str) -> bool:
    """Whether this is what systems and programs leave beside data, such as `.DS_Store`."""
    return any(
        part in ("__MACOSX", "_SUCCESS", "Thumbs.db", "desktop.ini")
        or (part.startswith((".", "~$")) and part != "..")
        for part in PurePosixPath(name).parts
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
        if self.type in _EXTENDED_HEADERS and self.size > data_file.MEGABYTE:
            raise tarfile.TarError("a header is larger than 1 MB, the limit")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_members(path: Path, name: str) -> Iterator[DataFile]:
    size = path.stat().st_size
    with tarfile.open(path, tarinfo=_TarMember) as archive:
        for count, member in enumerate(archive, 1):
            _check_count(name, count)
            check_expansion(name, size, member.offset_data + member.size)
            member_name = _member_name(name, member.name)
            if member.isfile():
                content = cast(io.BufferedReader, archive.extractfile(member))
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
    while rest := stream.read(data_file.CHUNK_BYTES):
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
    if count > data_file.ARCHIVE_MEMBERS:
        message = f"this archive has more than {data_file.ARCHIVE_MEMBERS:,} members, the limit"
        raise fault(message, Location(name), "split it, or unpack it into the data folder")
