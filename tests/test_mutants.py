"""A few of the mutants of tools/check-mutants: bounds on floats must not hide a wrong result."""

import pytest
from conftest import WARPSCOPE
from tensor.mutants import PLAINLY_WRONG, Subject


@pytest.mark.parametrize(
    ("kernel", "kinds"),
    [
        ("softmax", ["function"]),
        ("layernorm", ["function", "sign"]),
        ("attention-forward", ["function"]),
        ("matmul-f16", ["drop"]),
    ],
)
def test_one_changed_instruction_is_a_miscompile(kernel, kinds, tmp_path):
    subject = Subject(kernel, tmp_path, WARPSCOPE)
    assert subject.healthy.verdict == "agree"
    for kind in kinds:
        places = subject.places(kind)
        outcome = subject.check_mutant(kind, places[len(places) // 2])
        assert outcome.error > PLAINLY_WRONG
        assert outcome.verdict == "miscompile"
