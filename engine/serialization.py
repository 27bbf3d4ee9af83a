"""The schema layer: everything stored as JSON is a dataclass, validated by msgspec on reading.

A stored document carries its format version. Older versions are migrated before validation, and
unknown fields are ignored. The JSON text itself is handled by the standard library, because
msgspec's codec rejects the lone surrogates that represent undecodable bytes in file names.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from rnn_tui.engine.atomic_write import write_atomic
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

FORMAT_VERSION = 2

type JsonObject = dict[str, Any]
type Migration = Callable[[JsonObject], JsonObject]  # from format version 1 to the current format

PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
NonNegativeInt = Annotated[int, msgspec.Meta(ge=0)]


class SchemaError(UserError):
    """Stored data is corrupt or does not match its schema."""


@dataclass
class _Versioned:
    version: PositiveInt


def write_json(path: Path, record: Any, *, durable: bool = True) -> None:
    """Replace `path` with the dataclass instance `record`."""
    document = json.dumps(to_document(record), allow_nan=False)
    write_atomic(path, document.encode(), durable=durable)


def read_json[T](path: Path, schema: type[T], migrate: Migration | None = None) -> T:
    """Read `path` as an instance of the dataclass `schema`."""
    return from_document(parse_document(path.read_bytes(), path), schema, path, migrate)


def to_document(record: Any) -> JsonObject:
    """Return the fields of the dataclass instance `record`, with the format version."""
    return {"version": FORMAT_VERSION} | asdict(record)


def parse_document(data: bytes | str, path: Path) -> JsonObject:
    """Parse JSON that was read from `path`, and check that its format version is supported."""
    try:
        document: JsonObject = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SchemaError(
            _("{path} is corrupt: invalid JSON ({error}).").format(path=path, error=error)
        ) from None
    version = convert_to_schema(document, _Versioned, path).version
    if version > FORMAT_VERSION:
        raise UserError(
            _(
                "{path} has format version {version}, and this rnn-tui reads up to "
                "{format_version}. Upgrade rnn-tui."
            ).format(path=path, version=version, format_version=FORMAT_VERSION)
        )
    return document


def from_document[T](
    document: JsonObject, schema: type[T], path: Path, migrate: Migration | None = None
) -> T:
    """Migrate the result of `parse_document` to the current format, and validate it."""
    if migrate and document["version"] < FORMAT_VERSION:
        document = migrate(document)
    return convert_to_schema(document, schema, path)


def convert_to_schema[T](value: object, schema: type[T], source: Path | str) -> T:
    """Convert parsed JSON to `schema`. An error names `source` and the invalid field."""
    try:
        return msgspec.convert(value, schema)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise SchemaError(
            _("{source} is corrupt: {error}.").format(source=source, error=error)
        ) from None
