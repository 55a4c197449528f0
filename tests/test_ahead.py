import threading

import pytest

from capmap.ahead import ahead


def test_the_next_piece_is_made_while_the_caller_works_and_no_further():
    made = [threading.Event() for _ in range(3)]
    pieces = ahead(event.set() or number for number, event in enumerate(made))
    assert next(pieces) == 0
    assert made[1].wait(10)
    assert not made[2].is_set()
    assert list(pieces) == [1, 2]


def test_an_error_arrives_in_its_turn():
    pieces = ahead(1 / number for number in (1, 0))
    assert next(pieces) == 1
    with pytest.raises(ZeroDivisionError):
        next(pieces)
