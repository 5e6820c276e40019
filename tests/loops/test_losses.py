"""What the probe predicts of pickle, against what pickle does."""

import collections
import datetime
import functools
import pickle

import numpy as np
import pytest

from diagnose.collectors.probe.serialization.losses import pickle_losses


class Tagged(np.ndarray):
    pass


class Careful(np.ndarray):
    def __reduce__(self):
        make, args, state = super().__reduce__()
        return make, args, (state, self.__dict__)

    def __setstate__(self, state):
        super().__setstate__(state[0])
        self.__dict__.update(state[1])


class Tally(collections.Counter):
    pass


class Table(collections.defaultdict):
    pass


class Moment(datetime.datetime):
    pass


class Ordered(collections.OrderedDict):
    pass


class Holder:
    def __init__(self, held):
        self.held = held

    def method(self):
        pass


class Choosy(Holder):
    def __getstate__(self):
        return {}


def tagged(value):
    value.unit = "km"
    return value


@pytest.mark.parametrize(
    "value",
    [
        np.ones(3).view(Tagged),
        np.ones(3).view(Careful),
        Tally("ab"),
        Table(list),
        Moment(2020, 1, 1),
        Ordered(),
        Holder(1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_prediction_is_what_pickle_does(value):
    assert list(pickle_losses(value)) == []
    is_lost = not hasattr(pickle.loads(pickle.dumps(tagged(value))), "unit")
    assert [loss.attributes for loss in pickle_losses(value)] == [["unit"]] * is_lost


@pytest.mark.parametrize(
    "wrap",
    [lambda x: (1, [{"key": x}]), Holder, lambda x: Holder(x).method, lambda x: functools.partial(print, x)],
)
def test_it_is_found_inside_a_message(wrap):
    [loss] = pickle_losses(wrap(tagged(np.ones((2, 3)).view(Tagged))))
    assert (loss.base, loss.shape) == ("numpy.ndarray", "(2, 3)")


def test_what_is_meant_is_no_loss(tmp_path):
    mapped = np.memmap(tmp_path / "array", mode="w+", shape=4)
    meant = [Choosy(tagged(np.ones(3).view(Tagged))), mapped, np.ma.masked_equal([1, 2], 1)]
    assert list(pickle_losses(meant)) == []
