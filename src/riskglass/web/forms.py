"""The words of the workbench's generated forms. `fields.py` makes the fields."""

from dataclasses import replace

from riskglass.spec.equation import EquationFile
from riskglass.web.fields import Control, ControlGroup

_ANY = (0, 100)
_AUTO = {"": "Work it out"}

_OUTCOME_FROM = Control(
    "outcome_from",
    "If the outcome varies",
    words={"": "Ask me", "first": "Take the first", "last": "Take the last"}
    | {"highest": "Take the highest"},
)
_SEVERAL_ROWS = (
    Control("names_from", "Column that names each test", "If each row is one result.", "own"),
    Control("values_from", "Column with the results", among="own", when=("names_from",)),
    Control("date", "Date of each row", among="own"),
    Control("days_before", "Days to look back", "If empty, without limit.", when=("date",)),
    Control("days_after", "Days to look ahead", "If empty, none.", when=("date",)),
    Control(
        "any_time",
        "Use every row, whatever its date: all are known when the risk is wanted",
        when=("date",),
    ),
    Control("take", "What to keep of a patient’s several values"),
    _OUTCOME_FROM,
)


def _under(section: str, *controls: Control) -> tuple[Control, ...]:
    return tuple(
        replace(
            each, key=f"{section}.{each.key}", when=each.when and (f"{section}.{each.when[0]}",)
        )
        for each in controls
    )


INDEX_DATE = ControlGroup(
    "The moment of prediction",
    "",
    (
        Control(
            "index_date",
            "Date of prediction",
            "When each patient’s risk is wanted. Results from after it are not used.",
            among="columns",
        ),
    ),
)
JOINS = ControlGroup(
    "Joined tables",
    "",
    (
        Control("id", "Its patient ID", among="own", words={"": "The column of the same name"}),
        Control(
            "id_match",
            "IDs such as 007 and 7",
            words={"": "Ask me", "exact": "Are two patients", "loose": "Are the same patient"},
        ),
        Control("required", "Leave out patients who are not in this table"),
        *_SEVERAL_ROWS,
    ),
    rows="join",
)
RESHAPE = ControlGroup(
    "Several rows for a patient",
    "make them one, as for a long table of test results",
    _under("reshape", *_SEVERAL_ROWS),
)
REDCAP = ControlGroup(
    "REDCap",
    "which events give the predictors and the outcome",
    _under(
        "redcap",
        Control("events", "Events for the predictors", "Earliest first, with ; between them."),
        Control("outcome_events", "Events for the outcome", "With ; between them."),
        _OUTCOME_FROM,
        Control("keep_rows", "Keep each event and repeat as a row of its own"),
    ),
)
DURATIONS = ControlGroup(
    "Ages and durations",
    "the time from one column of dates to another",
    (
        Control("name", "New column’s name", required=True),
        Control("start", "From", among="dates", required=True),
        Control("end", "To", among="dates", required=True),
        Control("unit", "Counted in", required=True),
    ),
    rows="durations",
    spare=1,
)

_TIMED = ("follow_up",)
FOLLOW_UP = ControlGroup(
    "Time to the event",
    "if patients were followed for different lengths of time",
    (
        Control(
            "follow_up",
            "Follow-up",
            "To the event, or else to the last contact.",
            among="times",
            slots=("The column of times, or the first date", "The last date, if it is dates"),
        ),
        Control(
            "horizon",
            "Horizon",
            "The time by which the risk is wanted. For several, put the main one first: 5 10",
            when=_TIMED,
            required=True,
        ),
        Control("follow_up_unit", "Unit of follow-up and horizon", words=_AUTO, when=_TIMED),
        Control(
            "competing",
            "Competing events",
            "After these, the event can no longer happen.",
            among="classes",
            when=_TIMED,
        ),
        Control("censored", "Values that only end follow-up", among="classes", when=_TIMED),
    ),
)
ORDER = ControlGroup(
    "Grades",
    "if the outcome’s values run from least to most severe",
    (Control("order", "Order, least severe first", among="classes", slots=("Grade",)),),
)

ELIGIBILITY = ControlGroup(
    "Who is eligible",
    "everyone in the table, unless you add a criterion",
    (
        Control("column", "Criterion on", among="columns", words={"": "No column"}, send=True),
        Control("at_least", "At least", only="bounds"),
        Control("above", "More than", only="bounds"),
        Control("at_most", "At most", only="bounds"),
        Control("below", "Less than", only="bounds"),
        Control("keep", "Eligible values", among="values"),
        Control(
            "if_missing",
            "If it is missing",
            only="chosen",
            words={"exclude": "Leave the patient out", "keep": "Keep the patient"},
        ),
    ),
    rows="eligibility",
    spare=1,
)
SAMPLING = ControlGroup(
    "How the patients were sampled",
    "a case-control study, or a survey with weights",
    (
        Control(
            "sampling",
            "Patients were chosen",
            words={
                "": "Ask me if in doubt",
                "cohort": "Whatever their outcome (a cohort)",
                "case-control": "By their outcome (case-control)",
            },
        ),
        Control(
            "prevalence",
            "Prevalence in the population, in %",
            "Without it, the model ranks patients and gives no risks.",
            percent=_ANY,
            when=("sampling", "case-control"),
        ),
        Control("weight", "Sampling weight", among="numbers"),
        Control("strata", "Strata", among="columns"),
        Control("psu", "Primary sampling units", among="columns"),
    ),
)
MISSING = ControlGroup(
    "Missing values",
    "what stands in for an empty cell",
    (
        Control(
            "steps.imputation",
            "Method for missing values",
            words={
                "indicator": "The median, noting the gap",
                "median": "The median alone",
                "chained": "Estimate from other predictors",
                "multiple": "Multiple imputation",
                "complete": "Learn from complete rows",
            },
        ),
    ),
)
_SCHEME = "validation.scheme"
VALIDATION = ControlGroup(
    "Validation",
    "how the model is tested: by site, by time or by cross-validation",
    (
        Control(
            _SCHEME,
            "Test the model by",
            words={
                "": "What suits the table’s size",
                "nested": "Nested cross-validation",
                "holdout": "A random hold-out",
                "bootstrap": "The bootstrap (regression only)",
                "site": "Holding out each site",
                "time": "Holding out the latest patients",
            },
        ),
        Control(
            "validation.holdout",
            "Share held out, in %",
            "If empty, 30.",
            percent=_ANY,
            when=(_SCHEME, "holdout", "time"),
        ),
        Control("site", "Site", among="columns", required=(_SCHEME, "site")),
        Control("time", "Date or year of entry", among="times", required=(_SCHEME, "time")),
        Control("subgroups", "Also report by", "Beside sex, age and site.", among="categories"),
    ),
)


