"""Find the column for each role of a definition. Where that is unclear, ask."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskglass.clinical.answers import QUESTIONS, AnswerRole, YesOrNo, meanings
from riskglass.clinical.declarations import BLANK, Source, declared_sources
from riskglass.clinical.definition import Definition
from riskglass.clinical.intakes import intakes_among
from riskglass.clinical.measurements import EQ5D_DIMENSIONS, INTAKES, MEASUREMENTS, SCREENED
from riskglass.clinical.naming import is_called, words_of
from riskglass.clinical.recognition import Recognition, explained, numbers_in, recognise
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.records import Floats
from riskglass.core.table import Table
from riskglass.spec.data import ColumnSettings

# A role that other roles can replace.
STAND_INS = {"bmi": ("weight", "height")} | dict.fromkeys(EQ5D_DIMENSIONS.values(), ("eq5d_state",))
# Among columns of one role, a word that marks the one that definitions mean.
_PREFERRED = ("fasting", "fbs", "fbg", "fpg", "lbxglu", "lbxtr", "5l", "current")


@dataclass(frozen=True)
class Sources:
    """A table's columns by role. Those in `barred` are used only if they are declared."""

    table: Table
    declared: Sequence[Source]
    found: Mapping[str, Recognition]
    settings: Mapping[str, ColumnSettings]
    yes_or_no: YesOrNo
    barred: Collection[str] = ()

    @staticmethod
    def of(
        table: Table,
        roles: Collection[str],
        mapped: Mapping[str, str],
        settings: Mapping[str, ColumnSettings],
        yes_or_no: YesOrNo,
    ) -> "Sources":
        roles = {*roles, *(other for role in roles for other in STAND_INS.get(role, ()))}
        others = {r: known for r, known in MEASUREMENTS.items() if r in roles and r not in INTAKES}
        declared = declared_sources(table, mapped, settings)
        found = recognise(table, (SCREENED | others).values(), declared, settings)
        if not roles.isdisjoint(INTAKES):
            # To the diet index, "cholesterol" may be what was eaten.
            found |= intakes_among(table, recognise(table, INTAKES.values(), declared, settings))
        return Sources(table, declared, found, settings, yes_or_no)

    def for_definition(self, definition: Definition) -> dict[str, Source]:
        """The source of every role that the definition will use."""
        sources: dict[str, Source] = {}
        lacking = []
        for role in definition.needs:
            roles = [role] if self._is_there(role) else STAND_INS.get(role, [role])
            found = {each: self._source(each, required=True) for each in roles}
            sources |= {each: source for each, source in found.items() if source is not None}
            lacking += [role] if None in found.values() else []
        if lacking:
            raise InputError(self._lacking(definition, lacking))
        requested = [role for role in definition.on_request if self._declarations(role)]
        for role in (*definition.optional, *requested):
            source = self._source(role, required=False)
            if source is not None and source.columns:
                sources[role] = source
        return sources

    def _declarations(self, role: str) -> list[Source]:
        return [source for source in self.declared if source.role == role]

    def _is_there(self, role: str) -> bool:
        if self._declarations(role):
            return True
        stand_ins = STAND_INS.get(role, ())
        declared_instead = stand_ins and all(map(self._declarations, stand_ins))
        return bool(self._candidates(role)) and not declared_instead

    def _candidates(self, role: str) -> list[str]:
        if role in QUESTIONS:
            declared = {column for source in self.declared for column in source.columns}
            names = [
                name
                for name, variable in self.table.variables.items()
                if is_called(variable, QUESTIONS[role].names)
                and name not in declared
                and self.settings.get(name, ColumnSettings()).role is None
            ]
        else:
            names = [name for name, known in self.found.items() if known.role == role]
            names = [name for name in names if self.found[name].problem is None] or names
        names = [name for name in names if name not in self.barred]
        texts = {n: "".join(words_of(f"{n} {self.table.variable(n).label}")) for n in names}
        return [n for n in names if any(word in texts[n] for word in _PREFERRED)] or names

    def _source(self, role: str, *, required: bool) -> Source | None:
        declared = self._declarations(role)
        # The map comes first, and settles a choice between columns that have the same role.
        choices = declared[:1] if declared and declared[0].mapped else declared
        choices = choices or [Source(role, (name,)) for name in self._candidates(role)]
        if len(choices) > 1:
            names = [source.columns[0] for source in choices]
            mean = setting("derive.map", "+".join(names), of=role)
            repeats = " For their mean, use " + mean + "." if role in ("sbp", "dbp") else ""
            raise InputError(
                f"Any of {quoted(names)} in {self.table.source} could be {role}. Choose with "
                + setting("derive.map", "COLUMN", of=role)
                + "."
                + repeats
            )
        if not choices or not choices[0].columns:
            return next(iter(choices), None)
        if role in QUESTIONS:
            return self._with_coding(choices[0])
        known = self.found[choices[0].columns[0]]
        if (
            not (required or declared)
            and known.problem
            and role not in INTAKES
            and not known.stated
        ):
            return None
        return self._with_unit(choices[0])

    def _with_unit(self, source: Source) -> Source:
        units = {self._unit(self.found[name]) for name in source.columns}
        if len(units) > 1:
            raise InputError(f"{quoted(source.columns)} are not in one unit, so they have no mean.")
        return replace(source, unit=units.pop())

    def _unit(self, known: Recognition) -> str:
        values = numbers_in(self.table, known.column)
        assert values is not None
        role, names = known.role, known.measurement.unit_names
        how = setting("derive.map", known.column + (":UNIT" if names[0] else ""), of=role)
        choices = f", with one of {quoted(names)}" if names[0] else ""
        if known.problem is not None:
            raise InputError(
                f"{explained(known, values)} Say what it is with "
                + how
                + f"{choices}; or name another column, or use "
                + setting("derive.map", "none", of=role)
                + "."
            )
        if known.unit is None:
            raise InputError(
                f"'{known.column}' in {self.table.source} could be in {' or '.join(known.units)}."
                " Say which with " + how + "."
            )
        if known.measurement.is_scale:
            self._require_five_levels(known)
        return known.unit

    def _require_five_levels(self, known: Recognition) -> None:
        """The three-level form has other value sets, and its answers look like mild ones."""
        if known.declared or "5l" in known.column.casefold():
            return
        columns = [name for name, other in self.found.items() if other.measurement.is_scale]
        columns = [name for name in columns if "5l" not in name.casefold()]
        values: list[Floats] = [v for c in columns if (v := numbers_in(self.table, c)) is not None]
        if not any({"4", "5"} & set(f"{value:g}") for value in np.unique(np.concatenate(values))):
            raise InputError(
                f"No answer in {quoted(columns)} is above 3, so they may be the three-level "
                "EQ-5D-3L. If they are 5L, say so for each with "
                + setting("derive.map", known.column, of=known.role)
                + "."
            )

    def _with_coding(self, source: Source) -> Source:
        question = QUESTIONS[source.role]
        if source.role == "sex" and len(source.columns) > 1:
            raise InputError(f"Sex is one column, not {quoted(source.columns)}.")
        coding: dict[str, bool | None] = {}
        for name in source.columns:
            coding |= self._coding(question, name, source.coding)
        return replace(source, coding=coding)

    def _coding(
        self, question: AnswerRole, name: str, stated: Mapping[str, bool | None]
    ) -> dict[str, bool | None]:
        variable, column = self.table.variable(name), self.table.frame[name]
        cells = [
            f"{cell:.10g}" if variable.kind == "numeric" else str(cell)
            for cell in sorted(column.dropna().unique())
        ]
        numbers = variable.kind == "numeric" or any(cell.isdecimal() for cell in cells)
        # Beside a 2, a 1 may be yes or no.
        readable = not numbers or (set(stated) <= {BLANK} and set(cells) <= {"0", "1"})
        offered = ["0", "1"] if numbers else cells
        coding = dict(meanings(question, name, offered, self.yes_or_no)) if readable else {}
        if (
            question.role == "sex"
            and set(cells) - set(coding)
            and len({*coding.values()} - {None}) < 2
        ):
            coding = {}  # Beside an H, an M is "mujer".
        levels = {code.casefold(): level for code, level in variable.spellings.items()}
        levels |= {cell.casefold(): cell for cell in cells}
        coding |= {levels.get(cell, cell): answer for cell, answer in stated.items()}
        unclear = [cell for cell in cells if cell not in coding]
        if unclear or (cells and variable.kind not in ("numeric", "categorical")):
            answers = " or ".join(reversed(question.answers))
            example = ",".join(f"{cell}=..." for cell in (unclear if not stated else cells)[:4])
            raise InputError(
                f"Column '{name}' of {self.table.source} gives {question.title} as "
                f"{quoted(unclear or cells, most=5)}, and riskglass will not guess. Say whether "
                f"each is {answers} (or unknown) with "
                + setting("derive.map", f"{name}:{example}", of=question.role)
                + "."
            )
        return coding

    def _lacking(self, definition: Definition, roles: Sequence[str]) -> str:
        instead = {role: f"{role} (or {' and '.join(STAND_INS[role])})" for role in STAND_INS}
        listed = ", ".join(instead.get(role, role) for role in roles)
        unreadable = [
            f" '{name}' does not hold numbers, or is in a unit that is not known."
            for role in roles
            for name, variable in self.table.variables.items()
            if role in MEASUREMENTS
            and name not in self.found
            and is_called(variable, MEASUREMENTS[role].names)
        ]
        nobody = [role for role in roles if role in QUESTIONS and role != "sex"]
        none = (
            " If nobody has it, use " + setting("derive.map", "none", of=nobody[0]) + "."
            if nobody
            else ""
        )
        return (
            f"{definition.name} needs {listed}, and no column of {self.table.source} was "
            f"recognised as that.{''.join(unreadable)} Name each with "
            + setting("derive.map", "COLUMN", of=roles[0])
            + "."
            + none
        )
