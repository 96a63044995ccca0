"""The `data:` section: where the examples are, how to read them and how to split them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from causalshift.config.base import OR_NULL, Names, Options

Resize = Literal["stretch", "crop"]
SplitRule = Literal["exact", "stable"]
Task = Literal["classification", "regression", "multilabel"]

DIGITS = "digits"
PACS = "pacs"
EACH_DOMAIN = "all"
IGNORED_LEVEL = "_"
MAX_SIZE = 1024
TEXT_ROLES = ("text", "pair")
AUDIT_ONLY: tuple[Task, ...] = ("regression", "multilabel")
ONLY_CLASSES = (
    "The pipeline trains classifiers, with one class an example. For a numeric target or several labels, use "
    "`causalshift audit --task regression` or `--task multilabel`, and causalshift.RobustRegressor in Python."
)


class Columns(Options):
    """A table's own names for the columns that have a meaning. None looks for the usual names."""

    path: str | None = None
    text: str | None = None
    pair: str | None = None
    vector: str | None = None
    label: str | None = None
    domain: str | None = None
    split: str | None = None
    together: str | None = None


class Hints(Options):
    """What a data set and each of its test sets may say of how its files are read."""

    encoding: str | None = None
    name_pattern: str | None = Field(default=None, min_length=1)
    path_pattern: str | None = Field(default=None, min_length=1)
    threshold: float | None = None
    positive: str | None = Field(default=None, min_length=1)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except (LookupError, ValueError) as error:
            raise ValueError(f"{encoding!r} is not an encoding, such as utf-8, cp1252 or shift_jis") from error
        return encoding

    @model_validator(mode="after")
    def _one_way_to_two_classes(self) -> "Hints":
        if self.threshold is not None and self.positive:
            raise ValueError("threshold is for scores, and positive for lists of labels: give one of them")
        return self

    @property
    def hints(self) -> dict[str, Any]:
        return self.model_dump(include=set(Hints.model_fields), exclude_none=True)


class NamedTest(Hints):
    """A test set in a file of its own. `merge` gives, for a label of that set, the classes that it stands for."""

    source: str = Field(min_length=1)
    labels: str | None = None
    columns: Annotated[Columns, OR_NULL] = Columns()
    names: Annotated[dict[str, dict[str, str]], OR_NULL] = Field(default_factory=dict)
    merge: Annotated[dict[str, Names], OR_NULL] = Field(default_factory=dict)
    groups: Names = ()
    in_distribution: bool = False

    @field_validator("merge")
    @classmethod
    def _each_class_once(cls, merge: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        members = [name for names in merge.values() for name in names]
        if not all(merge.values()) or len(set(members)) < len(members):
            raise ValueError("each label needs one class or more, and a class belongs to one label")
        return merge


class DataOptions(Hints):
    kind: str = "images"
    source: str = Field(default=DIGITS, min_length=1)
    labels: str | None = None
    generator: str | None = None
    holdout: Names = ("unseen",)
    size: int = Field(default=28, ge=8, le=MAX_SIZE)
    resize: Resize = "stretch"
    val_fraction: float = Field(default=0.15, gt=0, lt=1)
    test_fraction: float = Field(default=0.15, gt=0, lt=1)
    split_rule: SplitRule = "exact"
    seed: int = Field(default=0, ge=0)
    skip_unreadable: bool = False
    root: str | None = None
    levels: Names = ()
    unused: Names = ()
    columns: Annotated[Columns, OR_NULL] = Columns()
    names: Annotated[dict[str, dict[str, str]], OR_NULL] = Field(default_factory=dict)
    sample: int | None = Field(default=None, ge=2)
    tests: dict[str, NamedTest] = Field(default_factory=dict)
    deployment: str | None = Field(default=None, min_length=1)
    task: Task | None = None

    @field_validator("tests", mode="before")
    @classmethod
    def _a_path_is_a_test_set(cls, tests: Any) -> Any:
        if not isinstance(tests, Mapping):
            return {} if tests is None else tests
        if len({str(name).strip().casefold() for name in tests} - {""}) < len(tests):
            raise ValueError("each test set needs a name of its own")
        return {name: {"source": test} if isinstance(test, str) else test for name, test in tests.items()}

    @model_validator(mode="after")
    def _consistent(self) -> "DataOptions":
        if self.val_fraction + self.test_fraction >= 1:
            raise ValueError("val_fraction and test_fraction must leave something to train on")
        named = [level.casefold() for level in self.levels if level != IGNORED_LEVEL]
        if len(set(named)) < len(named):
            raise ValueError("levels names a level twice")
        if self.generator and self.source == PACS:
            raise ValueError("a generator draws on digits: set source to digits or to a local copy of MNIST")
        if self.task in AUDIT_ONLY and not isinstance(self, AuditedData):
            raise ValueError(f"task is {self.task}. {ONLY_CLASSES}")
        if self.tests and self.generator_name:
            raise ValueError("a built-in data set has its own test sets: leave tests empty")
        return self

    @property
    def generator_name(self) -> str | None:
        """The generator that makes the examples, or None when they are read from files."""
        return self.generator or (DIGITS if self.source == DIGITS else None)


class AuditedData(DataOptions):
    """Only an audit takes every `task`. Several labels may each have a column of 0 and 1: the `targets`."""

    targets: Names = ()
