"""The frames of a video, and the pages of an image file, one at a time."""

from collections.abc import Iterator

from bias_bayes.data.decoding import has_pages, read_pages
from bias_bayes.data.picture import Picture


def frames_of(picture: Picture) -> Iterator[Picture]:
    """Everything in a picture's file that a search should see. Memory doesn't grow with the file's length.

    Args:
        picture: From `Picture.open` or `read_pictures`.

    Yields:
        The frames of a video or animation, or the pages of a TIFF stack, named `NAME#0`, `NAME#1` and so on. For a
        file of one image, for a single page and for an array, just `picture` itself.

    Raises:
        InputError: On reaching a part of the file that can't be read.
    """
    if picture.path is not None and picture.page is None and has_pages(picture.path, picture.source):
        for index, pixels in enumerate(read_pages(picture.path, picture.source)):
            yield Picture.from_displayable(pixels, f"{picture.name}#{index}")
    else:
        yield picture
