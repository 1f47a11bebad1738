"""What notebooks' displays and reports share: templates that escape every value, and live views."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined, Template

from ctxlab.lab.language import say


class Embed(NamedTuple):
    """A live view. The script stands apart, so that a report's security policy can allow it by its hash."""

    markup: str
    script: str


@cache
def template(package: str, name: str) -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.from_string((files(package) / name).read_text("utf-8"), globals={"say": say})
