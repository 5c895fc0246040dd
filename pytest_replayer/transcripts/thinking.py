"""What a model wrote into its text and did not say: its thinking, and calls that no server parsed."""

import re

from pytest_replayer.base.lazy_pattern import lazy_pattern

_NAME = (
    r"(?:\w{1,20}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratch_?pad|(?:inner|internal)_monologue"
    r"|(?:thinking|thought|reasoning)[_-](?:process|content)|chain[_-]of[_-]thought|思考(?:过程)?|思维链|推理(?:过程)?)"
)
# The forms of a marker. `closes` is set in one that ends a block.
_FORMS = (
    rf"<\s?(?P<closes>/)?\s?(?P<name>{_NAME})(?:\s+[\w-]+=[^<>\n]{{0,200}})?\s*>",
    rf"<[|｜](?:(?P<closes>/|end[_▁](?:of[_▁])?)|(?:begin|start)[_▁](?:of[_▁])?)?(?P<name>{_NAME})[|｜]>",
    rf"<[|｜](?P<name>{_NAME})[_▁](?:(?P<closes>end)|begin|start)[|｜]>",
    rf"◁(?P<closes>/)?(?P<name>{_NAME})▷",
    r"\[(?P<closes>/)?(?P<name>think|(?-i:THINKING|THOUGHT|REASONING))\](?!\()",
    r"<\|(?P<name>inner)_(?:prefix|(?P<closes>suffix))\|>",
    r"<(?:\|(?=channel>thought)|(?P<closes>)(?=channel\|>))(?P<name>channel)(?:>thought|\|>)",
    r"^(?P<name>Here is my) (?:thought process|(?P<closes>response)):",
)
# A marker right after a backtick is being talked about, not used, unless that backtick ends a fence.
_MARKERS = tuple(lazy_pattern(rf"(?<!(?<!``)`){form}", re.IGNORECASE | re.MULTILINE) for form in _FORMS)
# Every marker has one of these. Most texts have none, and looking for them is far quicker than the patterns.
_TAG_START = lazy_pattern(r"<(?! ?[\d=])")  # a comparison starts none
_THINKING_SIGNS = (
    "◁",
    "think]",
    "thinking]",
    "thought]",
    "reasoning]",
    "my thought process",
    "done thinking.",
    "thought:",
    "```think",
)
_CALL_SIGNS = ("[TOOL_CALL", "Action Input", "```tool_")
# What some models put around the answer that follows their thinking.
_ANSWER_MARKER = lazy_pattern(r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>")
# Thinking that Open WebUI folds away, that `ollama run` prints, and that leads to ReAct's answer.
_BLOCKS = tuple(
    lazy_pattern(block, re.DOTALL)
    for block in (
        r'<details type="reasoning"[^<>]*>(.*?)(?:</details>|\Z)',
        r"<details>\s*<summary>(?:Thinking|Thoughts?|Reasoning|思考)[^<]{0,40}</summary>(.*?)(?:</details>|\Z)",
        r"\A\s*Thinking\.\.\.\n(.*?)\.\.\.done thinking\.",
        r"\A(?!.*\nAction Input:)\s*Thought:(.*?)\nFinal Answer:",
        r"\A\s*```think(?:ing)?\n(.*?)\n```",
    )
)
_MID_SENTENCE = lazy_pattern(r"(?<=[^\W\d] )")

_HARMONY_HEAD = lazy_pattern(
    r"(?<!`)(?:<\|start\|>assistant(?: to=[\w.]+)?)?"
    r"<\|channel\|>(\w+)\b(?:[^<]|<\|constrain\|>){0,200}<\|message\|>"
)
_HARMONY_END = lazy_pattern(r"<\|(?:end|return|call)\|>")
_HARMONY_CALL = lazy_pattern(r"(?:<\|channel\|>\w+|<\|start\|>assistant) to=(\w+)")
# A server that drops special tokens leaves only the words of Harmony's heads.
_BARE_HARMONY = lazy_pattern(r"\s*analysis(.*)assistantfinal(.*)", re.DOTALL)

_WRITTEN_CALL = lazy_pattern(
    r"(?<!`)(?:<(?:｜DSML｜)?(?P<tag>(?:\w{1,20}:)?(?:tool[_-]?calls?|function_calls?|tool_use|use_mcp_tool))"
    r"(?:>| \w+=)"
    r'|(?:```|<details type=")(?P<block>tool_(?:code|calls?))\b'
    r"|<(?P<named>function(?==)|(?:\w{1,20}:)?invoke(?= name=))"
    r"|<[|｜](?P<token>tool[_▁]calls?\w*(?:▁begin)?|python_tag|START_ACTION)[|｜]?>"
    r"|\[(?P<bracket>TOOL_CALLS?)\]"
    r"|^(?P<react>Action Input):)",
    re.MULTILINE,
)


def split_thinking(text: str) -> tuple[str, str]:
    """The answer and the thinking.

    A block that is never closed runs to the end, unless its marker is only mentioned inside a sentence.
    A first marker that closes ends a block that the server's chat template opened.
    """
    if bare := _BARE_HARMONY.fullmatch(text):
        return bare[2].strip(), bare[1].strip()
    lowered = text.lower()
    if not _TAG_START.search(text) and not any(sign in lowered for sign in _THINKING_SIGNS):
        return text, ""
    answer, thinking = text, []
    for block in _BLOCKS:
        thinking += block.findall(answer)
        answer = block.sub("", answer)
    answer = _without_blocks(_without_channels(answer, thinking), thinking)
    if answer == text:
        return text, ""
    return _ANSWER_MARKER.sub("", answer).strip(), "\n\n".join(filter(None, map(str.strip, thinking)))


def written_call(text: str) -> str:
    """The name of the markup with which the text calls a tool, if it does so outside its thinking."""
    if not _TAG_START.search(text) and not any(sign in text for sign in _CALL_SIGNS):
        return ""
    if harmony := _HARMONY_CALL.search(text):
        return harmony[1]
    found = _WRITTEN_CALL.search(split_thinking(text)[0]) if _WRITTEN_CALL.search(text) else None
    return found[found.lastgroup] if found and found.lastgroup else ""


def _without_channels(text: str, thinking: list[str]) -> str:
    """Only Harmony's final channel is the answer. The others go to `thinking`."""
    before, *rest = _HARMONY_HEAD.split(text)
    if not rest:
        return text
    thinking.append(_HARMONY_END.sub("", before))
    answer: list[str] = []
    for channel, said in zip(rest[::2], rest[1::2], strict=True):
        (answer if channel == "final" else thinking).append(_HARMONY_END.sub("", said))
    return "\n\n".join(answer)


def _without_blocks(text: str, thinking: list[str]) -> str:
    """The text outside the markers. What is inside goes to `thinking`."""
    markers = sorted((found for form in _MARKERS for found in form.finditer(text)), key=lambda m: m.start())
    answer: list[str] = []
    start, opened, seen = 0, "", set()
    last_close = max((marker.start() for marker in markers if marker["closes"] is not None), default=-1)
    for marker in markers:
        # Models mix up `think` and `thinking`.
        name, closes = marker["name"].lower().removesuffix("ing"), marker["closes"] is not None
        if opened and name != opened:
            continue  # a block within the block
        if closes and name == "here is my" and not opened:
            continue  # plain words, unless a thought process came first
        if marker.start() > last_close and _MID_SENTENCE.match(text, marker.start()):
            continue
        piece, start = text[start : marker.start()], marker.end()
        if opened:
            thinking.append(piece)
        elif closes and name not in seen:
            thinking += [*answer, piece]
            answer.clear()
        else:
            answer.append(piece)
        seen.add(name)
        opened = "" if closes else name
    (thinking if opened else answer).append(text[start:])
    return "".join(answer)