def _threshold(rule: str, label: str, percent: tuple[int, int] | None = None) -> Control:
    when = ("threshold.rule", rule)
    return Control("threshold.value", label, percent=percent, when=when, required=True)


THRESHOLD = ControlGroup(
    "Decision threshold",
    "the risk at which a patient is called positive",
    (
        Control(
            "threshold.rule",
            "Choose the threshold by",
            only="event",
            words={
                "prevalence": "The share with the event",
                "youden": "Youden’s index",
                "sensitivity": "A sensitivity to reach",
                "cost_ratio": "The cost of a missed case",
                "fixed": "A risk at which I would act",
            },
        ),
        _threshold("sensitivity", "Sensitivity, in %", (1, 100)),
        _threshold("cost_ratio", "False alarms that one missed case is worth"),
        _threshold("fixed", "Risk, in %", _ANY),
    ),
)

MARKERS = ControlGroup(
    "Added markers",
    "measure what some predictors add to the others",
    (Control("added", "The new markers", among="predictors"),),
)

FIXED = ControlGroup(
    "A regression fixed in advance",
    "in place of the search for a model",
    (
        Control(
            "terms",
            "Its terms",
            "Join columns with +. For a curve, write spline(age) or log(bili). For an "
            "interaction, write age:sex.",
            only="event",
            wide=True,
        ),
    ),
)

FILES_PAGE = (INDEX_DATE, JOINS, RESHAPE, REDCAP, DURATIONS)
OUTCOME_PAGE = (FOLLOW_UP, ORDER)
DESIGN_PAGE = (ELIGIBILITY, SAMPLING, MISSING, VALIDATION, THRESHOLD, MARKERS, FIXED)
STUDY_PAGES = {"files": FILES_PAGE, "outcome": OUTCOME_PAGE, "design": DESIGN_PAGE}
STUDY_GROUPS = (*FILES_PAGE, *OUTCOME_PAGE, *DESIGN_PAGE)

_LOGIT, _COX = ("link", "logit"), ("link", "cox")
PAPER = ControlGroup(
    "The paper",
    "",
    (
        Control("title", "Title"),
        Control("source", "Source", "The paper’s title."),
        Control("population", "Who the patients were"),
        Control("outcome", "Outcome", "Its column’s name in your tables.", required=True),
        Control("event", "The event", "Its value, if that is not yes or 1."),
        Control("threshold", "Decision threshold, in %", "If the paper has one.", percent=_ANY),
    ),
    root=EquationFile,
)
LINK = ControlGroup(
    "The model",
    "",
    (
        Control(
            "link",
            "Kind of model",
            words={"": "Choose…", "logit": "Logistic regression", "cox": "Cox regression"},
            required=True,
        ),
        Control("intercept", "Intercept", when=_LOGIT, required=True),
        Control(
            "baseline_survival",
            "Baseline survival",
            "At the horizon, such as 0.95.",
            when=_COX,
            required=True,
        ),
        Control(
            "centre",
            "Mean sum of the terms",
            "If the baseline survival is that of an average patient, not of one whose terms are 0.",
            when=_COX,
        ),
        Control("horizon", "Horizon", when=_COX, required=True),
        Control("follow_up_unit", "Unit of the horizon", words=_AUTO, when=_COX),
        Control(
            "follow_up",
            "Follow-up",
            "The column of times in your tables, or two of dates with ; between them.",
            when=_COX,
            required=True,
        ),
        Control("competing", "Competing events", "For a Fine-Gray model.", when=_COX),
    ),
    root=EquationFile,
)
TERMS = ControlGroup(
    "Terms",
    "A term is a column, or arithmetic such as (age - 55) / 10, log(chol) or smoker == 'yes'. "
    "Its coefficient is the natural logarithm of the odds ratio or hazard ratio.",
    (Control("name", "Term", required=True), Control("value", "Coefficient", required=True)),
    rows="terms",
    spare=4,
    root=EquationFile,
)
VARIABLES = ControlGroup(
    "Columns",
    "Give every category its values, yes/no columns too. Units are checked only where you say "
    "which measurement it is.",
    (
        Control("label", "Label"),
        Control("levels", "Values of a category", "Such as: no; yes"),
        Control("role", "Measurement", among="measurements"),
        Control("unit", "The paper’s unit"),
        Control("range", "Range in the paper", "Such as: 30 80"),
        Control("assume", "If missing, assume", "If empty, no risk is given."),
    ),
    rows="columns",
    root=EquationFile,
)
EQUATION_PAGE = (PAPER, LINK, TERMS, VARIABLES)
