"""Readers of label files, one module a format.

Every format is read into the `Record`s of `records.py`. `sources.py` decides which files a path stands for, and
`locating.py` finds the images that they name. To add a format, write a module with a `read` function, and give it a
row in `FORMATS` in `formats.py`.

globox's readers aren't used: they drop most shapes without a word, refuse a box that was dragged backwards, and know
neither crowds nor rotation. The tests compare ours with them on files that both read.
"""
