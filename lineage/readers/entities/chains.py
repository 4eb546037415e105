"""A field's chain of transforms, as the SQL of its value and of its failure."""

from dataclasses import dataclass

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.model.datatype import TEXT
from lineage.model.error_classes import SpecParseError, TypeCheckError
from lineage.readers.entities import field_types
from lineage.readers.entities.field_types import JSON
from lineage.readers.entities.transforms import TRANSFORMS, Input, Rate, Step, Typed
from lineage.readers.yaml.key_schema import Word
from lineage.sql.parse.parser import sql
from lineage.sql.trees import any_of, call, cast, column, size

MOST_STEPS = 100
_MOST_LEVELS = 200
_MOST_NODES = 20_000
_FIX = "simplify it, or finish the work in a SQL view over the entity"


@dataclass(frozen=True, slots=True)
class Chain:
    path: Word
    steps: tuple[Step, ...]
    value: exp.Expr
    """Over the Bronze table's columns. A cast that fails gives NULL."""
    failure: exp.Expr | None
    """True where a cast fails. None if none can."""
    is_regular: bool
    """It fails exactly where its Bronze column is not NULL and its value is."""

    @property
    def column(self) -> str:
        return column_of(self.path)

    @property
    def nullifies(self) -> bool:
        return any(s.name in TRANSFORMS and TRANSFORMS[s.name].nullifies for s in self.steps)


def first_name(path: str) -> str:
    """The file's column that a source path starts with."""
    return path.split(".")[1]


def column_of(path: str) -> str:
    return first_name(path).lower()


def read_chain(
    path: Word,
    steps: list[Step],
    declared: DataType,
    at: Location,
    rate: Rate | None = None,
    *,
    takes_z: bool = False,
) -> Chain:
    """Raises LineageError where a step does not take what the one before it gives."""
    if len(steps) > MOST_STEPS:
        raise SpecParseError.of(f"this chain has more than {MOST_STEPS} steps", at, "use fewer")
    flow = _Flow(column(column_of(path)), rate, takes_z)
    if members := path.split(".")[2:]:
        flow.take(Typed(field_types.document(flow.tree), JSON, may_fail=True))
        flow.take(Typed(field_types.member_text(flow.tree, members), TEXT))
    for step in steps:
        flow.apply(step)
    if not steps and declared != TEXT:
        flow.take(Typed(field_types.from_text(flow.tree, declared), declared, may_fail=True))
    if not field_types.fits(flow.type, declared):
        raise TypeCheckError.of(
            f"this chain ends in {field_types.spelt(flow.type)}, "
            f"not in {field_types.spelt(declared)}",
            steps[-1].name.at if steps else at,
            "add a step that converts it, or change the field's type",
        )
    value = flow.tree
    if flow.type != declared:
        value = call("to_json", value) if declared == JSON else cast(value, declared)
    moves_nulls = any(TRANSFORMS[s.name].nullifies or s.name == "coalesce" for s in steps)
    failure = any_of(flow.failures) if flow.failures else None
    return Chain(path, tuple(steps), value, failure, not (members or moves_nulls))


class _Flow:
    def __init__(self, tree: exp.Expr, rate: Rate | None, takes_z: bool) -> None:
        self.tree, self.type, self._rate, self._takes_z = tree, TEXT, rate, takes_z
        self.failures: list[exp.Expr] = []
        self._is_extracted = False

    def take(self, result: Typed) -> None:
        if result.may_fail:
            self.failures.append(sql("x IS NOT NULL AND y IS NULL", x=self.tree, y=result.tree))
        self.tree, self.type = result.tree, result.type

    def apply(self, step: Step) -> None:
        transform = TRANSFORMS[step.name]
        if transform.takes == "variant" and self.type == TEXT:
            self.take(Typed(field_types.document(self.tree), JSON, may_fail=True))
        if field_types.family(self.type) not in transform.takes.split():
            raise TypeCheckError.of(
                f"{step.name} cannot take a value of the type {field_types.spelt(self.type)}",
                step.name.at,
                f"first convert it to {' or '.join(transform.takes.split())}",
            )
        result = self._result(step)
        if self._is_extracted and result.may_fail:  # nothing was found, which is no failure
            self.tree, self._is_extracted = sql("NULLIF(x, '')", x=self.tree), False
            result = self._result(step)
        self._is_extracted |= transform.extracts
        self.take(result)
        check_size(self.tree, step.name.at)

    def _result(self, step: Step) -> Typed:
        given = Input(self.tree, self.type, step.name.at, self._rate, self._takes_z)
        return TRANSFORMS[step.name].apply(given, *step.arguments)


def check_size(tree: exp.Expr, at: Location) -> None:
    """A conversion repeats its input, so that each one around another doubles the tree or more."""
    if size(tree) > _MOST_NODES:
        raise SpecParseError.of(f"this stands for SQL of more than {_MOST_NODES:,} terms", at, _FIX)


def check_depth(tree: exp.Expr, at: Location) -> None:
    level = [tree]
    for _ in range(_MOST_LEVELS):
        level = [child for node in level for child in node.iter_expressions()]
    if level:
        raise SpecParseError.of(f"this expression has more than {_MOST_LEVELS} levels", at, _FIX)
