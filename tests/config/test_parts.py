"""A plugin's settings behave as built-in ones do, in specs, files and addresses."""

import pickle
import pydoc
from typing import Literal
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invenc import config, operators, register
from invenc.app.state.settings import DEFAULTS, Settings, from_query, to_query
from invenc.config import ModelConfig, OperatorConfig, RestoreConfig, RunConfig, explain, read_config
from invenc.config.registry import REGISTRIES


class Wide(config.Config):
    """`size` is also a setting of the box blur, with another range."""

    size: int = config.number(50, "Size", 10, 100, "", step=1)
    side: Literal["Left", "right"] = config.choice("right", "Side", "")
    gain: float | None = config.number(None, "Gain", -2, 2, "")
    twice: bool = config.choice(False, "Twice", "")


def register_wide():
    register.operator("wide", settings=Wide)(lambda shape, settings: operators.Identity(shape))


@given(
    st.builds(
        Wide,
        size=st.integers(10, 100),
        side=st.sampled_from(["Left", "right"]),
        gain=st.none() | st.floats(-2, 2),
        twice=st.booleans(),
    )
)
def test_settings_survive_every_way_of_writing_them_down(settings):
    register_wide()
    chosen = OperatorConfig(kind="wide", **dict(settings))
    assert chosen.settings == settings
    assert OperatorConfig.parse(chosen.spec) == chosen
    assert OperatorConfig.model_validate_json(chosen.model_dump_json()) == chosen
    assert OperatorConfig(**chosen.model_dump(exclude_defaults=True)) == chosen
    assert pickle.loads(pickle.dumps(chosen)) == chosen
    page = DEFAULTS.with_values({"problem.operator": chosen})
    assert from_query(dict(reversed(parse_qsl(to_query(page)))))[0] == page


def test_a_spec_a_table_and_an_address_agree(tmp_path):
    register_wide()
    (tmp_path / "a.toml").write_text('[problem.operator]\nkind = "wide"\nsize = 70\nside = "Left"\n')
    (tmp_path / "b.toml").write_text('[problem]\noperator = "wide:70:left"\n')
    wanted = Wide(size=70, side="Left")
    assert [read_config(tmp_path / name).problem.operator.settings for name in ("a.toml", "b.toml")] == [wanted] * 2
    assert OperatorConfig.parse("wide:70:left").spec == "wide:70:left:auto:false"
    assert from_query({"problem.operator": "wide:70:left"})[0].problem.operator.settings == wanted


def test_a_name_that_two_parts_share_does_not_leak_between_them():
    register_wide()
    settings = Settings(DEFAULTS.with_values({"problem.operator": "box:5:reflect"}))
    settings.update({"problem.operator.kind": "wide"})
    assert settings["problem.operator.size"] == 50
    settings.update({"problem.operator.size": 90, "problem.operator.twice": True})
    settings.update({"problem.operator.kind": "box"})
    assert settings["problem.operator"] == OperatorConfig.parse("box:3:reflect")
    with pytest.raises(ValueError, match="less than or equal to 31"):
        settings.update({"problem.operator.size": 90})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"problem.operator": "wide:5"}, "problem.operator.size: input should be greater than or equal to 10"),
        ({"problem.operator": "wide:20:1:true:4"}, "write wide:SIZE:SIDE:GAIN:TWICE"),
        ({"problem.operator": "wide:20:lfet"}, "side: input should be 'Left' or 'right'"),
        ({"problem.operator.twice": True}, "problem.operator.twice: there is no such setting"),
        ({"problem.operator": "gaussian:2:wrap"}, "'circular' or 'reflect'"),
        ({"problem.operator": {"kind": "narrow", "twice": True}}, "register it first"),
    ],
)
def test_a_bad_setting_of_a_part_is_named(changes, message):
    register_wide()
    with pytest.raises(ValueError) as caught:  # noqa: PT011
        RunConfig().with_values(changes)
    assert message in explain(caught.value)


def settings_with(name, annotation, field):
    return type("Own", (config.Config,), {"__annotations__": {name: annotation}, name: field})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Wide(), "the class itself"),
        (settings_with("kind", int, config.number(1, "", 0, 2, "")), "already uses the name 'kind'"),
        (settings_with("spec", int, config.number(1, "", 0, 2, "")), "already uses the name 'spec'"),
        (settings_with("kernel", int, config.number(1, "", 0, 2, "")), "already uses the name 'kernel'"),
        (settings_with("shift", int, 3), "config.number"),
        (settings_with("shift", int, config.number(5, "", 0, 2, "")), "less than or equal to 2"),
    ],
)
def test_settings_that_could_not_work_are_refused_at_once(settings, message):
    with pytest.raises(ValueError, match=message):
        register.operator("own", settings=settings)


def test_total_variation_has_both_its_names():
    assert RestoreConfig(method="total-variation") == RestoreConfig(method="tv")
    for key in ("regularise.method", "restore.method"):
        assert from_query({key: "total-variation"}) == from_query({key: "tv"})
    with pytest.raises(ValueError, match="built-in"):
        register.method("total-variation")


@pytest.mark.parametrize("kind", REGISTRIES)
def test_every_part_says_what_it_is(kind):
    for part in REGISTRIES[kind].values():
        assert part.label
        assert part.about.endswith(".")
        assert all(field.description for field in (part.settings or config.Config).model_fields.values())


@pytest.mark.parametrize("kind", [ModelConfig, OperatorConfig, RestoreConfig, config.TrainConfig, config.ProblemConfig])
def test_help_lists_each_setting_with_its_meaning(kind):
    text = " ".join(pydoc.plain(pydoc.render_doc(kind)).replace("|", " ").split())
    for name, field in kind().declared().items():
        assert f"{name}: " in text
        assert field.description.split(".")[0][:12] in text
