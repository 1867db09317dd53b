"""The editor's templates, which extend the report's."""

from jinja2 import ChoiceLoader, PackageLoader

from sapwood.report import templates

TEMPLATES = templates.TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader(__package__, ""), PackageLoader("sapwood.report", "")]), cache_size=50
)
