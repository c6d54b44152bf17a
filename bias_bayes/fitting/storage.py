"""A fit's folder, and its `posterior.nc`: netCDF groups, which ArviZ also opens."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from pydantic import BaseModel

from bias_bayes.data import Picture
from bias_bayes.data.cells import open_table
from bias_bayes.data.limits import check_file
from bias_bayes.data.naming import relative_path
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.data.settings import refusal_in
from bias_bayes.errors import InputError
from bias_bayes.fitting import migrations
from bias_bayes.fitting.outputs import BOXES, check_fit_outputs, fit_names
from bias_bayes.fitting.recipe import Recipe
from bias_bayes.inference import Priors, region_model
from bias_bayes.results.summary import Summary
from bias_bayes.retina import Background, Frame, Pose, Retina
from bias_bayes.retina.scenes import STOCK_COUNT, has_stock, stock_scenes
from bias_bayes.sites.discovery import InferredBoxes
from bias_bayes.sites.observations import Observations
from bias_bayes.views import Views
from bias_bayes.views.designs import Design

FORMAT_VERSION = 3
MAX_BYTES = 4_000_000_000
KEPT_PIXELS = 3_000_000  # the most that background images without a file may hold, to be kept in this one
SEAL = b"bias_bayes SHA-256"  # this and the digest of all before it end the file, past what HDF5 reads
REQUIRED_GROUPS = ("posterior", "sample_stats", "partition", "evidence", "sample")
_OBSERVED = ("retina", "frame", "names", "label", "shares", "smallest", "both_ways", "turned", "alignments")
_AXES = {
    "mean": ("map", "detector"),
    "covariance": ("channel", "other_channel"),
    "patterns": ("pattern", "lag_down", "lag_right"),
    "loadings": ("pattern", "channel", "other_channel"),
}


class _Settings(BaseModel):
    """All that isn't an array.

    `scenes` is None for the default background. Otherwise each is a relative path, or the number of an array that
    the file keeps, and the stock scenes follow if `stock`. It is empty if the arrays were too large to keep. Names and
    paths are `Any`, since Pydantic's strings refuse those that aren't UTF-8.
    """

    retina: Retina
    frame: Frame
    priors: Priors | None
    earlier_priors: dict[str, Any] | None = None
    own_model: bool
    seed: int
    count: int | None
    names: tuple[Any, ...]
    label: str | None
    shares: tuple[float, ...] = ()
    smallest: float
    both_ways: bool
    turned: bool = False
    alignments: int = 1
    scenes: tuple[Any, ...] | None
    stock: bool
    recipe: Any = None


def save(
    fit: Summary,
    views: Callable[[], Views],
    scenes: Sequence[Picture] | None,
    recipe: Recipe | None,
    directory: str | os.PathLike[str],
    *,
    overwrite: bool,
) -> None:
    """`Fit.save`. The `views` are computed only once the folder is known to be free."""
    names = fit_names(quick=fit.quick, no_boxes=fit.inferred_boxes is not None)
    policy = OverwritePolicy([fit.inferred_boxes.source] if fit.inferred_boxes else [], overwrite=overwrite)
    check_fit_outputs(Path(directory), names, policy)
    with policy.stage_files(Path(directory)) as staging:
        write_files(fit, views(), scenes, recipe, staging, Path(directory))


def write_files(
    fit: Summary,
    views: Views,
    scenes: Sequence[Picture] | None,
    recipe: Recipe | None,
    staging: Path,
    directory: Path,
) -> None:
    """Write a fit's files in `staging`, with image paths relative to their final `directory`."""
    views.save(staging / "views.json")
    if fit.inferred_boxes is not None:
        with open_table(staging / BOXES) as stream:
            fit.inferred_boxes.to_csv(stream, directory)
    if not fit.quick:
        from bias_bayes.report import report_html  # Matplotlib takes most of a second to import

        (staging / "posterior.nc").write_bytes(_netcdf(fit, views, scenes, recipe, directory))
        report = report_html(fit)
        (staging / "report.html").write_text(report, encoding="utf-8", errors="backslashreplace")


