"""How every page is filled in: users' text is escaped, and an unknown name is an error."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape


def templates_of(package: str) -> Environment:
    """The templates in that package's `templates` folder."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["commands"] = with_commands
    return environment


def with_commands(message: str) -> Markup:
    """A message as HTML, with the commands that it puts in backticks set as code.

    >>> str(with_commands("See `riskglass inspect` for <b>`a`."))
    'See <code>riskglass inspect</code> for &lt;b&gt;`a`.'
    """
    return Markup(re.sub(r"`(riskglass [^`]*)`", r"<code>\1</code>", str(escape(message))))
