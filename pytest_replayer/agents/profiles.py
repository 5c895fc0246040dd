"""Which agent the settings, the options and the start-up hook name."""

import os

from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError, did_you_mean
from pytest_replayer.settings import HTTP_KINDS, TARGET_KEYS, Profile, Settings

TOKEN_VARIABLE = "REPLAYER_AGENT_TOKEN"


def resolve_profile(settings: Settings, started: str | None = None) -> tuple[str, Profile]:
    """The agent's name and profile. `KIND:TARGET` gets a profile of defaults, named after its kind.

    `started` is what the start-up hook gave: an address or KIND:TARGET, in place of the profile's own.
    """
    if started and not settings.agent:
        return _named_after_its_kind(_moved(Profile(), started))
    name, profile = _named(settings)
    return name, _moved(profile, started) if started else profile


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _named(settings: Settings) -> tuple[str, Profile]:
    spec = settings.agent.strip()
    if spec in settings.profiles:
        return spec, settings.profiles[spec]
    if profile := _pointed_at(spec, Profile()):
        return _named_after_its_kind(profile)
    known = f" The profiles are: {', '.join(settings.profiles)}." if settings.profiles else ""
    if not spec:
        raise SettingsError(
            "no agent is named. Pass --replayer-agent (--agent to `replayer`) with a profile or KIND:TARGET, "
            f"such as openai:http://localhost:8000/v1, or set `agent` in [tool.replayer].{known}"
        )
    if is_url(spec):
        masking.remember_url(spec)
        shown = masking.mask(spec)
        raise SettingsError(
            f"say which protocol the agent speaks: workspace:{shown}, openai:{shown} or a2a:{shown}."
        )
    word, kinds = spec.partition(":")[0], ", ".join(TARGET_KEYS)
    raise settings.error_at(
        spec,
        f"the agent `{masking.mask(word)}` is neither a profile nor one of the kinds {kinds}."
        f"{did_you_mean(word, [*settings.profiles, *TARGET_KEYS]) or known}",
    )


def _named_after_its_kind(profile: Profile) -> tuple[str, Profile]:
    if profile.kind in HTTP_KINDS and os.environ.get(TOKEN_VARIABLE, "").strip():
        profile = profile.replace(token_env=TOKEN_VARIABLE)
    return profile.kind, profile


def _pointed_at(spec: str, profile: Profile) -> Profile | None:
    """The profile with the kind and target of `KIND:TARGET`, if that is what `spec` is."""
    word, _, target = spec.partition(":")
    kind = word.strip().lower()
    return profile.replace(kind=kind, **{TARGET_KEYS[kind]: target.strip()}) if kind in TARGET_KEYS else None


def _moved(profile: Profile, url: str) -> Profile:
    if moved := _pointed_at(url, profile):
        return moved
    if not is_url(url) or profile.kind not in HTTP_KINDS:
        raise SettingsError(
            f"pytest_replayer_start_agent returned `{masking.mask(url)}`. "
            f"It must return KIND:TARGET, or a URL for an agent of the kinds {', '.join(HTTP_KINDS)}."
        )
    return profile.replace(url=url)
