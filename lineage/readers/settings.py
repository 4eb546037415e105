"""What to read and how, and `lineage.toml`, which says so once."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from lineage.model import Diagnostics, Location, did_you_mean
from lineage.model.masking.secrets_in_text import HIDDEN, is_secret_name
from lineage.readers.definitions import read_files
from lineage.readers.watched_paths import is_file, watch
from lineage.sql.dialects import script_dialects

FILE_NAME = "lineage.toml"
USUAL_FOLDER = "models"
_CONNECTION = re.compile(r"://|:[^/\\]*@|password\s*=", re.IGNORECASE)
_COMMANDS = (
    *("browse", "build", "check", "column", "compile"),
    *("graph", "plan", "run", "serve", "trace"),
)


@dataclass(frozen=True, slots=True)
class Settings:
    models: tuple[Path | str, ...] = field(default=(Path(USUAL_FOLDER),), repr=False)
    """A text is a database's URL."""
    dialect: str = "postgres"
    dialects: Mapping[str, str] = field(default_factory=dict)
    """By glob. The last that matches a file counts."""
    vars: Mapping[str, str] = field(default_factory=dict, repr=False)
    exclude: tuple[str, ...] = ()
    select: tuple[str, ...] = ()
    file: Path | None = None
    """The `lineage.toml` that these come from."""
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What else that file says: `db`, `data`, `allow_gaps`, `tables`, and one for each command."""

    @property
    def root(self) -> Path:
        return self.file.parent if self.file else Path()

    @property
    def databases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(one) for one in self.models if is_database(one)))

    @property
    def paths(self) -> tuple[Path, ...]:
        """The models that are no databases."""
        return tuple(Path(one) for one in self.models if not is_database(one))

    def overridden(self, **given: Any) -> Self:
        """With all that is given and not empty. Variables, exclusions and dialects add up."""
        given = {key: value for key, value in given.items() if value}
        given["vars"] = {**self.vars, **given.get("vars", {})}
        given["exclude"] = (*self.exclude, *given.get("exclude", ()))
        given["dialects"] = {**self.dialects, **given.get("dialects", {})}
        return replace(self, **given)

    @property
    def secrets(self) -> dict[str, str]:
        """The variables whose names say that they are secret."""
        return {name: text for name, text in self.vars.items() if text and is_secret_name(name)}

    def without_secrets(self, text: str) -> str:
        """For what is shown of a model that had to be read with them."""
        for secret in self.secrets.values():
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
        return text

    def for_showing(self) -> Self:
        """Without secrets, so that no page can hold one, however the SQL uses it."""
        return self.overridden(vars=dict.fromkeys(self.secrets, HIDDEN))


def model_at(given: object, folder: Path = Path()) -> Path | str:
    """What looks like a connection string stays text: as a path, it would be shown."""
    text = str(given)
    return text if _CONNECTION.search(text) and not os.path.exists(text) else folder / text  # noqa: PTH110


def is_database(model: Path | str) -> bool:
    """A URL or a DuckDB file, which has its mark after a checksum."""
    if isinstance(model, str) or not is_file(model):
        return isinstance(model, str)
    with suppress(OSError), model.open("rb") as file:
        head = file.read(20)
        return model.suffix == ".duckdb" or (head[8:12] == b"DUCK" and 0 in head)
    return False


def find_settings(models: Iterable[Path | str] = (), folder: Path = Path()) -> Settings:
    """The settings for a command that is run in `folder`, with these models or none.

    The file is the one that a model is or holds, else the nearest in `folder` or above it within
    the repository. Raises LineageError.
    """
    models = tuple(models)
    for model in (one for one in models if isinstance(one, Path)):
        file = model if model.suffix == ".toml" else model / FILE_NAME
        if file == model or is_file(file):
            own = _read(file)
            paths = (path for one in models for path in (own.models if one == model else [one]))
            return replace(own, models=tuple(paths))
    for steps, place in enumerate((here := folder.resolve(), *here.parents)):
        if is_file(place / FILE_NAME):
            return _read(folder.joinpath(*[".."] * steps, FILE_NAME)).overridden(models=models)
        if (place / ".git").exists():
            break
    is_dbt = (folder / "dbt_project.yml").exists()
    return Settings(models or (folder if is_dbt else folder / USUAL_FOLDER,))


def usual_model(folder: Path) -> Path:
    """Its `models` folder, unless it has none or that holds dbt's templates."""
    is_dbt = (folder / "dbt_project.yml").exists()
    return folder / USUAL_FOLDER if (folder / USUAL_FOLDER).is_dir() and not is_dbt else folder


