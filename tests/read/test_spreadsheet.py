import numpy as np
import pandas as pd

from riskglass.read.spreadsheet import write_csv
from riskglass.read.tables import read_cells, read_table


def test_formulas_stay_text_and_read_back_as_they_were(tmp_path):
    texts = ["=1+1", "+ve", "@home", "-2+3", "'=quoted", "-1.5", "-", "plain"]
    frame = pd.DataFrame({"=name": texts, "level": pd.Categorical(texts), "n": range(-8, 0)})
    before = frame.copy()
    write_csv(frame, tmp_path / "out.csv")
    opened = pd.read_csv(tmp_path / "out.csv")
    safe = ["'=1+1", "'+ve", "'@home", "'-2+3", "''=quoted", "-1.5", "-", "plain"]
    assert opened["'=name"].tolist() == opened["level"].tolist() == safe
    assert opened["n"].tolist() == list(range(-8, 0))
    assert read_cells(tmp_path / "out.csv")["=name"].tolist() == texts
    pd.testing.assert_frame_equal(frame, before)


def test_floats_and_names_survive(tmp_path):
    risks = np.append(np.random.default_rng(0).random(50) ** 20, np.nan)
    write_csv(pd.DataFrame({"Größe, cm": 1.015, "risk": risks}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    for frame in (
        read_table(tmp_path / "out.csv").frame,
        pd.read_csv(tmp_path / "out.csv", converters={"risk": lambda text: float(text or "nan")}),
    ):
        assert list(frame) == ["Größe, cm", "risk"]
        np.testing.assert_array_equal(frame["risk"], risks)
