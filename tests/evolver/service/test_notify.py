import json
import re

import pytest

from pytest_replayer.evolver.service.notify import notify
from tests.support.servers import Reply


def test_chats_get_plain_text(serve, monkeypatch):
    chat = serve(lambda request: {"code": 0} if "lark" in request.path else Reply("ok"))
    monkeypatch.setenv("EVOLVER_SLACK_WEBHOOK", f"{chat.url}/slack/T1/B2")
    monkeypatch.setenv("EVOLVER_LARK_WEBHOOK", f"{chat.url}/lark/hook/77")
    notify('<!channel> <at user_id="all"></at> password=hunter22')
    slack, lark = (request.json for request in chat.requests)
    assert slack["text"].startswith("&lt;!channel&gt;")
    assert lark["msg_type"] == "text"
    assert not re.search("<|hunter22", json.dumps([slack, lark]))


@pytest.mark.parametrize("reply", [Reply("no", 404), {"code": 19021, "msg": "sign match fail"}])
def test_a_chat_that_refuses_is_logged_without_its_address(serve, monkeypatch, caplog, reply):
    monkeypatch.setenv("EVOLVER_LARK_WEBHOOK", f"{serve(lambda request: reply).url}/hook/0a1b2c3d")
    notify("Done")
    [record] = [record for record in caplog.records if record.message == "notification failed"]
    assert "0a1b2c3d" not in record.fields["error"]