def _read(file: Path) -> Settings:
    import tomllib

    faults, name = Diagnostics(), file.as_posix()
    text = "".join(one.text for one in read_files([file], faults))
    faults.settle({})
    try:
        given = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).partition(" (at ")
        line = int(place.split()[1].rstrip(",")) if place.startswith("line") else 0
        fix = "write key = \"text\", with straight quotes; a path with \\ goes in 'single quotes'"
        faults.error(f"this is not valid TOML: {problem}", Location(name, line), fix)
        given = {}
    values: dict[str, Any] = {}
    for key, value in given.items():
        try:
            values[key.replace("-", "_")] = _value(key.replace("-", "_"), value, file.parent)
        except ValueError as error:
            word, message, fix = error.args
            faults.error(message, Location(name, _line_of(word or key, text)), fix)
    faults.settle({})  # no line is quoted, since it may hold a secret
    own = {key: values.pop(key) for key in _OWN if key in values}
    settings = Settings((usual_model(file.parent),), file=file, options=values)
    return settings.overridden(**own)


_OWN = ("models", "dialect", "dialects", "vars", "exclude", "select")


def _value(key: str, value: Any, folder: Path) -> Any:
    """Raises ValueError with the word at fault, a message and a fix."""
    texts = [value] if isinstance(value, str) else value
    are_texts = isinstance(texts, list) and all(isinstance(one, str) for one in texts)
    match key, value:
        case "models" | "data", _ if are_texts:
            paths = (
                one if "://" in one else Path(one.replace("\\", "/")).expanduser() for one in texts
            )
            return tuple(model_at(one, folder) for one in paths)
        case "exclude" | "select", _ if are_texts:
            return tuple(texts)
        case "db", str():
            return database_from(folder, value)
        case "dialect", str():
            return known_dialect(value)
        case "dialects", dict():
            return {glob: known_dialect(str(one)) for glob, one in value.items()}
        case "vars", dict():
            return variable_texts(value)
        case "allow_gaps", bool():
            return value
        case _, dict() if key in _COMMANDS or key == "tables":
            return value
    if key in _EXAMPLES or key in _COMMANDS:
        example = _EXAMPLES.get(key, f"[{key}] on a line of its own, with its options below")
        raise ValueError("", f'"{key}" cannot have this kind of value', f"write {example}")
    fix = did_you_mean(key, [*_EXAMPLES, *_COMMANDS], f"use one of {', '.join(_EXAMPLES)}")
    if key in ("files", "null", "layout", "encoding", "delimiter", "header", "quoting"):
        fix = 'settings of data files go under [tables.NAME], or [tables."*"] for all tables'
    raise ValueError("", f'there is no setting "{key}"', fix)


_EXAMPLES = {
    "models": 'models = ["sql"]',
    "dialect": 'dialect = "tsql"',
    "dialects": 'dialects = {"legacy/" = "tsql"}',
    "vars": 'vars = {schema = "cdm"}',
    "exclude": 'exclude = ["tests/"]',
    "select": 'select = ["+orders"]',
    "data": 'data = ["data"]',
    "tables": 'tables = {claims = {delimiter = "|"}}',
    "db": 'db = "build/warehouse.duckdb"',
    "allow_gaps": "allow_gaps = true",
}


def known_dialect(name: str) -> str:
    """Raises ValueError with the name, a message and a fix."""
    if name.lower() not in (known := script_dialects()):
        fix = did_you_mean(name, known, f"use one of {', '.join(known)}")
        raise ValueError(name, f'there is no dialect "{name}"', fix)
    return name.lower()


def variable_texts(given: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Each value as SQL gets it.

    >>> variable_texts({"params": {"year": 2024}, "full": True, "ids": [1, 2]})
    {'params.year': '2024', 'full': 'true', 'ids': '1, 2'}
    """
    texts: dict[str, str] = {}
    for name, value in given.items():
        if isinstance(value, Mapping):
            texts |= variable_texts(value, f"{prefix}{name}.")
        else:
            items = value if isinstance(value, list) else [value]
            words = (str(one).lower() if isinstance(one, bool) else str(one) for one in items)
            texts[f"{prefix}{name}"] = ", ".join(words)
    return texts


def database_from(base: Path, db: str | None) -> str | None:
    """A URL as it is, and a file's path from the folder `base`."""
    return db if not db or "://" in db else str(base / db)


def existing_database(settings: Settings) -> str | None:
    """For the counts on pages: that of `[build]`, unless it is a file that no run has made yet."""
    db = database_from(settings.root, str(settings.options.get("build", {}).get("db", "")))
    if db and "://" not in db and not Path(db).exists():
        watch(Path(db))
        return None
    return db or None


def place_of(word: str, file: Path) -> Location:
    """Where a settings file has this key or value."""
    text = "".join(one.text for one in read_files([file], Diagnostics()))
    return Location(file.as_posix(), _line_of(word, text))


def _line_of(word: str, text: str) -> int:
    found = re.search(rf"(?m)^[^#\n]*?(?<![\w-]){re.escape(word)}(?![\w-])", text)
    return text.count("\n", 0, found.end()) + 1 if found else 0
