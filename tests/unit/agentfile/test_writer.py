import codecs
import json
import re

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from trimtab.agentfile import DefinitionError, load
from trimtab.agentfile.writer import rewrite
from trimtab.schemas.hashing import digest

FILE = """\
# Café's agent
agent: 'desk'   # its name

strategies:
  system:
    # Why it is short
    content: |   # the prompt
      Be brief.
      Be kind.

    kind: prompt
  title: {kind: prompt, content: 'Name it.'}  # inline
  greeting:
    kind: prompt
    content: Hello.  # plain
      # deep below
  limits:
    kind: policy
    content:
      # In euros
      refund: 50   # at most
      tone: "warm"
      weights: {b: 1.50, 'a': 2}
      steps:
      - ask   # first
      - act
      spare:
  queues:
    kind: routing
    content:
      routes:
        billing: {description: 'Money', examples: []}  # finance
        cards:
          examples:
            - text: Lost it   # common
# The end
"""
LIMITS = {
    "refund": 50,
    "tone": "warm",
    "weights": {"a": 2, "b": 1.5},
    "steps": ["ask", "act"],
    "spare": None,
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("rewriting") / "agent.yaml"


def rewritten(file, text, **contents):
    file.write_text(text)
    rewrite(file, contents)
    return file.read_text()


@pytest.mark.parametrize(
    ("contents", "before", "after"),
    [
        ({"system": "Be brief.\nBe fair.\n"}, "Be kind.", "Be fair."),
        (
            {"system": "  no"},
            "|   # the prompt\n      Be brief.\n      Be kind.",
            "|2-   # the prompt\n        no",
        ),
        ({"title": "It's: #1"}, "'Name it.'", "'It''s: #1'"),
        ({"greeting": "no"}, "Hello.", '"no"'),
        ({"greeting": "Hi.\nBye.\n"}, "Hello.", r'"Hi.\nBye.\n"'),
        (
            {"limits": LIMITS | {"refund": 75, "tone": "dry"}},
            '50   # at most\n      tone: "warm"',
            '75   # at most\n      tone: "dry"',
        ),
        ({"limits": LIMITS | {"weights": {"a": 1e-7, "b": 1.5}}}, "'a': 2", "'a': 1.0e-07"),
        ({"limits": LIMITS | {"weights": {"c": 3, "a": 2}}}, "b: 1.50, 'a': 2", "'a': 2, c: 3"),
        ({"limits": LIMITS | {"steps": ["greet", "ask", "act"]}}, "- ask", "- greet\n      - ask"),
        ({"limits": LIMITS | {"steps": ["ask"]}}, "      - act\n", ""),
        ({"limits": LIMITS | {"spare": {"a": 1}}}, "spare:", "spare:\n        a: 1"),
    ],
)
def test_only_what_changed_is_written_and_in_the_style_that_it_had(file, contents, before, after):
    assert rewritten(file, FILE, **contents) == FILE.replace(before, after)


def test_a_table_that_outgrows_its_line_becomes_a_block_below_its_comment(file):
    examples = [{"text": f"I was charged {n} times"} for n in range(3)]
    routes = {
        "billing": {"description": "Money", "examples": examples},
        "cards": {"examples": [{"text": "Lost it"}, {"text": "Stolen"}]},
    }

    assert rewritten(file, FILE, queues={"routes": routes}).endswith(
        "        billing:  # finance\n"
        "          description: 'Money'\n"
        "          examples:\n"
        "            - text: I was charged 0 times\n"
        "            - text: I was charged 1 times\n"
        "            - text: I was charged 2 times\n"
        "        cards:\n"
        "          examples:\n"
        "            - text: Lost it   # common\n"
        "            - text: Stolen\n"
        "# The end\n"
    )


def test_folded_text_stays_folded_at_its_own_margin(file):
    text = (
        "agent: a\nstrategies:\n  s:\n    kind: prompt\n    content: >-\n        One\n        two."
    )

    assert rewritten(file, text, s="Three.\nFour.").endswith(">-\n        Three.\n\n        Four.")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (b"", "utf-16-le"),
        (b"", "cp1252"),
    ],
)
def test_the_encoding_and_the_line_ends_are_kept(file, mark, encoding, end):
    def saved(text):
        return mark + text.replace("\n", end).encode(encoding)

    file.write_bytes(saved(FILE))

    rewrite(file, {"system": "Be brief.\nSois gentil,\ns'il te plaît.\n"})
    assert file.read_bytes() == saved(
        FILE.replace("Be kind.", "Sois gentil,\n      s'il te plaît.")
    )
    rewrite(file, {"system": "短く 🙂"})
    assert load(file).strategies["system"].content == "短く 🙂"


