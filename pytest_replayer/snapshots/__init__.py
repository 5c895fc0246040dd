"""Snapshots: what a case's sources answered, recorded once and replayed to later trials."""

from typing import Literal

Mode = Literal["live", "record", "replay"]  # how a trial meets its sources
NO_TOKEN = "unused"  # for an agent that will not start without one. It is a word that is never masked
