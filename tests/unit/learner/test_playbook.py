from hypothesis import given
from hypothesis import strategies as st

from tests.support import triage
from trimtab.content import worked_examples
from trimtab.content.template import Template
from trimtab.content.values import squeeze
from trimtab.kinds import KINDS
from trimtab.kinds.filed import stands_for
from trimtab.learner.learners.analyst.edits import Edit, EditError, apply
from trimtab.learner.learners.analyst.playbook import HEADING, Playbook

TEMPLATE = triage.keys()["strategies"]["system"]["content"]
QUESTION = "Sort the ticket.\n\nTicket: {{ticket}}\nQueue:"
awkward = st.lists(st.sampled_from(["{{", "}}", "\\", "shop", "run:1", "\n", " ", '"', "é"])).map(
    "".join
)


def test_notes_go_before_a_last_paragraph_that_asks_the_question():
    text = Playbook.parse(QUESTION).with_note("fees", "Any charge.").text

    assert text == QUESTION.replace("\n\n", f"\n\n{HEADING}\n- fees: Any charge.\n\n")


def test_a_topic_has_one_note_and_dropping_the_last_restores_the_prompt():
    noted = Playbook.parse(TEMPLATE).with_note("fees", "Old.").with_note("", "Be brief.")
    sharpened = Playbook.parse(noted.text).with_note("fees", "New.")

    assert sharpened.notes == ("Be brief.", "fees: New.")
    assert sharpened.within(0).text == TEMPLATE


@given(st.sampled_from([TEMPLATE, QUESTION]), st.lists(awkward, max_size=4))
def test_whatever_a_note_holds_it_reads_back_and_renders_as_it_was_written(template, texts):
    playbook, texts = Playbook.parse(template), [squeeze(f"A {text}") for text in texts]
    for text in texts:
        playbook = playbook.with_note("", text)

    assert Playbook.parse(playbook.text) == playbook
    parsed = Template.parse(playbook.text)
    assert parsed.slots == Template.parse(template).slots
    assert all(f"- {text}\n" in "".join(parsed.pieces) for text in texts)


@given(st.sampled_from([TEMPLATE, QUESTION]), st.text(min_size=1), awkward)
def test_whatever_an_example_holds_it_stays_text_and_is_erased_whole(template, run, asked):
    example = worked_examples.line(run, asked, {"queue": asked})
    text = Playbook.parse(template).with_examples([example], 4).text

    assert KINDS["prompt"].runs_in(text) == {run}
    assert Template.parse(text).slots == Template.parse(template).slots
    assert KINDS["prompt"].without(text, {run}) == template
    assert stands_for(KINDS["prompt"], template, text)


def test_a_new_example_replaces_the_oldest():
    lines = [worked_examples.line(str(n), "Hi", "Hello") for n in range(3)]
    playbook = Playbook.parse(TEMPLATE).with_examples(lines[:2], 2).with_examples(lines[2:], 2)

    assert KINDS["prompt"].runs_in(playbook.text) == {"1", "2"}


@given(st.lists(st.tuples(st.sampled_from(["", *TEMPLATE.splitlines()]), st.text()), max_size=4))
def test_whatever_the_edits_half_of_the_template_stays(pairs):
    try:
        text = apply(TEMPLATE, [Edit(find=a, replace=b, reason="") for a, b in pairs])
    except EditError:
        return
    assert sum(word in text.split() for word in TEMPLATE.split()) >= len(TEMPLATE.split()) / 2
