"""Predictors that are explained together, as one player."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.errors import InputError, suggestion
from riskglass.core.messages import setting
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Schema, Variable
from riskglass.core.wording import number, stated
from riskglass.explain.copula import copula_for
from riskglass.model.copula import Copula
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.model.saved import SavedModel
from riskglass.spec.explain import ExplainSettings, Grouping
from riskglass.spec.section import validated


@dataclass(frozen=True)
class Group:
    """`places` are the `members`' columns. `correlation` is that of the least related pair, if
    that is why they are a group.
    """

    name: str
    title: str
    members: tuple[Variable, ...]
    places: tuple[int, ...]
    correlation: float | None = None

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.members]

    @property
    def listed(self) -> str:
        """The members, for a sentence."""
        *others, last = (each.title for each in self.members)
        members = f"{', '.join(others)} and {last}"
        if self.correlation is None:
            return f"{members} (as “{self.title}”)"
        strength = (
            f"{abs(self.correlation):.2f} or stronger" if others[1:] else number(self.correlation)
        )
        return f"{members} (correlation {strength})"

    @property
    def variable(self) -> Variable:
        """The group in a list of predictors. Where one value is needed, it has its first's."""
        return self.members[0].model_copy(
            update={"name": self.name, "label": self.title, "unit": "", "role": ""}
        )

    def stated(self, patient: Floats) -> str:
        """The members' values, each after its title unless the group's own lists them."""
        return ", ".join(
            (f"{each.title} " if self.correlation is None else "") + stated(each, patient[place])
            for each, place in zip(self.members, self.places, strict=True)
        )


def leaders_of(groups: Sequence[Group], predictors: int) -> Ints:
    """For each predictor, the place of its group's first member, or else its own."""
    leaders = np.arange(predictors)
    for group in groups:
        leaders[list(group.places)] = group.places[0]
    return leaders


def named_groups(schema: Schema, named: Mapping[str, Sequence[str]]) -> tuple[Group, ...]:
    groups, taken = [], set[str]()
    for name, members in named.items():
        for member in members:
            if member not in schema.names:
                raise InputError(
                    f"The group '{name}' has '{member}', which is not a predictor of the model. "
                    f"{suggestion(member, schema.names)}"
                )
            if member in taken:
                raise InputError(f"'{member}' is named twice in the groups. Keep it in one.")
            taken.add(member)
        if len(members) < 2:
            raise InputError(f"The group '{name}' needs two predictors or more.")
        if name in schema.names and name not in members:
            raise InputError(f"The group '{name}' has the name of another predictor. Rename it.")
        places = tuple(map(schema.names.index, members))
        groups.append(Group(name, name, tuple(schema.predictors[at] for at in places), places))
    return tuple(groups)


def correlated_groups(model: RiskModel, copula: Copula, least: float) -> tuple[Group, ...]:
    """Groups of the predictors that the model uses, in which every pair correlates by `least`
    or more, up or down (complete linkage).
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    schema, names = model.variables, model.used_predictors
    if len(names) < 2:
        return ()
    matrix = copula.matrix(names)
    tree = linkage(1 - np.abs(matrix[np.triu_indices(len(names), 1)]), "complete")
    cluster, groups = fcluster(tree, 1 - least + 1e-9, "distance"), []
    for label in dict.fromkeys(cluster.tolist()):
        if len(own := np.flatnonzero(cluster == label)) < 2:
            continue
        places = tuple(schema.names.index(names[at]) for at in own)
        members = tuple(schema.predictors[at] for at in places)
        name, title = " + ".join(m.name for m in members), " + ".join(m.title for m in members)
        while name in schema.names:
            name += " (group)"
        weakest = min(matrix[np.ix_(own, own)].ravel().tolist(), key=abs)
        groups.append(Group(name, title, members, places, weakest))
    return tuple(groups)


def groups_for(
    model: SavedModel, asked: Grouping | None, background: Background | None = None
) -> tuple[Group, ...]:
    """The groups that were named. "auto" takes the study's, or else finds correlated predictors.

    The user's `background` is read only if the model stores no correlations.
    """
    if asked is None or asked == "none":
        return ()
    if asked != "auto" and not isinstance(asked, Mapping):
        raise InputError(
            setting("groups") + ' takes "auto", or a name and a list of predictors for each group.'
        )
    study = model.card.settings.get("explain", {}) | ({} if asked == "auto" else {"groups": asked})
    settings = validated(ExplainSettings, study)
    if isinstance(settings.groups, Mapping):
        return named_groups(model.schema, settings.groups)
    copula = copula_for(model, None if model.card.copula else background)
    return correlated_groups(model.risk_model, copula, settings.correlation)