def _netcdf(
    fit: Summary, views: Views, scenes: Sequence[Picture] | None, recipe: Recipe | None, directory: Path
) -> bytes:
    """HDF5 reports a full disk badly, so it writes to memory."""
    seen, (own, stock) = fit.observations, _own_scenes(scenes or ())
    settings = _Settings(
        **{name: getattr(seen, name) for name in _OBSERVED},
        **{name: getattr(fit, name) for name in ("priors", "earlier_priors", "seed", "count")},
        own_model=fit.model is not region_model,
        scenes=None if scenes is None else tuple(str(s.path) if s.path else index for index, s in enumerate(own)),
        stock=stock,
        recipe=recipe and recipe.to_json(),
    )
    content = settings.model_dump()
    content |= {key: _relativize(content[key], directory) for key in ("names", "scenes")}
    if recipe is not None:
        content["recipe"]["marked"] = _relativize(content["recipe"]["marked"], directory)
    texts = {"settings": json.dumps(content), "views": views.model_dump_json()}
    arrays = {
        "maps": (("image", "channel", "row", "column"), seen.maps),
        "moments": (("image", "channel", "other_channel"), seen.moments),
        "pose": (("image", "pose_part"), np.array([astuple(pose) for pose in seen.poses], dtype=float)),
        "thumbnail": (("shown", "y", "x", "colour"), seen.thumbnails),
        **{f"background_{name}": (axes, getattr(seen.background, name)) for name, axes in _AXES.items()},
        **{name: (f"{name}_byte", np.frombuffer(text.encode(), np.uint8)) for name, text in texts.items()},
    }
    for index, scene in enumerate(own):
        if scene.path is None:
            pixels = np.rint(scene.read() * 255).astype(np.uint8)
            arrays[f"scene_{index}"] = (f"scene_{index}_y", f"scene_{index}_x", "colour"), pixels
    if fit.given is not None:
        arrays["given_members"] = ("region", "site"), fit.given.members
        if fit.given.drawn is not None:
            arrays["given_drawn"] = ("image", "region", "site"), fit.given.drawn
    stamp = {"inference_library": "bias_bayes", "inference_library_version": version("bias_bayes")}
    groups = {name: group.assign_attrs(stamp | group.attrs) for name, group in fit.all_groups.items()}
    if fit.inferred_boxes is not None:
        groups["inferred_boxes"] = fit.inferred_boxes.to_xarray()
    groups = {name: _encode_text(group, directory).drop_encoding() for name, group in groups.items()}
    groups["sample"] = xr.Dataset(arrays)
    root = xr.Dataset(attrs={"format_version": FORMAT_VERSION})
    packed = {"compression": "gzip", "compression_opts": 1}
    encoding = {
        "/sample": dict.fromkeys(arrays, packed),
        "/partition": dict.fromkeys(groups["partition"].data_vars, packed),
    }
    data = bytes(xr.DataTree.from_dict({"/": root, **groups}).to_netcdf(engine="h5netcdf", encoding=encoding))
    return data + SEAL + hashlib.sha256(data).digest()


def read(path: Path, scenes: Sequence[Picture] | None) -> dict[str, Any]:
    """The fields of the `Fit` in a `posterior.nc`. `scenes` replace the background images that it names."""
    check_file(path, MAX_BYTES)
    try:
        sealed = _check_seal(path)
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            if (found := tree.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path}: format version {found} is newer than this bias_bayes reads; upgrade it")
            groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
        required = REQUIRED_GROUPS + ("design",) * int(found > 2)
        if missing := [name for name in required if name not in groups]:
            raise InputError(f"{path}: lacks the group {missing[0]!r}, so it was edited or cut short")
        if found > 1 and not sealed:
            raise InputError(f"{path}: lacks its checksum, so it was damaged or edited after it was saved")
        # Version 1 holds paths as they were given, which start from the working directory.
        directory = path.resolve().parent if found > 1 else Path.cwd()
        return _fields(groups, found, scenes, directory)
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        if refusal := refusal_in(error):
            raise InputError(f"{path}: {refusal}") from error
        raise InputError(
            f"{path}: cut short, edited or not a fit of bias_bayes ({type(error).__name__}: {error})"
        ) from error


