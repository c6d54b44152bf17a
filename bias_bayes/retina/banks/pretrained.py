"""Finds and checks a network's weights: in a folder that the user chooses, or by name from the model hub."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from bias_bayes.data.limits import check_file
from bias_bayes.errors import InputError
from bias_bayes.retina.banks.vit import Tensors
from bias_bayes.runtime.process import check_not_forked

FILE = "model.safetensors"
MAX_BYTES = 1_000_000_000
_LOCK = Lock()


class Pretrained[Network](NamedTuple):
    """The weights' file, the start of its SHA-256, and the network."""

    path: Path
    digest: str
    network: Network


@dataclass(frozen=True)
class Published[Network]:
    """A model on the hub.

    Attributes:
        name: That of the bank that needs it.
        model: Its name on the hub.
        revision: Saved views hold a digest of the weights, so they would be refused if the model changed upstream.
        build: Makes the network from the tensors.
    """

    name: str
    model: str
    revision: str
    build: Callable[[Tensors], Network]

    @property
    def variable(self) -> str:
        """The environment variable that names a folder with the weights."""
        return f"BIAS_BAYES_{self.name.upper()}"

    def load(self, digest: str | None = None) -> Pretrained[Network]:
        """The model, loaded once in a process, which must have any `digest` that is given.

        The hub is asked only if the model isn't in its client's cache.
        """
        check_not_forked()
        with _LOCK:
            loaded = _loaded(self, os.environ.get(self.variable))
        if digest not in (None, loaded.digest):
            raise InputError(
                f"{loaded.path}: not the weights that these views were fitted with; use those, or fit again"
            )
        return loaded

    @property
    def _remedy(self) -> str:
        download = f"hf download {self.model} {FILE} --local-dir DIR --revision {self.revision}"
        return f"on a machine with a network run `{download}`, and set {self.variable}=DIR"

    @property
    def _no_extra(self) -> InputError:
        return InputError(f"the bank {self.name!r} needs an extra: pip install 'bias_bayes[dinov2]'")


@cache
def _loaded[Network](source: Published[Network], folder: str | None) -> Pretrained[Network]:
    try:
        from safetensors import SafetensorError, safe_open
    except ImportError as error:
        raise source._no_extra from error
    path = Path(folder).expanduser() / FILE if folder else _from_hub(source)
    if not path.is_file():
        raise InputError(f"{path}: no such file, though {source.variable} names its folder; {source._remedy}")
    check_file(path, MAX_BYTES)

    def tensor(name: str) -> np.ndarray:
        # The file is mapped anew for each, so that what has been read doesn't stay in memory.
        with safe_open(path, "numpy") as file:
            return file.get_tensor(name).astype(np.float32, copy=False)

    try:
        with path.open("rb") as file:
            return Pretrained(path, hashlib.file_digest(file, "sha256").hexdigest()[:16], source.build(Tensors(tensor)))
    except (OSError, SafetensorError, IndexError, ValueError) as error:
        raise InputError(
            f"{path}: cut short, or not the weights of {source.model} ({error}); {source._remedy}"
        ) from error


def _from_hub[Network](source: Published[Network]) -> Path:
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError as error:
        raise source._no_extra from error
    if isinstance(cached := try_to_load_from_cache(source.model, FILE, revision=source.revision), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(source.model, FILE, revision=source.revision))
    except Exception as error:  # the client's errors differ by its version and by its transport
        raise InputError(
            f"{source.model}: couldn't be downloaded ({type(error).__name__}); {source._remedy}"
        ) from error
