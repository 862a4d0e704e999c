"""Whether the order of importance holds: on held-out patients, across folds and across methods."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from riskglass.core.wording import counted
from riskglass.explain.importance import SHAPLEY, Permutation, Ranking
from riskglass.report.figures import labels
from riskglass.report.figures.display import BLUE, GREEN, GREY, RED, WIDE, Display
from riskglass.report.figures.labels import MOST_ROWS, left_out
from riskglass.report.figures.panels import legend_across, rows_height

_INTERVAL = "#BFDCEC"
_MARKS = (("o", BLUE, 0.0), ("s", RED, -0.22), ("^", GREEN, 0.22))


def permutation_plot(permutation: Permutation) -> Display:
    schema = permutation.schema
    places = np.argsort(-permutation.importance, kind="stable")[:MOST_ROWS]
    colours = np.where(permutation.confirmed[places], BLUE, GREY)

    def draw(figure: Figure) -> None:
        axes, rows = figure.subplots(), range(len(places))
        ratios = [permutation.ratio[place] for place in places]
        axes.axvline(1, color=GREY, linewidth=0.8)
        axes.hlines(rows, [r.low for r in ratios], [r.high for r in ratios], list(colours))
        axes.scatter([ratio.estimate for ratio in ratios], rows, 26, colours, zorder=3)
        labels.name_rows(axes, [labels.fitted(schema.predictors[p].title) for p in places])
        axes.set_xlabel("Error after shuffling ÷ error before (1 = no harm)")
        axes.grid(axis="y", linewidth=0.5)

    caption = (
        f"One predictor at a time was shuffled among {counted(permutation.rows, 'row')} that the "
        "models had not seen (permutation importance). A ratio of 1.10 means that the error (log "
        "loss) grew by 10%; lines are 95% intervals. Blue predictors are confirmed: the harm is "
        "beyond chance, allowing for the number of predictors tested. Grey ones are not, which "
        "does not show that they are unrelated to the outcome."
    ) + left_out(len(places), len(schema.names))
    title = "What the model needs in new patients"
    size = WIDE, rows_height(len(places), 0.7)
    return Display("permutation-importance", title, caption, draw, size, permutation.frame())


def rank_plot(ranking: Ranking) -> Display:
    schema, interval = ranking.schema, ranking.interval
    leading = np.argsort(ranking.ranks[SHAPLEY], kind="stable")[:12].tolist()
    places = list(dict.fromkeys([*leading, *ranking.disputed]))

    def draw(figure: Figure) -> None:
        axes, rows = figure.subplots(), np.arange(len(places))
        key: dict[str, Artist] = {}
        if interval is not None:
            best, worst = interval[places].T
            axes.barh(rows, worst - best + 0.6, 0.7, left=best - 0.3, color=_INTERVAL)
            key["Plausible ranks"] = Patch(color=_INTERVAL)
        for (method, ranks), (mark, colour, shift) in zip(
            ranking.ranks.items(), _MARKS, strict=False
        ):
            (line,) = axes.plot(ranks[places], rows + shift, mark, color=colour, markersize=4.5)
            key[method[0].upper() + method[1:]] = line
        names = [labels.fitted(schema.predictors[place].title) for place in places]
        labels.name_rows(axes, names)
        for label, place in zip(axes.get_yticklabels(), places, strict=True):
            label.set_fontweight("bold" if place in ranking.disputed else "normal")
        last = axes.get_xlim()[1]
        ticks = np.array(MaxNLocator(14, integer=True, steps=[1, 2, 5]).tick_values(1, last))
        axes.set_xticks([1, *ticks[(ticks > 1) & (ticks <= min(last, len(schema.names)))]])
        axes.set(xlim=(0.5, last + 0.2), xlabel="Rank (1 = most important)")
        legend_across(figure, list(key.values()), list(key))

    caption = _rank_caption(ranking)
    caption += left_out(len(places), len(schema.names))
    size = WIDE, rows_height(len(places), 1.0)
    return Display("ranks", "How sure the ranking is", caption, draw, size, ranking.frame())


def _rank_caption(ranking: Ranking) -> str:
    caption = "Each mark is a predictor's rank by one method. "
    if ranking.interval is not None:
        caption += (
            "The band is the ranks by Shapley values that another sample of this size could "
            f"plausibly give, judged from {ranking.folds} models that each lacked some of the "
            "patients. Do not read an order into predictors whose bands overlap. "
        )
    also = " and LIME" if "LIME" in ranking.ranks else ""
    caption += (
        f"Shapley values{also} ask what moves a prediction; permutation, what makes it right."
    )
    if also:
        caption += " LIME tends to favour yes/no predictors, since it weighs the whole difference."
    if ranking.disputed:
        caption += " The methods disagree on the names in bold."
    return caption
