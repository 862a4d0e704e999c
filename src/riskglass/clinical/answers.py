"""Roles that are answers, not numbers: sex, and questions answered yes or no."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from riskglass.clinical.naming import words_of

# Reads a level as yes (True), no (False) or neither (None).
YesOrNo = Callable[[str], bool | None]


@dataclass(frozen=True)
class AnswerRole:
    """A role with two answers, which formulas see as 0 and 1.

    `words` gives the levels that mean each answer, besides the ordinary words for yes and no.
    """

    role: str
    title: str
    names: str
    answers: tuple[str, str] = ("no", "yes")
    words: tuple[str, str] = ("", "")


def _treatment(role: str, title: str, conditions: str, drugs: str) -> AnswerRole:
    taking = ("treated", "treatment", "med", "meds", "medication", "drug", "drugs", "rx", "therapy")
    names = [a + b for c in conditions.split() for t in taking for a, b in ((c, t), (t, c))]
    names += [drug + ending for drug in drugs.split() for ending in ("", "s", "use", *taking)]
    spelt = " ".join(prefix + name for name in names for prefix in ("", "on"))
    return AnswerRole(role, title, spelt, words=("untreated nottreated none", "treated"))


_QUESTIONS = (
    AnswerRole(
        "sex",
        "sex",
        "sex gender genderf riagendr sexo sexe geschlecht jantina male female ismale isfemale",
        answers=("female", "male"),
        words=(
            "f w female woman women girl feminin féminin femme femenino feminino mujer weiblich",
            "m male man men boy masculin homme masculino hombre männlich",
        ),
    ),
    _treatment(
        "bp_treated",
        "treatment for blood pressure",
        "bp bloodpressure hypertension htn",
        "antihypertensive bplowering",
    ),
    _treatment(
        "glucose_treated",
        "treatment for raised glucose",
        "glucose diabetes dm",
        "antidiabetic glucoselowering",
    ),
    _treatment(
        "lipid_treated",
        "treatment for triglycerides or HDL",
        "lipid lipids dyslipidemia dyslipidaemia",
        "fibrate",
    ),
    AnswerRole(
        "smoker",
        "current smoking",
        "smoker smoking smoke smokes currentsmoker currentsmoking smokingstatus",
        words=(
            "never former ex past quit none non nonsmoker neversmoker neversmoked exsmoker "
            "formersmoker",
            "current smoker currentsmoker daily occasional",
        ),
    ),
    AnswerRole(
        "diabetes",
        "known diabetes",
        "diabetes diabetic dm t2dm t2d diabeteshistory diabetesmellitus type2diabetes",
        words=("borderline prediabetes nodiabetes none", "diabetes diabetic type1 type2"),
    ),
    AnswerRole("cvd", "earlier cardiovascular disease", "cvdhistory priorcvd previouscvd"),
    AnswerRole("insulin_resistant", "insulin resistance by clamp", "insulinresistant"),
    AnswerRole(
        "complex_rehabilitation", "need for complex rehabilitation", "complexrehabilitation"
    ),
)
QUESTIONS = {question.role: question for question in _QUESTIONS}

# Levels that give neither answer, so that a formula which needs one is left empty.
# fmt: off
_NEITHER = frozenset({
    "unknown", "dontknow", "donotknow", "refused", "notstated", "notrecorded", "unspecified",
    "prefernottosay", "other", "diverse", "intersex", "nonbinary", "missing",
})
# fmt: on


def meanings(
    question: AnswerRole, column: str, levels: Sequence[str], yes_or_no: YesOrNo
) -> Mapping[str, bool | None]:
    """The answer that each level gives, or None for neither. Unclear levels are left out.

    Numbers are read only as 0 for no and 1 for yes, and as a sex only in a column called "male"
    or "female".
    """
    asked = {"male": True, "female": False}.get("".join(words_of(column)).removeprefix("is"))
    found: dict[str, bool | None] = {}
    for level in levels:
        word = "".join(words_of(level))
        said = {"0": False, "1": True}.get(level, None if word.isdigit() else yes_or_no(level))
        if word in _NEITHER:
            found[level] = None
        elif word in " ".join(question.words).split():
            found[level] = word in question.words[1].split()
        elif said is not None and question.role != "sex":
            found[level] = said
        elif said is not None and asked is not None:
            found[level] = said == asked
    return found
