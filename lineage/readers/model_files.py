"""Finding and decoding the files of a model."""

from collections.abc import Iterable, Iterator
from io import BytesIO, TextIOWrapper
from pathlib import Path

from lineage.encoding import encoding_of
from lineage.model import Diagnostics, Location
from lineage.readers.definitions import SourceFile

SUFFIXES = (".yaml", ".yml", ".sql", ".cwl")
_LARGEST = 1 << 30


def read_files(paths: Iterable[Path], diagnostics: Diagnostics) -> list[SourceFile]:
    """Each file once, however often the paths name it."""
    found = {file.resolve(): file for path in paths for file in _files_at(path, diagnostics)}
    files = []
    for path in found.values():
        try:
            if path.stat().st_size > _LARGEST:
                message = "this model file is larger than 1 GB, the limit"
                diagnostics.error(message, Location(str(path)), "keep data out of the model")
            else:
                files.append(SourceFile(_shown_name(path), _text(path), path))
        except UnicodeDecodeError as error:
            place = Location(_shown_name(path), error.object.count(b"\n", 0, error.start) + 1)
            diagnostics.error("this line is not valid text", place, "save the file as UTF-8")
        except OSError as error:
            diagnostics.error(
                f"cannot read this model: {error.strerror}",
                Location(str(path)),
                "name a model file or a folder of them with -m",
            )
    return files


def _text(path: Path) -> str:
    content = path.read_bytes()
    text = TextIOWrapper(BytesIO(content), encoding_of([content])).read()
    # Files that were joined each bring their byte-order mark.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _files_at(path: Path, diagnostics: Diagnostics) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    if (path / "dbt_project.yml").exists():
        fix = f"run `dbt docs generate`, and give -m {(path / 'target/manifest.json').as_posix()}"
        diagnostics.error("this folder is a dbt project", Location(str(path)), fix)
        return
    files = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and file.stem != "mkdocs"
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        diagnostics.error(
            "this folder holds no model",
            Location(str(path)),
            f"add a file that ends in {', '.join(SUFFIXES)}, or name another folder with -m",
        )
    yield from files


def _shown_name(path: Path) -> str:
    """Relative to the working folder where it can be, so that pages show no local path."""
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
