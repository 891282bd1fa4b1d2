"""A deck as people save and type it gives the clean one's result, or a message with the cause."""

import h5py
import numpy as np
import pytest

import plain_reader
from harness import CLOUD, errors

POTENTIAL = '"r2/2 - x*sin(t)"'


def edited(old, new):
    assert old in CLOUD
    return CLOUD.replace(old, new).encode()


SAME = {
    "CRLF": edited("\n", "\r\n"),
    "byte order mark": CLOUD.encode("utf-8-sig"),
    "no last line end": CLOUD.rstrip().encode(),
    "tabs": edited(" ", "\t"),
    "indented": edited("\n", "  \n    "),
    "accents": edited('"A cloud"', '"Nuée à 20 µK"  # Schrödinger, ħ = 1'),
    "stars for a power": edited("^", "**"),
    "counts with a point": edited("[32, 24]", "[32.0, 2.4e1,]"),
    "spelt numbers": edited("g0 = 20", 'g0 = "+2.E1"'),
    "single quotes": edited('"', "'"),
    "several lines": edited(POTENTIAL, '"""\n  r2/2\n  - x*sin(t)\n"""'),
    "several CRLF lines": edited(POTENTIAL, '"""r2/2 \\\n -\n x*sin(t)"""').replace(b"\n", b"\r\n"),
    "choice in capitals": edited("[[stage]]", '[[stage]]\nkind = "Evolve"\nmethod = "SPLIT_STEP"'),
}

NAMED = {
    "decimal comma": (edited("0.3", "0,3"), 15, "the decimal mark is '.'"),
    "decimal comma in a formula": (edited("r2/2 -", "0,5*r2 -"), 13, "the decimal mark is '.'"),
    "decimal comma in a list": (edited("5.5", "5,5"), 10, "the decimal mark is '.'"),
    "product without a star": (edited("r2/2 -", "2x -"), 13, "a product needs '*'"),
    "Unicode minus": (edited("[-6", "[\u22126"), 9, "Unicode minus"),
    "Unicode minus in a formula": (edited("2 - x", "2 \u2212 x"), 13, "Unicode minus"),
    "curly quotes": (edited('"g0"', "\u201cg0\u201d"), 14, "curly quotes"),
    "key in capitals": (edited("rotation", "Rotation"), 15, "did you mean 'rotation'?"),
    "section in capitals": (edited("[gpe]", "[GPE]"), 12, "did you mean 'gpe'?"),
    "name in capitals": (edited('"g0"', '"G0"'), 14, "did you mean 'g0'?"),
    "function in capitals": (edited("sin(", "Sin("), 13, "did you mean 'sin'?"),
    "formula without quotes": (edited('"g0"', "2*g0"), 14, "needs quotes"),
    "UTF-16": (CLOUD.encode("utf-16"), 1, "save the deck as UTF-8"),
    "Latin-1": (CLOUD.replace("g0 = 20", "g0 = 20 # µ").encode("latin-1"), 5, "as UTF-8"),
}


def test_decks_as_saved_give_the_same_bits(work):
    clean = work.run()
    for case, text in SAME.items():
        work.deck.write_bytes(text)
        run = work.run()
        assert np.array_equal(run.state(1)["psi"], clean.state(1)["psi"]), case
        assert (run.directory / "deck.toml").read_bytes() == text, case


@pytest.mark.parametrize("case", NAMED)
def test_an_ambiguous_deck_is_refused_with_its_line_and_cause(work, case):
    text, line, cause = NAMED[case]
    work.deck.write_bytes(text)
    result = work.call("deck.toml")
    assert result.returncode == 2
    (message,) = errors(result)
    assert message.startswith(f"error: deck.toml:{line}: ")
    assert cause in message


def test_paths_may_hold_spaces_accents_and_colons(work):
    clean = work.run()
    folder = work.path / "my runs: été & <co>"
    folder.mkdir()
    with h5py.File(folder / "a start.h5", "w") as file:
        file["psi"] = work.run("stage.1.duration=0").state(1)["psi"]
    deck = folder / "ma nuée.toml"
    deck.write_bytes(edited('psi = "exp(-r2/2 + i*y)"', 'file = "a start.h5"'))
    output = folder / "ufs: le résultat"
    for options, status in (["--stop-after", 4], 75), ([], 0):
        result = work.call(deck, "--output", output, "--resume", *options, ranks=2)
        assert result.returncode == status, result.stderr
    assert plain_reader.load(output).state(1)["psi"] == pytest.approx(
        clean.state(1)["psi"], abs=1e-12
    )


def test_a_deck_past_the_limit_is_refused_unread(work):
    assert "a deck may hold at most 1 MiB" in errors(work.call("/dev/zero"))[0]
