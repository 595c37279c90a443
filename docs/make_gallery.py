"""Runs the examples of plots.md, and joins their figures into gallery.png."""

import io
import re
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).parent
INCHES, DPI = (6, 3.3), 80
CELL = (round(INCHES[0] * DPI), round(INCHES[1] * DPI))


def rendered(number):
    figure, file = pyplot.figure(number), io.BytesIO()
    figure.set_size_inches(INCHES)
    figure.savefig(file, dpi=DPI)
    return Image.open(file)


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "plots.md").read_text(), re.DOTALL)), {})
    pictures = [rendered(number) for number in pyplot.get_fignums()]
    sheet = Image.new("RGB", (2 * CELL[0], (len(pictures) + 1) // 2 * CELL[1]), "white")
    for i, picture in enumerate(pictures):
        sheet.paste(picture, (i % 2 * CELL[0], i // 2 * CELL[1]))
    sheet.quantize(256, Image.Quantize.FASTOCTREE).save(DOCS / "gallery.png", optimize=True)
