"""From `KIND:MODEL` and the vendors' usual environment variables to a model. Nothing is sent yet."""

import os
import re
from urllib.parse import urlsplit

from pytest_replayer.base.connections import origin, public_address
from pytest_replayer.base.errors import SettingsError, did_you_mean
from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import AZURE_KEYS
from pytest_replayer.base.secrets.names import may_name_a_secret
from pytest_replayer.llm import JUDGE_KINDS
from pytest_replayer.llm.anthropic import VERSION, AnthropicModel, BedrockModel
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.claude_code import ClaudeCodeModel
from pytest_replayer.llm.headers import custom_headers, openai_headers
from pytest_replayer.llm.openai import OpenAIModel
from pytest_replayer.llm.python import PythonModel
from pytest_replayer.llm.refusals import ModelEndpoint
from pytest_replayer.llm.remote import RemoteModel
from pytest_replayer.llm.reply import SERVICE
from pytest_replayer.settings import Settings

BEDROCK_TOKEN = "AWS_BEARER_TOKEN_BEDROCK"

_KINDS = ("openai", "anthropic", "claude-code", "python")
_KEY_HEADERS = {"ANTHROPIC_API_KEY": "x-api-key", "AZURE_OPENAI_API_KEY": "api-key"}  # others are bearers
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_AZURE_DOMAINS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net", ".api.cognitive.microsoft.com")
_BEDROCK_HOST = re.compile(
    r"(?:[\w-]+\.)?bedrock-(?:runtime|mantle)(?:-fips)?\.[a-z]{2}-[a-z-]+-\d\."
    r"(?:(?:vpce\.)?amazonaws\.com|api\.aws)"
)


def open_model(settings: Settings) -> ConfiguredModel:
    """The model that the setting `judge` names."""
    kind, _, target = (part.strip() for part in settings.judge.partition(":"))
    kind = kind.lower()
    if kind == "claude-code":
        return ClaudeCodeModel(target)
    if kind == "python" and target:
        return PythonModel(target, settings)
    if kind == "openai" and target:
        return _openai(f"openai:{target}")
    if kind == "anthropic" and target:
        return _anthropic(f"anthropic:{target}")
    close = "" if kind in _KINDS else did_you_mean(kind, _KINDS)
    raise SettingsError(f"`{settings.judge}` is not a judge. Write {JUDGE_KINDS}.{close}")


def _openai(name: str) -> ConfiguredModel:
    variables, url = ["OPENAI_API_KEY"], _variable("OPENAI_BASE_URL")
    if not url and (azure := _variable("AZURE_OPENAI_ENDPOINT")) and not _variable("OPENAI_API_KEY"):
        return _remote(OpenAIModel, name, f"{azure.rstrip('/')}/openai/v1", [*AZURE_KEYS], vendor=False)
    url = url or "https://api.openai.com/v1"
    # A cloud's key goes to that cloud, and never to another party's server.
    if _is_bedrock(url):
        variables.insert(0, BEDROCK_TOKEN)
    elif _host(url).endswith(_AZURE_DOMAINS):
        variables[:0] = AZURE_KEYS
    elif _host(url) in _THIS_MACHINE:  # a tunnel, perhaps
        variables += AZURE_KEYS
    vendor = _is_bedrock(url) or _host(url) == "api.openai.com"
    return _remote(OpenAIModel, name, url, variables, vendor=vendor)


def _anthropic(name: str) -> ConfiguredModel:
    variables = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
    url = _variable("ANTHROPIC_BASE_URL").rstrip("/").removesuffix("/v1")
    if not url and _variable(BEDROCK_TOKEN) and not any(map(_variable, variables)):
        url = _variable("ANTHROPIC_BEDROCK_BASE_URL") or f"https://bedrock-runtime.{_region()}.amazonaws.com"
        return _remote(BedrockModel, name, url, [BEDROCK_TOKEN], vendor=True)
    url = url or "https://api.anthropic.com"
    if _is_bedrock(url) and "bedrock-runtime" in _host(url) and not urlsplit(url).path:
        return _remote(BedrockModel, name, url, [BEDROCK_TOKEN], vendor=True)
    # Bedrock's token goes to Bedrock, or to a tunnel on this machine; never to another party's server.
    if _is_bedrock(url):
        variables.insert(0, BEDROCK_TOKEN)
    elif _host(url) in _THIS_MACHINE:
        variables.append(BEDROCK_TOKEN)
    vendor = _is_bedrock(url) or _host(url) == "api.anthropic.com"
    return _remote(AnthropicModel, name, url, variables, vendor=vendor)


def _remote(kind: type[RemoteModel], name: str, url: str, keys: list[str], *, vendor: bool) -> RemoteModel:
    """The model at `url`, with the first of the variables `keys` that is set. A vendor needs one."""
    variable = next(filter(_variable, keys), keys[0])
    custom = openai_headers() if kind is OpenAIModel else custom_headers("ANTHROPIC_CUSTOM_HEADERS")
    headers: dict[str, str] = {}
    if key := _variable(variable):
        header = _KEY_HEADERS.get(variable)
        headers = {header: key} if header else {"authorization": f"Bearer {key}"}
    elif vendor and not any(map(may_name_a_secret, custom)):
        base = "OPENAI_BASE_URL" if kind is OpenAIModel else "ANTHROPIC_BASE_URL"
        raise SettingsError(
            f"the judge {name} needs a key. Set {variable}, or set {base} to a server that needs none."
        )
    if kind is AnthropicModel:
        headers["anthropic-version"] = VERSION
    endpoint, address = ModelEndpoint(SERVICE, url, headers | custom), public_address(url)
    # A gateway may pick the model by a header.
    if routing := {header: value for header, value in custom.items() if not may_name_a_secret(header)}:
        address += f" {digest(routing)}"
    return kind(name, endpoint, address=address, key_variable=variable, may_cut=not vendor)


def _region() -> str:
    region = _variable("AWS_REGION") or _variable("AWS_DEFAULT_REGION")
    if not re.fullmatch(r"[a-z0-9-]+", region):
        raise SettingsError(f"{BEDROCK_TOKEN} needs a region. Set AWS_REGION, for example to us-east-1.")
    return region


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _host(url: str) -> str:
    return origin(url).partition("://")[2].rpartition(":")[0]


def _is_bedrock(url: str) -> bool:
    return bool(_BEDROCK_HOST.fullmatch(_host(url)))
