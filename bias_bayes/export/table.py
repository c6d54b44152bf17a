"""The table of detections."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bias_bayes.data.atomic import folder_of
from bias_bayes.data.cells import csv_text, open_table, write_rows
from bias_bayes.data.naming import listed_name
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.export.common import Labelled

COLUMNS = ("image", "x0", "y0", "x1", "y1", "score", "label")


class TableWriter:
    """Writes one row a detection, with its label if there are several classes. Making it checks that it may.

    Args:
        path: A file, whose folder the images' paths start from; or a stream, for which that is the working folder.
        classes: Every label, also those without a box.
        policy: Says what may be replaced.
    """

    saves_pixels = False

    def __init__(self, path: Path, classes: Sequence[str], policy: OverwritePolicy) -> None:
        self._path, self._width = path, len(COLUMNS) - (len(classes) == 1)
        self._overwrite = policy.overwrite
        policy.check_file(path)

    def write(self, images: Iterable[Labelled]) -> None:
        """Write the table. A stream gets each image's rows as they come."""
        folder = folder_of(self._path) or Path()
        with open_table(self._path, overwrite=self._overwrite) as stream:
            write_rows(stream, [COLUMNS[: self._width]])
            for image in images:
                name = csv_text(listed_name(image.name, image.path, folder))
                rows = (
                    [name, *(f"{value:.2f}" for value in box), f"{score:.4f}", csv_text(label)][: self._width]
                    for box, label, score, _ in image.entries(())
                )
                write_rows(stream, rows)
                stream.flush()
