from typing import get_args

from trimtab.schemas.verifiers import Verifier
from trimtab.verifiers import TYPES
from trimtab.verifiers.protocol import VerifierType


def test_the_schema_offers_exactly_the_types_that_are_listed():
    assert {struct.__struct_config__.tag for struct in get_args(Verifier)} == TYPES.keys()


def test_each_type_either_scores_a_run_or_is_left_to_the_worker_pools():
    unscored = {name for name, rules in TYPES.items() if type(rules).score is VerifierType.score}

    assert unscored == {name for name, rules in TYPES.items() if rules.slow}
