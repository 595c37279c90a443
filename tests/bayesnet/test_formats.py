import gzip
import os
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from probkern.bayesnet._formats import read_nodes, storage, write_nodes
from probkern.bayesnet._node import Node

BIF = """network "n" { property url = http://example.org;
}
variable a { type discrete [2] { x, y }; } /* ; } " */
variable "b" { type discrete[2] { "u" "v" }; property "; }"; }
probability (a) { table 0.25, 0.75; }
probability (b | a) { (y) 0.4 0.6; (x) 0.1, 0.9; }
"""
NET = """net { note = "50% ; }"; }
node a { states = ("x" "y"); }
discrete node b { states = ("u" "v"); }
potential (a |) { data = (1 3); }
potential (b | a) { data = ((0.1 0.9) % a=x
  (4 6)); }
"""
XMLBIF = """<!DOCTYPE BIF [<!ATTLIST VARIABLE TYPE CDATA "nature">]><BIF xmlns="urn:bif"><NETWORK>
<VARIABLE><NAME> a </NAME><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME></VARIABLE>
<VARIABLE><NAME>b</NAME><OUTCOME>u</OUTCOME><OUTCOME>v</OUTCOME></VARIABLE>
<DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><TABLE>0.1 0.9 0.4 0.6</TABLE></DEFINITION>
<DEFINITION><FOR>a</FOR><TABLE>0.25 0.75</TABLE></DEFINITION></NETWORK></BIF>"""
XDSL = """<?xml version="1.0" encoding="ISO-8859-1"?><smile><nodes>
<cpt id="a"><state id="x"/><state id="y"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="b"><state id="u"/><state id="v"/><parents>a</parents><probabilities>0.1 0.9 0.4 0.6</probabilities></cpt>
</nodes></smile>"""
UAI = "BAYES\n2\n2 2\n2\n2 0 1 # b\n1 0\n4 0.1 0.9 0.4 0.6\n2 0.25 0.75\n"
SAMPLES = {"bif": BIF, "net": NET, "bifxml": XMLBIF, "xdsl": XDSL, "uai": UAI}


@pytest.fixture
def read(tmp_path):
    def read_text(format, text):
        path = tmp_path / f"network.{format}"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_nodes(path)

    return read_text


@pytest.fixture
def public():
    if not os.environ.get("PROBKERN_TEST_DATA"):
        pytest.skip("PROBKERN_TEST_DATA is not set")
    return Path(os.environ["PROBKERN_TEST_DATA"])


def network(names=("a", "b", "c"), states=("x", "y", "z")):
    """The child comes first, and its axes differ in length."""
    rng, (a, b, c) = np.random.default_rng(0), names
    return [
        Node(c, states[:2], (b, a), rng.dirichlet([1, 1], (3, 2))),
        Node(a, states[:2], (), np.array([1e-20, 1.0])),
        Node(b, states, (a,), rng.dirichlet([1, 1, 1], 2)),
    ]


def assert_same(actual, expected):
    assert [node[:3] for node in actual] == [node[:3] for node in expected]
    for ours, theirs in zip(actual, expected, strict=True):
        assert_array_equal(ours.cpt, theirs.cpt, strict=True)


