"""Reading a request back from the key under which a snapshot holds its replies."""

import json

from pytest_replayer.snapshots.records import Json


def request_of(key: str) -> Json:
    """A key starts with the request, less what is ignored. What follows that only tells keys apart."""
    return dict(json.JSONDecoder().raw_decode(key)[0])
