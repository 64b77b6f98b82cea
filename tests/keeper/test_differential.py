"""Random scripts get the same replies and events from the keeper as from real ZooKeeper.

`script.py` and `player.py` list the differences that are allowed. `KEEPER_SEEDS=500` runs that many seeds, and
`KEEPER_SEEDS=17..18` runs seed 17 alone.
"""

import os
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from tests.harness.zookeeper import SMALL_JVM, ZooKeeper
from tests.keeper.comparison import compare, shrink
from tests.keeper.player import Target, play
from tests.keeper.script import script
from tests.keeper.wire import Change, Code, Connection, Op

STEPS = 300
USUAL_SEEDS = 10
SEEDS = range(*map(int, os.environ.get("KEEPER_SEEDS", str(USUAL_SEEDS)).split("..")))


@pytest.fixture(scope="module")
def zookeeper(tmp_path_factory):
    # Standalone, because an ensemble of 3.8.0 now and then leaves a write unanswered until the next one comes.
    flags = (*SMALL_JVM, "-Dzookeeper.forceSync=no")
    with ZooKeeper(tmp_path_factory.mktemp("zookeeper"), 1, flags) as alone:
        yield partial(play, Target([alone.nodes[0].keeper_port], is_3_8=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_script_is_answered_as_zookeeper_answers_it(zookeeper, ensemble, seed):
    keeper = zookeeper if ensemble.is_zookeeper else partial(play, Target(ensemble.ports(), is_3_8=False))
    if difference := compare(script(seed, STEPS), zookeeper, keeper):
        shortest = shrink(difference, zookeeper, keeper)
        pytest.fail(f"KEEPER_SEEDS={seed}..{seed + 1} differs at step {len(difference.steps)}:\n{shortest}", False)


def test_a_malformed_reconfig_is_refused_as_an_ensemble_of_zookeeper_refuses_it(ensemble):
    with closing(Connection(ensemble.ports()[-1], "/unused")) as connection:
        assert connection.ask(Op.RECONFIG, "server.9=nonsense", None, None, -1)[1].code == Code.BAD_ARGUMENTS
        connection.ask(Op.CLOSE_SESSION)


def test_the_usual_scripts_reach_every_opcode_error_and_event(zookeeper):
    seen = set()
    for seed in range(USUAL_SEEDS):
        zookeeper(script(seed, STEPS), seen)
    never_alone_and_ok = {Op.CHECK, Op.RECONFIG, Op.UNKNOWN}
    items = (Op.CREATE, Op.CREATE2, Op.CREATE_CONTAINER, Op.CREATE_TTL, Op.DELETE, Op.SET_DATA, Op.CHECK)
    guarded = (Op.CREATE, Op.DELETE, Op.GET_DATA, Op.SET_DATA, Op.GET_CHILDREN, Op.GET_ACL, Op.SET_ACL)
    wanted = {name.name for names in (Op, Code, Change) for name in names} - {Op.RECONFIG.name}
    wanted |= {f"{op.name} OK" for op in set(Op) - never_alone_and_ok}
    wanted |= {f"{op.name} OK in a multi" for op in (*items, Op.GET_DATA, Op.GET_CHILDREN)}
    wanted |= {f"{op.name} NO_AUTH" for op in guarded}
    assert wanted - seen == set()


@pytest.mark.parametrize(
    ("op", "distort"),
    [
        pytest.param(Op.GET_CHILDREN, lambda path, _: (path, False), id="lost watch"),
        pytest.param(Op.SET_DATA, lambda path, data, version: (path, data or b"", version), id="null taken for empty"),
    ],
)
def test_a_planted_fault_is_found_and_its_script_cut_down(zookeeper, op, distort):
    def plant(message):
        return replace(message, fields=distort(*message.fields)) if message.op is op else message

    def faulty(steps):
        return zookeeper([replace(step, requests=tuple(map(plant, step.requests))) for step in steps])

    differences = (compare(script(seed, 40), zookeeper, faulty) for seed in range(100))
    found = next(filter(None, differences))
    shortest = shrink(found, zookeeper, faulty)
    assert len(shortest.steps) < len(found.steps)
    assert any(message.op is op for step in shortest.steps for message in step.requests)
    assert compare(shortest.steps, zookeeper, faulty) is not None
    assert compare(shortest.steps, zookeeper, zookeeper) is None
