"""The small piece of HTML that a result shows as in a notebook."""

import base64
import io
from collections.abc import Sequence
from html import escape

from PIL import Image

CARD_SIDE = 240  # pixels along a picture's longer side
CARD_ROWS = 8


def card(
    title: str, pictures: Sequence[Image.Image], notes: Sequence[str] = (), table: Sequence[Sequence[str]] = ()
) -> str:
    """A title, pictures, sentences, and the first rows of a table that has a header. All text stays text."""
    parts = [f"<b>{escape(title)}</b><br>"]
    parts += [f'<img src="{data_address(picture)}" alt="{escape(title)}" style="margin: 2px">' for picture in pictures]
    if len(table) > 1:
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in table[: CARD_ROWS + 1])
        parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
        notes = [f"The first {CARD_ROWS} of {len(table) - 1} rows."] * (len(table) > CARD_ROWS + 1) + list(notes)
    parts += [f"<div>{escape(note)}</div>" for note in notes if note]
    # Without these classes, Jupyter would set a name between dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'.encode(
        errors="backslashreplace"
    ).decode()


def data_address(picture: Image.Image) -> str:
    """The picture as an address for an `img` tag: a PNG if it has alpha, as charts do, and otherwise a smaller JPEG."""
    kind, stream = "png" if picture.mode == "RGBA" else "jpeg", io.BytesIO()
    picture.save(stream, kind, quality=90, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