def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real.yaml", tmp_path / "agent.yaml"
    real.touch(0o640)
    link.symlink_to(real)

    assert "Hi." in rewritten(link, FILE, greeting="Hi.")
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_json_file_stays_json(file):
    keys = {"agent": "a", "strategies": {"p": {"kind": "policy", "content": {"steps": []}}}}

    written = json.loads(rewritten(file, json.dumps(keys, indent=2), p={"steps": [{"do": "it"}]}))

    assert written["strategies"]["p"]["content"] == {"steps": [{"do": "it"}]}


SHARED = """\
agent: a
strategies:
  first: &base
    kind: prompt
    content: &text Be kind.
    protected: [kind]
  aliased: {kind: prompt, content: *text}
  merged:
    <<: *base
  listed:
    kind: policy
    content:
      steps: [ask,  # first
        act]
"""


def test_content_that_was_borrowed_is_written_out(file):
    written = rewritten(file, SHARED, aliased="Be fair.", merged="So kind.")

    assert written == SHARED.replace("*text", "Be fair.").replace(
        "*base\n", "*base\n    content: So kind.\n"
    )


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"first": "Be so kind."}, "anchor"),
        ({"merged": "Be fair."}, "protected text"),
        ({"listed": {"steps": ["ask"]}}, ":13: a comment between brackets"),
    ],
)
def test_a_change_that_would_lose_something_leaves_the_file_alone(file, contents, cause):
    with pytest.raises(DefinitionError, match=cause):
        rewritten(file, SHARED, **contents)

    assert file.read_text() == SHARED
    assert list(file.parent.iterdir()) == [file]


AWKWARD = st.sampled_from(
    [*" \n\t#:-'\"\\|>[]{,&*!%@?~", "no", "1.10", "null", "<<", "---", "\r", "\x85", "\u2028", "a"]
)
TEXT = st.lists(AWKWARD | st.characters(codec="utf-8", min_codepoint=1), max_size=8).map("".join)
NUMBER = st.integers(-(10**17), 10**17) | st.floats(allow_nan=False, allow_infinity=False)
VALUE = st.recursive(
    st.none() | st.booleans() | NUMBER | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
PROMPT = TEXT.map("{}x".format) | TEXT.map("x{}".format) | st.sampled_from(["no", "1.10", "~"])
ROUTE = st.fixed_dictionaries(
    {},
    optional={"description": TEXT, "examples": st.lists(st.builds(dict, text=PROMPT), max_size=3)},
)
CONTENTS = st.fixed_dictionaries(
    {
        "system": PROMPT,
        "title": PROMPT,
        "greeting": PROMPT,
        "limits": st.fixed_dictionaries(dict.fromkeys(LIMITS, VALUE)),
        "queues": st.builds(dict, routes=st.fixed_dictionaries({"billing": ROUTE, "cards": ROUTE})),
    }
)
# The others stand beside entries that a change may remove.
LASTING = re.findall(r"# (?!first|common)[\w' ]+", FILE)


@settings(max_examples=40, phases=[Phase.generate])
@given(st.lists(CONTENTS, min_size=2, max_size=2))
def test_any_content_is_read_back_here_and_by_another_reader_with_the_comments_kept(file, changes):
    file.write_text(FILE)
    for contents in changes:
        rewrite(file, contents)

        ours, theirs = load(file).strategies, yaml.safe_load(file.read_text())["strategies"]
        assert digest({name: s.content for name, s in ours.items()}) == digest(contents)
        assert {name: s["content"] for name, s in theirs.items()} == contents
        assert all(comment in file.read_text() for comment in LASTING)
