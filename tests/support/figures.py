"""What a reader would see wrong in a drawn figure."""

from itertools import combinations
from unittest.mock import patch

from matplotlib.text import Text


def text_faults(display):
    """Each text that runs off the canvas or touches another, as the renderer drew them."""
    boxes, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            boxes[text] = Text.get_window_extent(text, renderer).padded(-2)

    with display.figure() as figure, patch.object(Text, "draw", record):
        figure.set_layout_engine(None)
        figure.set_dpi(150)  # As in a saved file, not the resolution of the layout.
        figure.canvas.draw()
    assert boxes
    cut = [text for text, box in boxes.items() if figure.bbox.count_contains(box.corners()) < 4]
    faults = [f"{display.name}: {text.get_text()!r} is cut off" for text in cut]
    # The boxes of slanted texts overlap though their letters do not.
    upright = [text for text in boxes if text.get_rotation() % 90 == 0]
    return faults + [
        f"{display.name}: {one.get_text()!r} touches {other.get_text()!r}"
        for one, other in combinations(upright, 2)
        if boxes[one].overlaps(boxes[other])
    ]