def assert_pyagrum_agrees(path, nodes):
    with warnings.catch_warnings(action="ignore"):  # SWIG warns on import, and crashes if that raises
        import pyagrum

    peer = pyagrum.loadBN(str(path))
    for node in nodes:
        table = peer.cpt(node.name)
        axes = [table.names[::-1].index(name) for name in (*node.parents, node.name)]
        expected = table.toarray().transpose(axes)
        assert_allclose(node.cpt, expected / expected.sum(axis=-1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_every_format_gives_the_same_tables(read, format, mark, newline):
    a, b = read(format, mark + SAMPLES[format].replace("ISO-8859-1", "UTF-8").replace("\n", newline))
    assert b[:3] == (("1", ("0", "1"), ("0",)) if format == "uai" else ("b", ("u", "v"), ("a",)))
    assert_array_equal(a.cpt, [0.25, 0.75])
    assert_array_equal(b.cpt, [[0.1, 0.9], [0.4, 0.6]])


@pytest.mark.parametrize("body", ["table 0.1 0.4 0.9 0.6;", "(x) 0.1 0.9; default 0.4 0.6;"])
def test_bif_tables_and_defaults(read, body):
    assert_same(read("bif", BIF.replace("(y) 0.4 0.6; (x) 0.1, 0.9;", body)), read("bif", BIF))


def test_rounded_rows_are_renormalised(read):
    assert_allclose(read("bif", BIF.replace("0.25, 0.75", "0.33 0.66"))[0].cpt, [1 / 3, 2 / 3], rtol=1e-15)


def test_deterministic_nodes_and_declared_encodings(read):
    node = '<deterministic id="é"><state id="p"/><state id="q"/><parents>a</parents>'
    text = XDSL.replace("</nodes>", f"{node}<resultingstates>q p</resultingstates></deterministic></nodes>")
    assert_same(read("xdsl", text.encode("latin-1"))[2:], [Node("é", ("p", "q"), ("a",), 1 - np.eye(2))])


@pytest.mark.parametrize(
    ("format", "old", "new", "message"),
    [
        ("bif", "(y) 0.4 0.6;", "", "line 6, node 'b': the row for a='y' is missing"),
        ("bif", "(y)", "(x)", "given twice"),
        ("bif", "(y)", "(z)", "'z', which is not a state of 'a'"),
        ("bif", "0.4 0.6", "0.4 0.3 0.3", "has 3 numbers, but needs 2"),
        ("bif", "0.4 0.6", "0 0", "all zeros"),
        ("bif", "0.4 0.6", "-0.4 1.4", "negative"),
        ("bif", "0.4 0.6", "nan 1", "not finite"),
        ("bif", "0.4 0.6", "0.4 0.62", "sums to 1.02"),
        ("bif", "0.4 0.6", "0.4 0.6_0", "not a number"),
        ("bif", "x, y", "x, x", "line 3, node 'a': 'x' appears more than once"),
        ("bif", "x, y", "x", "declares 2 states"),
        ("bif", '"b"', "a", "declared twice"),
        ("bif", "b | a", "b | c", "'c', which is not declared"),
        ("bif", "b | a", "a", "two tables"),
        ("bif", "b | a", "b |" + " a" * 32, "limit of 31"),
        ("bif", "probability (a)", "//", "node 'a': it has no table"),
        ("bif", "*/", "", "line 3: /. is never closed"),
        ("net", "discrete node", "continuous node", "line 3, node 'b': 'continuous'"),
        ("net", "discrete node", "decision", "'decision' nodes"),
        ("net", "(1 3)", "(1e308 1e308)", "too large"),
        ("bifxml", "<VARIABLE>", '<VARIABLE TYPE="utility">', "node 'a': 'utility'"),
        ("bifxml", "[<", '[<!ENTITY e SYSTEM "absent.txt"><', "entity 'e'"),
        ("bifxml", "[<", '[<!ENTITY e "ha"><', "entity 'e'"),
        ("xdsl", "cpt", "noisymax", "line 2, node 'a': 'noisymax'"),
        ("xdsl", "ISO-8859-1", "unheard-of", "encoding"),
        ("uai", "BAYES", "MARKOV", "Markov"),
        ("uai", "2 2\n", "2 99999999999\n", "too short"),
    ],
)
def test_errors_name_the_file_and_the_fault(read, format, old, new, message):
    with pytest.raises(ValueError, match=rf"network\.{format}: .*{message}"):
        read(format, SAMPLES[format].replace(old, new))


def test_unusable_bytes_are_refused(read, monkeypatch):
    with pytest.raises(ValueError, match="line 2: the text is not UTF-8"):
        read("bif", b"\n// \xe9")
    with pytest.raises(ValueError, match="gzip"):
        read("bif.gz", gzip.compress(BIF.encode())[:-9])
    with pytest.raises(ValueError, match="suffix"):
        read("txt", BIF)
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read("bif.gz", gzip.compress(b" " * 1001))


def test_a_default_cannot_expand_without_limit(read):
    names = [f"v{i}" for i in range(31)]
    text = "".join(f"variable {name} {{ type discrete [2] {{x, y}}; }}" for name in names)
    with pytest.raises(ValueError, match=r"node 'v0'.*limit"):
        read("bif", f"{text} probability ({' '.join(names)}) {{ default 0.5 0.5; }}")


@pytest.mark.parametrize("format", SAMPLES)
def test_damaged_files_raise_only_value_errors(read, rng, format):
    data = SAMPLES[format].encode()
    for cut in range(len(data)):
        noise = bytes(rng.choice(list(b'"(){};|,<>/*%\\&09-e \n\x00\xff'), rng.integers(3)).tolist())
        for damaged in (data[:cut], data[:cut] + noise + data[cut + rng.integers(4) :]):
            with suppress(ValueError):
                for node in read(format, damaged):
                    assert_allclose(node.cpt.sum(axis=-1), 1)


@pytest.mark.parametrize("suffix", ["bif", "BIF.GZ", "xml", "xmlbif", "net", "xdsl.gz"])
def test_a_round_trip_keeps_every_bit(tmp_path, suffix):
    nodes = network(("table", "node", "c"), ('say "é"\\', "// % /* <&>", "); }"))
    write_nodes(nodes, tmp_path / f"n.{suffix}")
    assert_same(read_nodes(tmp_path / f"n.{suffix}"), nodes)


PIECES = [*"\"'\\ \t\n\r\0\x85\xa0\ufeff\ud800%#,;|(){}<&é0a", "//", "/*", "*/", "]]>", "&amp;", "table", "property"]
NAMES = st.lists(st.sampled_from(PIECES), max_size=3).map("".join) | st.text(max_size=3)


@pytest.mark.parametrize("format", ["bif", "bifxml", "net", "xdsl"])
@given(name=NAMES)
def test_a_name_survives_or_is_refused(tmp_path, format, name):
    for nodes in (network(names=(name, "bb", "cc")), network(states=(name, "yy", "zz"))):
        try:
            write_nodes(nodes, tmp_path / "n", format)
        except ValueError as error:
            assert "node " in str(error)
        else:
            assert_same(read_nodes(tmp_path / "n", format), nodes)


def test_states_are_written_as_text(tmp_path):
    write_nodes(network(states=(2, 0.5, True)), tmp_path / "n.bif")
    assert read_nodes(tmp_path / "n.bif")[2].states == ("2", "0.5", "True")
    with pytest.raises(ValueError, match="'1' appears more than once"):
        write_nodes(network(states=(1, "1", 2)), tmp_path / "n.bif")


def test_uai_drops_names_only_when_told_to(tmp_path):
    with pytest.raises(ValueError, match="drop_names=True"):
        write_nodes(network(), tmp_path / "n.uai")
    write_nodes(network(), tmp_path / "n.uai", drop_names=True)
    assert_same(read_nodes(tmp_path / "n.uai"), network(("1", "2", "0"), ("0", "1", "2")))


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "n.bif"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        write_nodes(network(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("format", ["bif", "bifxml", "net", "xdsl"])
def test_pyagrum_reads_what_we_write(tmp_path, format):
    write_nodes(network(), tmp_path / f"n.{format}")
    # In XDSL, pyAgrum takes the first parent for the fastest, so it agrees only up to one parent.
    assert_pyagrum_agrees(tmp_path / f"n.{format}", network()[1:] if format == "xdsl" else network())


def test_genie_orders_several_parents_as_javabayes_does(public):
    genie = {node.name: node for node in read_nodes(public / "network-dialects/genie_alarm.xdsl")}
    javabayes = {node.name: node for node in read_nodes(public / "network-dialects/javabayes_alarm.bif")}
    volume = javabayes["LVEDVolume"]
    axes = [volume.parents.index("Hypovolemia"), volume.parents.index("LVFailure"), 2]
    assert_allclose(genie["node_4"].cpt, volume.cpt.transpose(axes))


@pytest.mark.parametrize(
    "name",
    [f"networks/{name}.bif" for name in ("alarm", "hailfinder", "insurance", "water")]
    + [f"network-dialects/{name}" for name in ("agrum_named.bifxml", "smile_sample.xdsl", "hugin_test1.net")],
)
def test_public_files_agree_with_pyagrum(public, name):
    assert_pyagrum_agrees(public / name, read_nodes(public / name))


def test_every_public_dialect_loads_but_the_incomplete_one(public):
    for path in (public / "network-dialects").iterdir():
        if path.name == "agrum_carpo.bif":
            with pytest.raises(ValueError, match=r"node 'N\d+'"):
                read_nodes(path)
        else:
            assert read_nodes(path)


@pytest.mark.parametrize(
    "names",
    [
        ("network-dialects/javabayes_dog.bif", "network-dialects/agrum_dog.bifxml"),
        ("networks/child.bif", "network-dialects/bnlearn_child.net"),
    ],
)
def test_dialects_of_one_network_agree(public, names):
    for one, other in zip(*(read_nodes(public / name) for name in names), strict=True):
        assert one.states == other.states
        assert_allclose(one.cpt, other.cpt, atol=1e-7)
