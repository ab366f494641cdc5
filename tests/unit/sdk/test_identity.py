import os
import re

import pytest

from trimtab.sdk._identity import instance, new_id


def test_ids_differ_in_their_random_part():
    ids = [new_id() for _ in range(1000)]

    assert all(re.fullmatch("[0-9a-f]{32}", each) for each in ids)
    assert len({each[12:] for each in ids}) == len(ids)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_has_its_own_name_and_ids():
    new_id(), instance()
    answers, answer = os.pipe()
    if (child := os.fork()) == 0:
        os.write(answer, f"{new_id()} {instance()}".encode())
        os._exit(0)
    os.waitpid(child, 0)
    os.close(answer)
    with os.fdopen(answers) as said:
        its_id, its_name = said.read().split()

    assert its_id[12:] != new_id()[12:]
    assert its_name.endswith(f":{child}")
