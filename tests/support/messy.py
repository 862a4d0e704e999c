"""Small files of new patients with everything in them that a reader must decide about."""

import gzip

import numpy as np

from riskglass.core.schema import Outcome, Schema, Variable

SCHEMA = Schema(
    predictors=(
        Variable(name="crp", kind="numeric", unit="mg/L", observed=(0, 2000), missing_codes=(99,)),
        Variable(name="age", kind="numeric", observed=(20, 80), plausible=(0, 120)),
        Variable(name="test", kind="categorical", levels=("negative", "positive")),
    ),
    outcome=Outcome(name="ill", levels=("no", "yes")),
)
# For each column: its usual cells, and those that are rare enough to be absent from most batches.
_CELLS = {
    "id": (["P1", "P2", "007", "P 4"], ["#5", "Zoë", "'=A1", "a,b;c", 'so "so"', "id", ""]),
    "crp": (["1.234", "2,345", "12", ""], ["1.5", "2,5", "99", "<5", "3 g/L", "high", "-"]),
    "age": (["54", "61", "47", "NA"], ["150", "110", " 33", "1,25", "40.5", "unknown"]),
    "test": (["-", "pos", "negative"], ["+", "maybe", "missing", "not missing"]),
    "note": (["", "7"], ["two\nlines", "1,5", "2.5", "fine"]),
    "": ([""], ["x"]),
}


def messy_file(seed, *, rows=30):
    """The bytes of a delimited file. About one in four cannot be read."""
    rng = np.random.default_rng(seed)
    separator, quoted = rng.choice(list(",;\t|")), rng.random() < 0.3

    def line(cells):
        return separator.join(
            '"' + cell.replace('"', '""') + '"'
            if (quoted and cell) or set(cell) & {separator, '"', "\n"}
            else cell
            for cell in cells
        )

    rarity, oddness = rng.choice([0.02, 0.1]), rng.choice([0, 0.05, 0.3])
    names = list(_CELLS)[: rng.integers(4, 7)]
    odd = ["", "", line([""] * len(names)), line(["-"] * len(names)), "---", "# ward", line(names)]
    lines = [*["Clinic audit", ""][: rng.integers(3)], line(names)]
    for _ in range(rng.integers(1, rows)):
        lines.append(line(rng.choice(_CELLS[name][int(rng.random() < rarity)]) for name in names))
        while rng.random() < oddness:
            lines.append(rng.choice(odd))
    ends = [line(["Total", "12", "345", *[""] * (len(names) - 3)]), "Source: the ward", *odd[:3]]
    lines += rng.choice(ends, rng.integers(4)).tolist()
    for fault in (line(["P9", "1"]), '"P9', line(["1"] * 9)):
        if rng.random() < 0.1:
            lines.insert(rng.integers(len(lines)) + 1, fault)
    newline = rng.choice(["\n", "\r\n", "\r"])
    text = newline.join(lines) + rng.choice(["", newline, f"{newline}\x1a"])
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if rng.random() < 0.2 else content
