"""How every page is filled in: users' text is escaped, and an unknown name is an error."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from riskglass.core.messages import Wording, as_study_line, worded


def templates_of(package: str, wording: Wording = as_study_line) -> Environment:
    """The templates in that package's `templates` folder. `wording` names settings in messages."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["commands"] = lambda message: with_commands(worded(message, wording))
    return environment


def with_commands(message: str) -> Markup:
    """A message as HTML, with the commands that it puts in backticks set as code.

    >>> str(with_commands("See `riskglass inspect` for <b>`a`."))
    'See <code>riskglass inspect</code> for &lt;b&gt;`a`.'
    """
    return Markup(re.sub(r"`(riskglass [^`]*)`", r"<code>\1</code>", str(escape(message))))
