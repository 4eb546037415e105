"""Opening one member of an archive, without going through the whole archive for each."""

import atexit
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

_Version = tuple[Path, int, int]

_IDLE_TARS = 8
_idle: list[tuple[_Version, tarfile.TarFile]] = []
"""A compressed tar can only be read forwards, so a few are kept open where they stopped."""


@contextmanager
def open_member(path: Path, member: zipfile.ZipInfo | tarfile.TarInfo) -> Iterator[IO[bytes]]:
    status = path.stat()
    version = path, status.st_ctime_ns, status.st_size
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
        return tarfile.open(version[0])
    nearest = max(usable, key=lambda each: each[1].fileobj.tell())
    _idle.remove(nearest)
    return nearest[1]


@atexit.register
def _close_idle(keep: int = 0) -> None:
    while len(_idle) > keep:
        _idle.pop(0)[1].close()
