import pytest
from hypothesis import given
from hypothesis import strategies as st

from demo.skill import SkillError, read_skill

PROMPT = "Why is cluster 10842 slow?"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n- ", "\n* "),
        lambda text: text.replace("\n- ", "\n\n1. "),
        lambda text: text.replace(" and `", "\n  and `").replace(" Fix:", "\nFix:"),
        lambda text: text.replace("When `", "when `").replace("`logs", "`Logs"),
        lambda text: text + "<!--\n- Always read `topsql`.\n-->\n",
    ],
    ids=["bom-crlf", "stars", "numbers", "wrapped", "case", "comment"],
)
def test_the_way_it_is_saved_changes_nothing(new_chat, skill, save):
    clean = new_chat().turn(PROMPT)
    skill.write_bytes(save(skill.read_text("utf-8")).encode())
    assert new_chat().turn(PROMPT) == clean


@pytest.mark.parametrize(
    ("bullet", "expected"),
    [
        ("- Think harder.", "this bullet is not a rule"),
        ("- Always read `traces`.", "`traces` is not a data source"),
        ("- When `metrics.restarts > many`, read `logs`.", "`metrics.restarts > many` is not a condition"),
    ],
)
def test_a_bad_bullet_fails_the_turn_until_it_is_mended(new_chat, skill, bullet, expected):
    chat = new_chat()
    skill.write_text(f"<!--\n-->\n{bullet}\n")
    view = chat.turn(PROMPT)
    assert view["status"] == "error"
    assert view["error"].startswith(f"{skill}:3: {expected}")
    skill.write_text("- Always read `metrics`.\n")
    assert chat.ask(PROMPT).startswith("Nothing that I know explains this.")


def test_conditions_on_one_source_must_hold_in_one_row(new_chat, skill):
    cause = (
        "- **Hot**. When `metrics.instance is {}` and `metrics.cpu_percent > 80`: {{instance}}. Fix: wait.\n"
    )
    skill.write_text("- Always read `metrics`.\n" + cause.format("tikv-1") + cause.format("tikv-2"))
    assert new_chat().ask("cluster 10117").startswith("**Root cause: Hot.** tikv-2.")


PIECES = ["\n- ", "When ", "Always", " read ", "`logs`", "`logs.at > 1`", "`x.y is`", " and ", "**A** ", ": "]


@given(st.lists(st.sampled_from([*PIECES, " Fix: ", "<!--", "-->"]) | st.text(max_size=3)).map("".join))
def test_any_text_gives_rules_or_an_error_with_its_line(skill, text):
    skill.write_bytes(f"- Always read `metrics`.\n\n{text}".encode())
    try:
        outcome = read_skill(skill).steps[0].sources
    except SkillError as error:
        outcome = int(str(error).removeprefix(f"{skill}:").partition(":")[0])
    assert outcome == ("metrics",) or outcome >= 3
