"""From `KIND:MODEL` and the vendors' usual environment variables to a model. Nothing is sent yet."""

import os
import re
from urllib.parse import urlsplit

from pytest_replayer.base.connections import origin
from pytest_replayer.base.errors import SettingsError, did_you_mean
from pytest_replayer.base.http import Endpoint
from pytest_replayer.llm import JUDGE_KINDS
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.reply import SERVICE

BEDROCK_TOKEN = "AWS_BEARER_TOKEN_BEDROCK"

_BEDROCK_HOST = re.compile(
    r"(?:[\w-]+\.)?bedrock-(?:runtime|mantle)(?:-fips)?\.[a-z]{2}-[a-z-]+-\d\."
    r"(?:(?:vpce\.)?amazonaws\.com|api\.aws)"
)


def open_model(spec: str) -> ConfiguredModel:
    kind, _, model = (part.strip() for part in spec.partition(":"))
    kind = kind.lower()
    if kind == "claude-code":
        from pytest_replayer.llm.claude_code import ClaudeCodeModel

        return ClaudeCodeModel(model)
    if kind == "openai" and model:
        return _openai(f"openai:{model}")
    if kind == "anthropic" and model:
        return _anthropic(f"anthropic:{model}")
    close = (
        "" if kind in ("openai", "anthropic") else did_you_mean(kind, ("openai", "anthropic", "claude-code"))
    )
    raise SettingsError(f"`{spec}` is not a judge. Write {JUDGE_KINDS}.{close}")


def _openai(name: str) -> ConfiguredModel:
    from pytest_replayer.llm.openai import OpenAIModel

    url = _variable("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    vendor = _is_bedrock(url) or _host(url) == "api.openai.com"
    variables = [BEDROCK_TOKEN] * _is_bedrock(url) + ["OPENAI_API_KEY"]
    variable, headers = _credentials(name, variables, required=vendor, address="OPENAI_BASE_URL")
    return OpenAIModel(name, Endpoint(SERVICE, url, headers), key_variable=variable, may_cut=not vendor)


def _anthropic(name: str) -> ConfiguredModel:
    from pytest_replayer.llm.anthropic import VERSION, AnthropicModel, BedrockModel

    variables = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
    url = _variable("ANTHROPIC_BASE_URL").rstrip("/").removesuffix("/v1")
    if url:
        invoke = _is_bedrock(url) and "bedrock-runtime" in _host(url) and not urlsplit(url).path
    elif invoke := bool(_variable(BEDROCK_TOKEN)) and not any(map(_variable, variables)):
        url = _variable("ANTHROPIC_BEDROCK_BASE_URL") or f"https://bedrock-runtime.{_region()}.amazonaws.com"
    else:
        url = "https://api.anthropic.com"
    vendor = invoke or _is_bedrock(url) or _host(url) == "api.anthropic.com"
    # Bedrock's token goes to Bedrock, or to a tunnel on this machine; never to another party's server.
    if invoke or _is_bedrock(url):
        variables = [BEDROCK_TOKEN] if invoke else [BEDROCK_TOKEN, *variables]
    elif _host(url) in ("localhost", "127.0.0.1", "::1"):
        variables.append(BEDROCK_TOKEN)
    variable, headers = _credentials(name, variables, required=vendor, address="ANTHROPIC_BASE_URL")
    endpoint = Endpoint(SERVICE, url, headers if invoke else headers | {"anthropic-version": VERSION})
    return (BedrockModel if invoke else AnthropicModel)(
        name, endpoint, key_variable=variable, may_cut=not vendor
    )


def _credentials(
    name: str, variables: list[str], *, required: bool, address: str
) -> tuple[str, dict[str, str]]:
    """The first of the variables that is set, and the header that carries it."""
    for variable in variables:
        if key := _variable(variable):
            header = (
                {"x-api-key": key} if variable == "ANTHROPIC_API_KEY" else {"authorization": f"Bearer {key}"}
            )
            return variable, header
    if required:
        raise SettingsError(
            f"the judge {name} needs a key. Set {variables[0]}, or set {address} to a server that needs none."
        )
    return variables[0], {}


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