def _fields(
    groups: dict[str, xr.Dataset], found: int, scenes: Sequence[Picture] | None, directory: Path
) -> dict[str, Any]:
    arrays = {str(name): array.values for name, array in groups.pop("sample").items()}
    background = Background(**{name: arrays[f"background_{name}"] for name in _AXES})
    content = json.loads(arrays["settings"].tobytes())
    if found == 1:
        migrations.from_version_1(groups, arrays, content, background)
    if found <= 2:
        migrations.from_version_2(groups, content)
    settings = _Settings.model_validate(content)
    observations = Observations(
        poses=tuple(Pose(x, y, size, bool(mirrored), *warp) for x, y, size, mirrored, *warp in arrays["pose"].tolist()),
        maps=arrays["maps"],
        moments=arrays["moments"],
        thumbnails=arrays["thumbnail"],
        background=background,
        **{name: getattr(settings, name) for name in _OBSERVED},
    )
    if scenes is None and settings.scenes is not None:
        scenes = tuple(
            Picture.open(_resolve_path(scene, directory))
            if isinstance(scene, str)
            else Picture.from_array(arrays[f"scene_{scene}"])
            for scene in settings.scenes
        ) + (stock_scenes() if settings.stock else ())
    boxes = groups.pop("inferred_boxes", None)
    if boxes is not None:
        paths = [path and _resolve_path(path, directory) for path in boxes["paths"].values.tolist()]
        boxes = boxes.assign(paths=("image", paths))
    for file, *_ in settings.recipe["marked"] if settings.recipe else ():
        if file:
            file[0] = _resolve_path(file[0], directory)
    return {
        **{name: getattr(settings, name) for name in ("priors", "earlier_priors", "seed", "count")},
        "observations": observations,
        "groups": groups,
        "given": Design(arrays["given_members"], arrays.get("given_drawn")) if "given_members" in arrays else None,
        "inferred_boxes": None if boxes is None else InferredBoxes.from_xarray(boxes),
        "model": None if settings.own_model else region_model,
        "scenes": scenes,
        "recipe": settings.recipe and Recipe.from_json(settings.recipe),
        "stored_views": Views.model_validate(json.loads(arrays["views"].tobytes())),
    }


def _check_seal(path: Path) -> bool:
    """Whether the file ends in a checksum, which must then match. HDF5 can loop for ever on a damaged file."""
    content, length = memoryview(path.read_bytes()), len(SEAL) + hashlib.sha256().digest_size
    if content[-length:][: len(SEAL)] != SEAL:
        return False
    if content[-length:] != SEAL + hashlib.sha256(content[:-length]).digest():
        raise InputError(f"{path}: its checksum doesn't match, so it was damaged or edited after it was saved")
    return True


def _relativize(value: Any, directory: Path) -> Any:
    """Make each absolute path in a string, or in nested lists, relative to `directory`."""
    if isinstance(value, list | tuple):
        return [_relativize(item, directory) for item in value]
    if isinstance(value, str) and Path(value).is_absolute():
        return relative_path(value, directory)
    return value


def _resolve_path(stored_path: str, directory: Path) -> str:
    """Invert `_relativize`. An absolute path, as release 0.3.0 stored it, is returned unchanged."""
    return stored_path if Path(stored_path).is_absolute() else os.path.normpath(directory / stored_path)


def _encode_text(group: xr.Dataset, directory: Path) -> xr.Dataset:
    """Make paths relative to `directory`, and escape non-UTF-8 bytes, which netCDF can't hold."""
    encoded = {}
    for name, array in group.variables.items():
        if array.dtype.kind in "OUT":
            texts = _relativize(array.values.tolist(), directory)
            encoded[name] = array.dims, [text.encode(errors="backslashreplace").decode() for text in texts]
    return group.assign(encoded)


def _own_scenes(scenes: Sequence[Picture]) -> tuple[Sequence[Picture], bool]:
    """The scenes to record, and whether the stock ones follow them."""
    own = scenes[:-STOCK_COUNT] if (stock := has_stock(scenes)) else scenes
    pixels = sum(np.prod(scene.size) for scene in own if scene.path is None)
    return (own, stock) if pixels <= KEPT_PIXELS else ((), False)
