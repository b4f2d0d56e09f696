import pytest

from fragpack import InputError
from fragpack.formats.slurm.gres import Gres, cards_in_tres, parse_gres
from fragpack.formats.slurm.hostlists import hosts


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("(null)", []),
        ("gpu:4(S:0-1)", [Gres("gpu", "", 4)]),
        ("gpu:a:2,gpu:b:1", [Gres("gpu", "a", 2), Gres("gpu", "b", 1)]),
        ("gpu:a100:3(IDX:0,2-3)", [Gres("gpu", "a100", 3, indices=(0, 2, 3))]),
        ("gpu:(null):1(IDX:2)", [Gres("gpu", "", 1, indices=(2,))]),
        ("gpu:a100:0(IDX:N/A),shard:0", [Gres("gpu", "a100", 0), Gres("shard", "", 0)]),
        ("shard:l4:3(3/8,0/8)", [Gres("shard", "l4", 3, shares=((3, 8), (0, 8)))]),
        ("gpu:a100_1g.5gb:21", [Gres("gpu", "a100_1g.5gb", 21)]),
        ("link:fast:no_consume:4G", [Gres("link", "fast", 4 * 2**30, is_consumed=False)]),
        ("nic(CNT:2)", [Gres("nic", "", 2)]),
        ("gres:gpu", [Gres("gpu", "", 1)]),
        ("gres/gpu:t4", [Gres("gpu", "t4", 1)]),
        ("cpu=32,gres/gpu:2080=2", [Gres("cpu", "", 32), Gres("gpu", "2080", 2)]),
    ],
)
def test_generic_resources(text, entries):
    assert list(parse_gres(text)) == entries


def test_accounted_gpus_count_once():
    assert cards_in_tres("cpu=1,gres/gpu=8,gres/gpu:a=8,gres/gpumem=80G") == Gres("gpu", "a", 8)
    assert cards_in_tres("cpu=1,mem=1G") is None


def test_host_lists_keep_their_padding():
    assert hosts("n[08-10]") == ("n08", "n09", "n10")
    assert set(hosts("r[1-2]n[1,3]-ib,x")) == {"r1n1-ib", "r1n3-ib", "r2n1-ib", "r2n3-ib", "x"}


@pytest.mark.parametrize("text", ["n[1-", "n[3-1]", "@all", "n*", "a!b", "n[1-999]x[1-999]"])
def test_bad_and_huge_host_lists_are_refused(text):
    with pytest.raises(InputError, match=r"is not a|the limit"):
        hosts(text)
