"""`[tool.replayer]` of pyproject.toml. Environment variables override it, and options override both."""

from pytest_replayer.settings.load import ROOT_VARIABLE, load_settings, read_table
from pytest_replayer.settings.model import GitHub, NamedTool, Settings
from pytest_replayer.settings.profiles import HTTP_KINDS, TARGET_KEYS, Profile, Request, WorkspaceApi
from pytest_replayer.settings.sources import LISTEN_TOKEN_VARIABLE, SOURCE_PLACEHOLDER, SourceSettings
from pytest_replayer.settings.table import Service, Table

__all__ = [
    "HTTP_KINDS",
    "LISTEN_TOKEN_VARIABLE",
    "ROOT_VARIABLE",
    "SOURCE_PLACEHOLDER",
    "TARGET_KEYS",
    "GitHub",
    "NamedTool",
    "Profile",
    "Request",
    "Service",
    "Settings",
    "SourceSettings",
    "Table",
    "WorkspaceApi",
    "load_settings",
    "read_table",
]
