"""Which installed fonts draw the figures, and which letters none of them has."""

from collections.abc import Iterable
from functools import cache

from matplotlib import font_manager

from riskglass.core.errors import quoted
from riskglass.core.findings import Finding

# Journals ask for Arial. Liberation Sans has its widths, and DejaVu Sans comes with matplotlib.
_LATIN = ("Arial", "Liberation Sans")
_EAST_ASIAN = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans CJK KR", "Source Han Sans SC",
    "Noto Sans SC", "Noto Sans KR", "Noto Sans JP", "Microsoft YaHei", "Malgun Gothic",
    "Yu Gothic", "PingFang SC", "Hiragino Sans GB", "Apple SD Gothic Neo", "Arial Unicode MS",
    "WenQuanYi Zen Hei", "NanumGothic",
)  # fmt: skip


@cache
def families() -> tuple[str, ...]:
    """Each letter is drawn with the first of these that has it."""
    installed = set(font_manager.get_font_names())
    latin = [name for name in _LATIN if name in installed][:1]
    east_asian = [name for name in _EAST_ASIAN if name in installed]
    # Each of Noto's CJK faces holds all three scripts.
    whole = [name for name in east_asian if name.startswith("Noto Sans CJK")][:1]
    return (*latin, "DejaVu Sans", *(whole or east_asian))


def font_findings(labels: Iterable[str]) -> tuple[Finding, ...]:
    """A finding if the figures would show empty boxes in any of these labels."""
    foreign = [label for label in dict.fromkeys(labels) if not label.isascii()]
    letters = {letter for label in foreign for letter in label if letter.isprintable()}
    for family in families() if letters else ():
        font = font_manager.get_font(font_manager.findfont(family))
        letters = {letter for letter in letters if not font.get_char_index(ord(letter))}
    affected = [label for label in foreign if letters.intersection(label)]
    if not affected:
        return ()
    finding = Finding(
        code="font-missing",
        severity="warning",
        domain="analysis",
        message=(
            f"No installed font has all the letters of {quoted(affected, most=4)}, so the figures "
            "show empty boxes there. Tables, text and numbers are not affected."
        ),
        remedy=(
            "For Chinese, Japanese or Korean, install Noto Sans CJK, delete the fontlist files in "
            "matplotlib's cache folder and fit again. Or give these columns a label in study.toml."
        ),
    )
    return (finding,)
