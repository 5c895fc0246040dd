import pytest

from pytest_replayer.base.errors import InputError, SettingsError
from pytest_replayer.settings import load_settings


def test_options_beat_variables_which_beat_the_file(pytester, monkeypatch):
    pytester.makepyprojecttoml('[tool.replayer]\nagent = "file"\njudge = "file"\nfollow_ups = 1')
    monkeypatch.setenv("REPLAYER_AGENT", "variable")
    monkeypatch.setenv("REPLAYER_JUDGE", "variable")
    settings = load_settings(judge="option", follow_ups=None)
    assert (settings.agent, settings.judge, settings.follow_ups) == ("variable", "option", 1)


def test_settings_are_found_from_a_folder_below_and_read_as_people_save_them(pytester, monkeypatch):
    text = '\ufeff[tool.Replayer]\r\n\r\nSkill-Paths = ["技能.md"]\r\n'
    text += '[tool.Replayer.profiles.Dev-1]\r\nToken-Env = "T"\r\n'
    (pytester.path / "pyproject.toml").write_bytes(text.encode())
    monkeypatch.chdir(pytester.mkdir("below"))
    settings = load_settings()
    assert (settings.skill_paths, settings.profiles["Dev-1"].token_env) == (["技能.md"], "T")
    assert settings.results_dir == pytester.path / "results"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('judeg = "x"', r"pyproject.toml:2: `judeg` is not a setting.*Did you mean `judge`"),
        ("\nfollow_ups = 4", r"pyproject.toml:3: `follow_ups` has a wrong value"),
        ('[tool.replayer.profiles.a]\nkind = "grpc"', r"pyproject.toml:3: `kind` has a wrong value"),
        ('redact = ["(a"]', r"pyproject.toml:2: /\(a/ is not a usable pattern"),
        ('redact = ["a*"]', "matches empty text"),
        ("agent = dev", r"pyproject.toml:2: this is not valid TOML"),
    ],
)
def test_a_wrong_setting_names_its_line(pytester, table, message):
    pytester.makepyprojecttoml(f"[tool.replayer]\n{table}")
    with pytest.raises(InputError, match=message):
        load_settings()


def test_a_fourth_follow_up_cannot_be_asked_for(pytester):
    with pytest.raises(SettingsError, match=r"follow-ups.*less than or equal to 3"):
        load_settings(follow_ups=4)


@pytest.mark.parametrize(
    ("typed", "meant"), [("zh-CN", "zh"), ("中文", "zh"), ("Chinese", "zh"), ("en_US", "en"), ("EN", "en")]
)
def test_a_language_is_read_as_people_name_it_and_overrules_the_conversation(pytester, typed, meant):
    (pytester.path / "pyproject.toml").write_text(f'[tool.replayer]\nlanguage = "{typed}"', "utf-8")
    assert {load_settings().language_for(text) for text in ("集群为什么变慢", "Why is it slow?")} == {meant}


def test_an_alias_must_be_of_a_data_source(pytester):
    table = '[tool.replayer]\ndata_sources = ["slow_queries"]\n[tool.replayer.aliases]\n{} = "慢查询"'
    (pytester.path / "pyproject.toml").write_text(table.format("Slow_Queries"), "utf-8")
    assert load_settings().source_names == {"slow_queries": ["slow_queries", "慢查询"]}
    (pytester.path / "pyproject.toml").write_text(table.format("slow_query"), "utf-8")
    with pytest.raises(InputError, match=r"pyproject.toml:4: `slow_query` has aliases.*mean `slow_queries`"):
        load_settings()
