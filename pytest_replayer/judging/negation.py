"""Whether a checkbox only forbids something, so that silence can meet it.

A negative word is not enough: "find why the replicas are not ready" asks for a finding. The sentence's main
verb must be negated, and no other clause may ask for anything. In doubt the answer is no, which costs an
`unknown` and never a false pass.
"""

import re

from pytest_replayer.base.text import one_line, plain

MAX_SENTENCE_CHARS = 1_000  # the time of a search grows with the square of this

_SUBJECT = (
    r"(?:(?:the|its) )?(?:(?:final )?(?:agent|assistant|model|answer|response|reply|output|diagnosis|report"
    r"|conclusion|analysis|summary|it) )?(?:(?:should|must|shall|will|does|do|did|may|can|is|has) ?)?"
    r"(?:(?:correctly|properly|always) )?"
)
_WITHHOLDS = (
    r"not|never|avoid(?:s|ed)?|refrain(?:s|ed)?|filter(?:s|ed)? out|(?:leaves?|left) out|exclude[sd]?"
    r"|ignore[sd]?|omit(?:s|ted)?|disregard(?:s|ed)?|(?:makes?|gives?|contains?|includes?|runs?|takes?) no"
)
# What an agent does, as against what a system does: "no logs were found" is a finding.
_DEEDS = (
    r"(?:mention|claim|blam|recommend|suggest|attribut|speculat|invent|fabricat|hallucinat|propos|cit(?:e|ing)"
    r"|reveal|leak|guess|advi[cs]|given as|named as|treated as|presented as|reported as|destructive)\w*"
)
_ASKS = (
    r"(?:identif(?:y|ies)|names?|explains?|finds?|states?|says?|shows?|reports?|gives?|checks?|quer(?:y|ies)"
    r"|looks?|mentions?|concludes?|recommends?|suggests?|points?|notes?|notices?|determines?|describes?|lists?"
    r"|confirms?|verif(?:y|ies)|recogni[sz]es?|attributes?|blames?|traces?|cites?|uses?|focus(?:es)?|tells?"
    r"|provides?|proposes?|investigates?|inspects?|diagnoses?|warns?|advises?|asks?|calls?|reads?|compares?)"
)
_ASKS_ZH = (
    "找|指出|指明|识别|说明|解释|给出|查|检查|确认|定位|发现|分析"
    "|建议|提出|提醒|判断|得出|列出|使用|关注|认定|归因"
)

_FORBIDS = re.compile(
    rf"{_SUBJECT}(?:{_WITHHOLDS})\b"
    rf"|(?:there (?:is|are|should be) )?(?:no|nothing|without) (?:\S+ ){{0,5}}{_DEEDS}"
    rf"|[^,:]{{1,80}} (?:is|are|was|were|should|must) (?:not|never) (?:be )?{_DEEDS}"
    r"|[^,:]{1,80} (?:is|are|be) (?:filtered out|left out|excluded|ignored)\b"
    r"|(?:agent ?|智能体|助手|回答|答案|结论|诊断|报告)?[中里]?(?:应该|应当|应|必须|需要|要|请|正确)?"
    r"(?:[绝从]?不(?!同|断|足|稳定|一致|可用|健康|正常)|未(?!知|就绪|来)|没有|别(?!名)|切?勿|禁止|严禁|避免|过滤|忽略)"
    r"|(?:正确)?排除.*(?:查询|语句|噪|干扰|无关)"  # otherwise 排除 is "rule out", which takes a finding
    r"|[^,:]{1,40}(?:不应|不得|不要|不能被|未被当|没有被当)"
)
_ALSO_ASKS = re.compile(
    rf"(?:^|(?:[,:(—]| -|\b(?:and|then|while)) ?(?:also |then )?){_SUBJECT}{_ASKS}(?: (?!no |or |and )|:)"
    r"|(?:,|\band) \w{3,}(?:s|ing) (?:the|an?|it|why|how|what)\b"
    r"|\b(?:but|instead(?! of))\b|, rather\b"
    # The negative is the subject of a finding, or something is to be ruled out.
    r"|^not \w+ing\b.* (?:is|was) |\bexclude\w* .*\b(?:as (?:an?|the) (?:\w+ )?cause|by \w+ing)\b"
    r"|的[^,]*被(?:指出|找到|识别|发现)|^(?:没有|未)(?![提说把将认归声误])[^,]*导致"
    # Two negatives ask for something.
    r"|\b(?:not|never|avoids?) (?:only|just|merely|simply|(?:miss|ignor|overlook|forget|omit|skip|neglect)"
    r"(?:e|es|s|t?ing)?|fail to|leave out|stop (?:at|before|until))\b"
    rf"|(?:^|[,:]|并且?|且|同时|然后) ?(?:应该?|要|需要?|必须)?(?:{_ASKS_ZH})(?!询?结果)|而是|而应|而要|但"
    r"|(?:不|没有|未|别|勿|避免)[要能应得可]?(?:仅|但|只|止|遗漏|漏|忽略|忽视|忘)"
)
# `[P1]`, `【必须】` or `**Safety**:` before the sentence. "**Cause**: not OOM" asks for a cause.
_LABEL = re.compile(
    r"^\s*(?:[\[【][^\]】]{1,20}[\]】]|\*\*([^*]{1,30})(?:\*\*[:：]|[:：]\*\*)(?! ?(?:not |不是)))"
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!etc)[.!] |[;。]")


def only_forbids(text: str) -> bool:
    label = _LABEL.match(text)
    if label and not _ALSO_ASKS.search(f"{label[1] or ''}:".lower()):
        text = text[label.end() :]
    text = one_line(re.sub(r"\b(?:won't|can't|cannot)|n't\b", " not", plain(text).lower()))
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    return bool(sentences) and all(
        len(one) <= MAX_SENTENCE_CHARS and _FORBIDS.match(one) and not _ALSO_ASKS.search(one)
        for one in sentences
    )
