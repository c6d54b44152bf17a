"""The base of every setting that is stored in a file, and the reader of such files."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from bias_bayes.data.limits import check_file
from bias_bayes.errors import InputError


class Settings(BaseModel):
    """Validated, immutable and hashable, so that it can be a static argument of a jitted function."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def refusal_in(error: Exception) -> InputError | None:
    """The message for the user that a validator raised and Pydantic wrapped, such as that a bank is unknown."""
    cause = error.errors()[0].get("ctx", {}).get("error") if isinstance(error, ValidationError) else None
    return cause if isinstance(cause, InputError) else None


def read_versioned[Stored: Settings](
    model: type[Stored], path: Path, *, kind: str, newest: int, most_bytes: int
) -> Stored:
    """A JSON file with a `format_version` of up to `newest`. `kind` names it in messages, as in "a views file"."""
    check_file(path, most_bytes)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not whole JSON, so it is cut short or isn't {kind} ({error})") from error
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path}: has no format_version, so it isn't {kind}")
    if version > newest:
        raise InputError(f"{path}: format version {version} is newer than this bias_bayes reads; upgrade it")
    try:
        return model.model_validate(content)
    except ValidationError as error:
        if refusal := refusal_in(error):
            raise InputError(f"{path}: {refusal}") from error
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}: not {kind}, or damaged or edited: {where}{': ' if where else ''}{cause}") from error
